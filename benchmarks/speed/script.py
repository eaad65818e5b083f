"""What the user says, and what the scripted model answers."""

import re
from typing import Any

from tests.support.model_server import Call, Reply


def additions(count: int, about: str = "") -> dict[str, str]:
    """A chat that calls a tool `count` times in turn, each time with the last result."""
    return {"message": f"Add up {count} numbers. {about}".strip()}


def pauses(count: int) -> dict[str, str]:
    """A chat with `count` calls of one second in a single reply."""
    return {"message": f"Pause {count} times."}


def expected(count: int) -> str:
    return f"The last result is {count}."


def reply(seen: Any) -> Any:
    count, results = int(re.findall(r"\d+", seen.user_text)[0]), seen.results
    if seen.user_text.startswith("Pause"):
        calls = [Call("pause", {"seconds": 1}) for _ in range(count)]
        return Reply.of(expected(results.count("done")) if results else calls)
    total = int(results[-1]) if results else 0
    if len(results) < count:
        return Reply.of(Call("add_numbers", {"number1": total, "number2": 1}))
    return Reply.of(expected(total))
