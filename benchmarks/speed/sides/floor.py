"""The orchestrator's network calls and nothing else: plain boto3, and plain JSON through `openai`."""

import json
import os
import time
from typing import Any

import boto3
import httpx2
import openai

from benchmarks.speed.sides.sample import INSTRUCTIONS, MODEL, MODEL_URL

dynamodb, sqs, ssm, functions = (boto3.client(service) for service in ("dynamodb", "sqs", "ssm", "lambda"))
rows = dynamodb.scan(TableName=os.environ["TOOLRIG_REGISTRY_TABLE"], ConsistentRead=True)["Items"]
tools = [
    {
        "type": "function",
        "function": {
            "name": row["name"]["S"],
            "description": row["description"]["S"],
            "parameters": json.loads(row["parameters"]["S"]),
        },
    }
    for row in rows
]
key = ssm.get_parameter(Name="/key", WithDecryption=True)["Parameter"]["Value"]
model = openai.OpenAI(base_url=MODEL_URL, api_key=key)


def write(conversation: str, entry: Any) -> None:
    nonce = {"S": os.urandom(12).hex()}
    dynamodb.put_item(
        TableName=os.environ["TOOLRIG_JOURNAL_TABLE"],
        Item={
            "conversation": {"S": conversation},
            "seq": {"N": str(time.monotonic_ns())},
            "nonce": nonce,
            "entry": {"S": json.dumps(entry)},
        },
        ConditionExpression="attribute_not_exists(seq) OR nonce = :nonce",
        ExpressionAttributeValues={":nonce": nonce},
    )


def handler(event: Any, context: Any) -> Any:
    conversation = os.urandom(16).hex()
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": event["message"]}]
    sqs.send_message(QueueUrl=os.environ["TOOLRIG_WAKE_QUEUE_URL"], MessageBody=conversation, DelaySeconds=20)
    write(conversation, event)
    while True:
        write(conversation, messages[-1])
        body = json.dumps({"model": MODEL, "messages": messages, "tools": tools}).encode()
        answer = model.post("/chat/completions", cast_to=httpx2.Response, content=body)
        reply = answer.json()["choices"][0]["message"]
        write(conversation, reply)
        if not reply.get("tool_calls"):
            return {"response": reply["content"]}
        (call,) = reply["tool_calls"]
        request = {"arguments": json.loads(call["function"]["arguments"])}
        invoked = functions.invoke(FunctionName=call["function"]["name"], Payload=json.dumps(request))
        result = json.load(invoked["Payload"])
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result["text"]}]
