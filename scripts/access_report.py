"""Takes the starter through all that it can do, and sets each function's AWS calls against its role.

python -m scripts.access_report

It fails if a call was denied. A grant that is listed as unused is either too wide or not exercised here.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.e2e.rig import chat, effects_project, finished, plan, rig
from tests.support.services import Services
from tests.support.stack import eventually
from toolrig_cli.project import sync

LARGE = 500_000  # Beyond a DynamoDB item, so it goes to S3.


def converse(stack, ledger):
    """Returns the conversation's path."""
    conversation = {"conversation_id": chat(stack, "hello").json()["conversation_id"]}
    path = f"/conversations/{conversation['conversation_id']}"
    large = {"message": "語" * 90_000, **conversation}
    send_large = partial(stack.http.post, "/chat", json=large, headers={"Idempotency-Key": "once"})
    finished(stack, send_large().json())
    steps = [
        ("append", {"path": ledger, "line": "once"}),
        ("repeat", {"text": "y", "times": LARGE}),
        ("get_weather", {"city": "Tokyo"}),
        ("search_news", {"query": "python"}),
        ("get_top_headlines", {"country": "jp"}),
    ]
    finished(stack, chat(stack, plan(steps), stream=True, **conversation).json())
    finished(
        stack,
        chat(stack, plan(("append", {"path": ledger, "line": "?", "then": "exit"})), **conversation).json(),
    )

    paused = finished(
        stack, chat(stack, plan(("refund", {"path": ledger, "amount": 500})), **conversation).json()
    )
    stack.http.post(f"{path}/approvals/{paused['pending'][0]['call_id']}", json={"approved": True})
    finished(stack, paused)

    waiting = plan(("append", {"path": ledger, "line": "slow", "then": "wait"}))
    running = chat(stack, waiting, stream=True, wait=0, **conversation).json()
    stack.http.get(f"{path}/events?draft=0").raise_for_status()
    Path(f"{ledger}.go").touch()
    finished(stack, running)

    # A cold function that is sent an old request again has to look its key up.
    stack.kill("ApiFunction")
    eventually(lambda: send_large().is_success)
    for route in ("/conversations", path, f"{path}/events", "/tools"):
        stack.http.get(route).raise_for_status()
    return path


def use_the_queues(stack):
    sqs, outputs = stack.client("sqs"), stack.outputs
    for body in ({"message": "hello"}, {"message": "again", "agent": "nobody"}):
        sqs.send_message(QueueUrl=outputs["RequestsQueueUrl"], MessageBody=json.dumps(body))
    for queue in ("ResultsQueueUrl", "DeadLetterQueueUrl"):
        assert sqs.receive_message(QueueUrl=outputs[queue], WaitTimeSeconds=20)["Messages"]


def erase(stack, path):
    eventually(lambda: stack.http.delete(path).is_success)
    eventually(lambda: not stack.client("s3").list_objects_v2(Bucket=stack.outputs["DataBucket"])["KeyCount"])


def remove_a_tool(stack):
    tool = stack.project.tools_dir / "uuid_generator" / "tool.py"
    tool.unlink()
    sync(stack.project)
    eventually(lambda: "uuid_generator" not in stack.http.get("/tools").text)


def main():
    with tempfile.TemporaryDirectory() as scratch, Services() as services:
        project = effects_project(Path(scratch), shipped=True)
        with rig(project, {"RetentionDays": "30"}, environment=services.environment, reload=True) as stack:
            path = converse(stack, str(Path(scratch, "ledger")))
            use_the_queues(stack)
            erase(stack, path)
            remove_a_tool(stack)
            report = stack.access_report()
            stack.log.clear()
    print(report)
    print(f"\n{report.calls.total()} calls, {len(report.denied)} denied; {len(report.unused)} grants unused.")
    sys.exit(1 if report.denied else 0)


if __name__ == "__main__":
    main()
