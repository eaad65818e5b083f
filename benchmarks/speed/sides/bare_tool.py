"""A handler with one pydantic model. With RECEIPTS set it also makes a DynamoDB client, which it never calls."""

import os
from typing import Any

from pydantic import BaseModel

from benchmarks.speed.sides.sample import add_numbers

if "RECEIPTS" in os.environ:
    import boto3

    dynamodb = boto3.client("dynamodb")


class Arguments(BaseModel):
    number1: int
    number2: int


def handler(event: Any, context: Any) -> Any:
    arguments = Arguments.model_validate(event["arguments"])
    total = add_numbers(arguments.number1, arguments.number2)
    return {"ok": True, "text": str(total), "data": total}
