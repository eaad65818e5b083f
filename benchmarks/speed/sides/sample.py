"""The instructions and the ten tools that every side has."""

import os
import time
from collections.abc import Callable
from typing import Any

INSTRUCTIONS = "You are a helpful assistant. When a tool fits the request, call it rather than guess."
MODEL = "scripted"
MODEL_URL = os.environ.get("TOOLRIG_BASE_URL", "")
KEY = "sk-benchmark-0123456789"


def add_numbers(number1: int, number2: int) -> int:
    """Add two whole numbers."""
    return number1 + number2


def multiply_numbers(number1: int, number2: int) -> int:
    """Multiply two whole numbers."""
    return number1 * number2


def is_even(number: int) -> bool:
    """Tell whether a number is even."""
    return number % 2 == 0


def average(values: list[float]) -> float:
    """The mean of some values."""
    return sum(values) / len(values)


def to_fahrenheit(celsius: float) -> float:
    """Convert a temperature from Celsius."""
    return celsius * 1.8 + 32


def count_words(text: str) -> int:
    """Count the words of a text."""
    return len(text.split())


def shorten(text: str, length: int) -> str:
    """Cut a text to a length."""
    return text[:length]


def replace_text(text: str, old: str, new: str) -> str:
    """Replace one phrase with another."""
    return text.replace(old, new)


def sort_names(names: list[str], descending: bool) -> list[str]:
    """Put names in alphabetical order."""
    return sorted(names, reverse=descending)


def pause(seconds: float) -> str:
    """Wait for some seconds."""
    time.sleep(seconds)
    return "done"


TOOLS: list[Callable[..., Any]] = [
    *(add_numbers, multiply_numbers, is_even, average, to_fahrenheit),
    *(count_words, shorten, replace_text, sort_names, pause),
]


def as_coroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """An async framework sends a plain function to a thread, which costs it more."""
    import inspect

    async def call(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **named)

    for name in ("__name__", "__qualname__", "__doc__", "__annotations__"):
        setattr(call, name, getattr(function, name))
    vars(call)["__signature__"] = inspect.signature(function)
    return call
