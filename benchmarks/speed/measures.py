"""The measurements. Within each, the sides take turns, so a busy moment falls on them all."""

import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from queue import SimpleQueue
from statistics import median
from typing import Any

from rich.console import Console
from rich.progress import track

from benchmarks.speed import lineup, script
from benchmarks.speed.process import Cost, Process, Side
from benchmarks.speed.services import Services
from toolrig.tools.spec import Json

STEPS = 5
"""Of a warm chat: four tool calls in turn, and the answer."""
_CHATS_A_TURN = 5
_WARM_UP_TURNS = 2
_CACHES_EXPIRE_SECONDS = 10.5
_CALL = {"arguments": {"number1": 0, "number2": 1}, "call_id": "call_1"}
_SET_UP = "Starting Python, making clients, reading certificates, handshakes, and the chat"
_PARTS = {
    "Importing `openai`, with httpx2 and pydantic": {
        *("openai", "httpx2", "httpcore2", "h11", "anyio", "idna", "truststore", "jiter"),
        *("pydantic", "pydantic_core", "annotated_types", "typing_inspection"),
    },
    "Importing boto3, with botocore and urllib3": {"boto3", "botocore", "s3transfer", "urllib3", "dateutil"},
    "Importing toolrig": {"toolrig", "agents"},
    _SET_UP: {"app"},  # The handler makes its clients as it is imported.
}


def cold_chats(services: Services, sides: Mapping[str, Side], rounds: int) -> dict[str, Cost]:
    return _cold(services, sides, rounds, script.additions(1), {"response": script.expected(1)})


def cold_tools(services: Services, sides: Mapping[str, Side], rounds: int) -> dict[str, Cost]:
    return _cold(services, sides, rounds, _CALL, {"data": 1})


def cold_start_shares(services: Services, side: Side, rounds: int) -> dict[str, float]:
    """The share of a cold chat's elapsed time that goes on importing each part, by `-X importtime`."""
    spent: Counter[str] = Counter()
    elapsed = 0.0
    for _ in range(rounds):
        with tempfile.TemporaryFile("w+") as log, Process(side, services.variables, log) as process:
            elapsed += process.invoke(script.additions(1)).wall_ms * 1000
            log.seek(0)
            for microseconds, package in re.findall(r"import time: +(\d+) \| +\d+ \| +(\w+)", log.read()):
                spent[_part(package)] += int(microseconds)
    spent[_SET_UP] += int(elapsed - spent.total())
    return {part: time_spent / elapsed for part, time_spent in spent.most_common()}


def _part(package: str) -> str:
    if package in sys.stdlib_module_names:
        return "Importing the standard library"
    return next((part for part, packages in _PARTS.items() if package in packages), "Other imports")


def warm_steps(services: Services, sides: Mapping[str, Side], turns: int) -> dict[str, float]:
    """Milliseconds of CPU a step."""
    numbers = count()
    times: dict[str, list[float]] = {name: [] for name in sides}
    with ExitStack() as stack:
        running = {
            name: stack.enter_context(Process(side, services.variables)) for name, side in sides.items()
        }
        for _ in _rounds(_WARM_UP_TURNS + turns, "Warm steps"):
            chats = [script.additions(STEPS - 1, lineup.topic(next(numbers))) for _ in range(_CHATS_A_TURN)]
            for name, process in running.items():
                cost = _checked(process.invoke(*chats), {"response": script.expected(STEPS - 1)})
                times[name].append(cost.cpu_ms / _CHATS_A_TURN / STEPS)
    return {name: median(each[_WARM_UP_TURNS:]) for name, each in times.items()}


def steps_after_a_rest(services: Services, sides: Mapping[str, Side], rounds: int) -> dict[str, float]:
    """Milliseconds of CPU a step, in a chat that has to scan the registry and read the model's key again."""
    with ExitStack() as stack:
        running = [
            (name, stack.enter_context(Process(side, services.variables)))
            for _ in range(rounds)
            for name, side in sides.items()
        ]
        for _, process in running:
            process.invoke(*[script.additions(STEPS - 1)] * 3)
        time.sleep(_CACHES_EXPIRE_SECONDS)
        chat, right = script.additions(STEPS - 1, lineup.topic(0)), {"response": script.expected(STEPS - 1)}
        costs = [(name, _checked(process.invoke(chat), right)) for name, process in running]
    return {name: median(cost.cpu_ms for at, cost in costs if at == name) / STEPS for name in sides}


def parallel_tools(services: Services, rounds: int) -> dict[int, float]:
    """Milliseconds for a chat with one call of a second, and with ten. Each call has a real tool's process."""
    idle: SimpleQueue[Process] = SimpleQueue()

    def invoke(request: Json) -> Any:
        process = idle.get()
        answer = process.invoke(request).answers[0]
        idle.put(process)
        return answer

    services.functions["pause"] = invoke
    times: dict[int, list[float]] = {10: [], 1: []}
    with ExitStack() as stack:
        for _ in range(10):
            idle.put(
                stack.enter_context(Process(lineup.tool_function("pause", receipts=True), services.variables))
            )
        orchestrator = stack.enter_context(Process(lineup.deployed("orchestrator"), services.variables))
        for _ in _rounds(1 + rounds, "Parallel tools"):
            for calls, each in times.items():
                cost = orchestrator.invoke(script.pauses(calls))
                each.append(_checked(cost, {"response": script.expected(calls)}).wall_ms)
    return {calls: median(each[1:]) for calls, each in times.items()}


def calls_of(services: Services, side: Side) -> Counter[str]:
    """What a side asks of the services for each chat. The floor reads the registry and the key only once."""
    services.calls.clear()
    with Process(side, services.variables) as process:
        process.invoke(script.additions(STEPS - 1))
    return Counter(call for _, call in services.calls if not call.startswith(("Scan", "GetParameter")))


def round_trips(services: Services, api_event: Json) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The calls of a one-tool chat through all three functions: with their caches empty, and full."""
    sides = {
        "api": lineup.deployed("api"),
        "orchestrator": lineup.deployed("orchestrator"),
        "add_numbers": lineup.tool_function("add_numbers", receipts=True),
    }
    canned, chats = services.functions, []
    with ExitStack() as stack:
        running = {
            name: stack.enter_context(Process(side, services.variables)) for name, side in sides.items()
        }
        services.functions = {
            "orchestrator": lambda request: running["orchestrator"].invoke(request).answers[0],
            "add_numbers": lambda request: running["add_numbers"].invoke(request).answers[0],
        }
        for _ in range(3):  # On a slow machine, the first chat can outlast a cache.
            services.calls.clear()
            _checked(running["api"].invoke(api_event), {"statusCode": 200})
            chats.append(list(services.calls))
    services.functions = canned
    return chats[0], min(chats[1:], key=len)


def _cold(
    services: Services, sides: Mapping[str, Side], rounds: int, event: Json, right: Json
) -> dict[str, Cost]:
    """Each side's best time. A busy host only ever adds to a start, and by enough to reorder the medians."""
    costs: dict[str, list[Cost]] = {name: [] for name in sides}
    for _ in _rounds(1 + rounds, "Cold starts"):  # The first brings every side's files into memory.
        for name, side in sides.items():
            with Process(side, services.variables) as process:
                costs[name].append(_checked(process.invoke(event), right))
    return {
        name: Cost(
            [],
            min(cost.cpu_ms for cost in each),
            min(cost.wall_ms for cost in each),
            median(cost.peak_mb for cost in each),
        )
        for name, (_, *each) in costs.items()
    }


def _checked(cost: Cost, right: Json) -> Cost:
    for answer in cost.answers:
        if any(answer.get(name) != value for name, value in right.items()):
            raise SystemExit(f"A side answered {answer}, not {right}.")
    return cost


def _rounds(total: int, description: str) -> Any:
    console = Console(stderr=True)
    return track(
        range(total),
        description,
        console=console,
        transient=True,
        auto_refresh=False,
        disable=not console.is_terminal,
    )
