"""Kills orchestrator and tool processes at random while runs append to a file, and counts what went wrong.

python -m benchmarks.kills [--runs 1000] [--seed 0]
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.progress import track

from tests.e2e.rig import follow_the_plan, plan
from tests.support.model_server import ModelServer
from tests.support.stack import make_project, running_stack
from toolrig.tools.spec import Json

TOOL = '''
import time

from toolrig import tool


@tool(timeout=3)
def append(path: str, line: str) -> str:
    """Append a line to a file, slowly enough to be killed before and after."""
    time.sleep(0.05)
    with open(path, "a") as file:
        file.write(line + "\\n")
    time.sleep(0.05)
    return "appended"
'''
SHORT_LEASES = {"WatchdogSeconds": "2", "LeaseMarginSeconds": "1", "ModelTimeoutSeconds": "5"}
CALLERS = 8
LOST_AFTER_SECONDS = 180


def kill_at_random(stack: Any, chance: random.Random, every: float, stop: threading.Event) -> Counter[str]:
    kills: Counter[str] = Counter()
    while not stop.wait(chance.expovariate(1 / every)):
        function = chance.choice(["OrchestratorFunction", "AppendFunction"])
        with suppress(IndexError, ProcessLookupError):
            os.kill(chance.choice(stack.processes().get(function, [])), signal.SIGKILL)
            kills[function] += 1
    return kills


def run_once(stack: Any, log: Path, number: int) -> Json:
    message = plan(("append", {"path": str(log), "line": str(number)}))
    run: Json = stack.http.post("/chat", json={"message": message}).json()
    give_up_at = time.monotonic() + LOST_AFTER_SECONDS
    conversation = f"/conversations/{run['conversation_id']}"
    while run["status"] == "running" and time.monotonic() < give_up_at:
        run = stack.http.get(f"{conversation}/runs/{run['run_id']}?wait=20").json()
    return {**run, "events": stack.http.get(f"{conversation}/events").json()["events"]}


def tally(runs: list[Json], lines: Counter[str]) -> Counter[str]:
    counts: Counter[str] = Counter(dict.fromkeys(("lost", "doubled", "result contradicts the file"), 0))
    for number, run in enumerate(runs):
        written = lines[str(number)]
        results = [event for event in run["events"] if event["type"] == "result"]
        unknown = any(result["error_type"] == "outcome_unknown" for result in results)
        counts["lost" if run["status"] == "running" else f"ended {run['status']}"] += 1
        counts["doubled"] += written > 1
        counts["taken over"] += any(event.get("takeover") for event in run["events"])
        counts["outcome unknown"] += unknown
        counts["outcome unknown, and the line was written"] += unknown and written > 0
        counts["result contradicts the file"] += (
            not unknown and sum(result["ok"] for result in results) != written
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kill-every", type=float, default=1.0, help="mean seconds between kills")
    options = parser.parse_args()
    stop = threading.Event()
    model = ModelServer(follow_the_plan, expect_refusals=True)  # A kill can cut a request short.
    with tempfile.TemporaryDirectory() as directory, model:
        project, log = make_project(Path(directory), tools={"append": TOOL}), Path(directory) / "lines"
        with (
            running_stack(project, model, parameters=SHORT_LEASES) as stack,
            ThreadPoolExecutor(CALLERS + 1) as pool,
        ):
            killing = pool.submit(
                kill_at_random, stack, random.Random(options.seed), options.kill_every, stop
            )
            try:
                ended = pool.map(lambda number: run_once(stack, log, number), range(options.runs))
                runs = list(track(ended, "Runs", total=options.runs, transient=True))
            finally:
                stop.set()
            stack.log.clear()
        counts = tally(runs, Counter(log.read_text().split()))
    for function, kills in sorted(killing.result().items()):
        print(f"{kills:6}  kills of {function}")
    for name, count in sorted(counts.items()):
        print(f"{count:6}  {name}")
    sys.exit(bool(counts["lost"] or counts["doubled"] or counts["result contradicts the file"]))


if __name__ == "__main__":
    main()
