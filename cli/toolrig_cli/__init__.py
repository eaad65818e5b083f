"""The `toolrig` command, the local stack and the template writer. Never ships to Lambda."""
