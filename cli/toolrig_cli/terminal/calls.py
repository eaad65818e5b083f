"""A tool call and its result, in a line or a few."""

from typing import Any

from toolrig_cli.terminal.text import as_json, one_line, printable, shortened


def arguments_line(arguments: Any, limit: int | None = None) -> str:
    """`city="東京都", limit=5`. Values are JSON, so none can pose as another argument."""
    if isinstance(arguments, dict):
        line = ", ".join(f"{argument_name(name)}={as_json(value)}" for name, value in arguments.items())
    else:
        line = as_json(arguments)
    return shortened(line, limit)


def argument_name(name: str) -> str:
    return name if name.isidentifier() else as_json(name)


def signature(name: str, arguments: Any, limit: int | None = None) -> str:
    return f"{one_line(name, 80)}({arguments_line(arguments, limit)})"


def preview(text: str, *, lines: int, characters: int) -> str:
    """The start of `text`, and how much is left out."""
    text = text.rstrip()
    start = "\n".join(text[:characters].split("\n")[:lines])
    left = len(text) - len(start)
    return printable(text if left < 40 else f"{start}… ({left:,} more characters)")
