# The checks that template.yaml fails on purpose. scripts/check-aws fails if one of these is no longer needed.
framework: [cloudformation]
skip-check:
  # Bucket access logs: they need a second bucket, and only the stack's roles reach this one.
  - CKV_AWS_18
  # Bucket versioning: an old version would keep the content of a deleted conversation.
  - CKV_AWS_21
  # Queue encryption: the queues have SQS-managed encryption, and the check accepts only KMS. SNS and
  # EventBridge cannot send to a queue under the AWS-managed KMS key.
  - CKV_AWS_27
  # Reserved concurrency: a new account has none to reserve, so the first deployment would fail.
  - CKV_AWS_115
  # A dead-letter queue per function: tools and the api are invoked synchronously, the watchdog recovers a lost
  # invoke of the orchestrator, and CloudFormation reports a failure of the registrar.
  - CKV_AWS_116
  # A VPC: the functions call only public endpoints, for which a VPC would need a NAT gateway.
  - CKV_AWS_117
  # A customer's KMS key for tables: they are encrypted under the AWS-managed key.
  - CKV_AWS_119
  # A customer's KMS key for logs: CloudWatch encrypts them, and secrets are removed before they are written.
  - CKV_AWS_158
  # A customer's KMS key for environment variables: they hold no secrets, which are in SSM.
  - CKV_AWS_173
