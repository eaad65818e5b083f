"""`toolrig deploy` against ministack, an emulator of CloudFormation and the services, written by others."""

import json
import shutil
import time

from scripts.aws_checks.user import CHECKSUM_OF_ABC

_NEW_TOOL = '''\
import os

from toolrig import ToolContext, tool


@tool(
    secrets=["STAMP_KEY"],
    environment=["STAMP_TEXT"],
    policies=[{"SQSSendMessagePolicy": {"QueueName": "stamps"}}],
)
def stamp(context: ToolContext) -> str:
    """Stamp it. 日本語, 'quotes' and {{resolve:ssm:name}} stay as they are."""
    return f"{os.environ['STAMP_TEXT']}/{len(context.secret('STAMP_KEY'))}"
'''


def test_chat_goes_through_the_gateway_to_a_tool(deployed):
    run = deployed.chat('checksum {"text": "abc"}')
    assert run.get("response") == CHECKSUM_OF_ABC, run
    assert deployed.client("dynamodb").scan(TableName=deployed.physical_id("ReceiptsTable"))["Count"] == 1


def test_only_the_page_docs_and_health_need_no_key(deployed):
    statuses = {
        path: deployed.request("GET", path, key="").status_code
        for path in ("/", "/docs", "/health", "/tools")
    }
    assert statuses == {"/": 200, "/docs": 200, "/health": 200, "/tools": 401}


def test_queue_message_is_answered_on_the_results_queue(deployed):
    sqs = deployed.client("sqs")
    body = {"message": 'base64_encoder {"text": "queue"}'}
    sqs.send_message(QueueUrl=deployed.physical_id("RequestsQueue"), MessageBody=json.dumps(body))
    responses, deadline = [], time.monotonic() + 90
    while "cXVldWU=" not in responses and time.monotonic() < deadline:
        received = sqs.receive_message(QueueUrl=deployed.physical_id("ResultsQueue"), WaitTimeSeconds=2)
        responses += [json.loads(message["Body"])["response"] for message in received.get("Messages", ())]
    assert "cXVldWU=" in responses


def test_registry_follows_an_update_and_a_delete(deploy):
    stack = deploy("changing")
    user, table = stack.user, stack.physical_id("RegistryTable")
    user.run("toolrig", "tools", "disable", "checksum", "--stack", stack.name)
    before = stack.registry()
    assert len(before) == 9

    shutil.rmtree(user.project / "functions/tools/uuid_generator")
    user.write("functions/tools/stamp.py", _NEW_TOOL)
    checksum = user.project / "functions/tools/checksum/tool.py"
    checksum.write_text(checksum.read_text().replace("The XXH32", "A quick"))
    update = user.run("toolrig", "deploy", "--stack", stack.name, "--set", 'STAMP_TEXT=paid, "in full" a=b')
    stack.client("ssm").put_parameter(
        Name="/toolrig/changing/STAMP_KEY", Value="twelve chars", Type="SecureString"
    )

    assert "API key" not in update.stdout
    assert stack.registry().keys() == before.keys() - {"uuid_generator"} | {"stamp"}
    assert stack.registry()["checksum"] is False
    assert stack.chat("stamp {}").get("response") == 'paid, "in full" a=b/12'
    described = {tool["name"]: tool["description"] for tool in stack.request("GET", "/tools").json()["tools"]}
    assert described["stamp"] == "Stamp it. 日本語, 'quotes' and {{resolve:ssm:name}} stay as they are."

    journal = stack.physical_id("JournalTable")
    user.run("sam", "delete", "--stack-name", stack.name, "--no-prompts", "--region", "us-east-1")
    assert stack.registry(table) == {}
    assert stack.client("dynamodb").scan(TableName=journal)["Count"] > 0


def test_jwt_fifo_and_retention_deploy_and_leave_the_page_open(deploy):
    # No token is ever sent, so nothing asks the issuer for its keys.
    options = ("JwtIssuer=https://issuer.invalid", "JwtAudience=app", "FifoQueues=true", "RetentionDays=30")
    stack = deploy("optional", *(f"--set={option}" for option in options))
    statuses = {
        path: stack.request("GET", path, key="").status_code for path in ("/", "/docs", "/health", "/tools")
    }
    assert statuses == {"/": 200, "/docs": 200, "/health": 200, "/tools": 401}
    routes = stack.client("apigatewayv2").get_routes(ApiId=stack.physical_id("HttpApi"))["Items"]
    assert [route["RouteKey"] for route in routes if route.get("AuthorizationType") == "JWT"] == ["$default"]
    assert stack.physical_id("RequestsQueue").endswith(".fifo")
    assert stack.physical_id("SweepSchedule")
    assert "API key" not in stack.report
