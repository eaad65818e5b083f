"""Reads a file of JSON objects however it was saved: one to a line, indented, or in one array."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

_MAX_BYTES = 100_000_000
_BETWEEN_OBJECTS = re.compile(r"[\s,\ufeff\x1a]*")


def read_objects(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value, with the line that it starts on."""
    text = _read_text(path)
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=_refuse_constant)
    at, line = _skip(text, 0), 1
    end, counted = len(text.rstrip()), 0
    if text.startswith("[", at) and text.endswith("]", 0, end):
        at, end = _skip(text, at + 1), end - 1
    while at < end:
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, after = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            place = f"line {line}" if error.lineno == line else f"lines {line} to {error.lineno}"
            raise click.ClickException(
                f"{path}, {place}: not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno}). "
                "Write one JSON object a line."
            ) from None
        except (ValueError, RecursionError) as error:
            raise click.ClickException(f"{path}, line {line}: {error}.") from None
        yield line, value
        at = _skip(text, after)


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise click.ClickException(f"{path} is larger than {_MAX_BYTES:,} bytes. Split it.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise click.ClickException(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    return re.sub(r"\r+\n|\r", "\n", text)


def _skip(text: str, at: int) -> int:
    found = _BETWEEN_OBJECTS.match(text, at)
    return found.end() if found else at


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise ValueError(f'"{name}" is given twice, with different values')
    return found


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")
