"""Build a project and deploy it to AWS, through the SAM CLI."""
