"""A tool's cold start, from a new interpreter to its first answer, against a bare handler.

    python benchmarks/tool_cold_start.py [ROUNDS]

The two sides take turns, and the figure is CPU time. Both of the second pair make a DynamoDB client, and
neither calls it.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

BARE = """
import json
from pydantic import BaseModel
{setup}
class Arguments(BaseModel):
    number: int

def handler(event, context):
    doubled = Arguments.model_validate(event["arguments"]).number * 2
    return dict(ok=True, text=json.dumps(doubled), data=doubled)
"""
TOOL = '''
from toolrig import tool

@tool(repeatable={repeatable})
def double(number: int) -> int:
    """Double a number."""
    return number * 2
'''
# Lambda's runtime has imported json and logging by the time it loads a handler.
RUNTIME = """
import json, logging, types
from {module} import handler
context = types.SimpleNamespace(get_remaining_time_in_millis=lambda: 30_000)
assert handler(dict(arguments=dict(number=21)), context)["data"] == 42
import os; os._exit(0)
"""
ENVIRONMENT = {
    "TOOLRIG_TOOL": "double",
    "TOOLRIG_RECEIPTS_TABLE": "receipts",
    "TOOLRIG_BUCKET": "bucket",
    "AWS_ACCESS_KEY_ID": "benchmark",
    "AWS_SECRET_ACCESS_KEY": "benchmark",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "PATH": os.defpath,
}


def cpu_ms(module: str, directory: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-c", RUNTIME.format(module=module)]
    subprocess.run(command, cwd=directory, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 15
    for label, setup in (
        ("repeatable", ""),
        ("with receipts", "import boto3; table = boto3.client('dynamodb')"),
    ):
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "bare.py").write_text(BARE.format(setup=setup))
            Path(directory, "tool.py").write_text(TOOL.format(repeatable=not setup))
            sides = "toolrig.aws.tool_function", "bare"
            # The first round writes the bytecode that a layer ships with.
            times = [[cpu_ms(module, directory) for module in sides] for _ in range(rounds + 1)][1:]
        ours, bare = (median(side) for side in zip(*times, strict=True))
        print(f"{label:14} toolrig {ours:4.0f} ms   bare {bare:4.0f} ms   ratio {ours / bare:.2f}")


if __name__ == "__main__":
    main()
