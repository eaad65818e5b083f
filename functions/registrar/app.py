"""The registrar Lambda: CloudFormation calls it for each tool that it creates, changes or deletes."""

from toolrig.aws.registrar import handler

__all__ = ["handler"]
