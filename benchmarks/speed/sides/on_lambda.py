"""The peer that PEER names, with the orchestrator's logger and AWS clients. The clients are never called."""

import os
from importlib import import_module
from typing import Any

import boto3
from aws_lambda_powertools import Logger

logger = Logger(service="benchmark")
clients = [boto3.client(service) for service in ("dynamodb", "sqs", "ssm", "lambda")]
peer = import_module(os.environ["PEER"])


def handler(event: Any, context: Any) -> Any:
    answer = peer.handler(event, context)
    logger.info("Run stopped")
    return answer
