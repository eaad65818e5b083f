"""DynamoDB, S3, SSM, SQS and Lambda adapters, and the Lambda handlers."""
