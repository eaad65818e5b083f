"""Results go to stdout and remarks to stderr. On a terminal they are laid out; in a pipe they are plain."""

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from toolrig_cli.terminal.text import as_json, one_line, printable

if TYPE_CHECKING:
    from rich.console import Console

_ASCII_SYMBOLS = {"✓": "+", "✗": "x", "●": "*", "█": "#", "░": ".", "·": "-", "›": ">", "→": "->"}


def console(*, stderr: bool = False) -> "Console":
    """A console on which `[bold]` and `:smile:` are text."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, force_terminal=stream.isatty(), markup=False, emoji=False, highlight=False)


def symbol(wanted: str) -> str:
    return wanted if _writes_unicode() else _ASCII_SYMBOLS[wanted]


def show(text: str) -> None:
    click.echo(printable(text))


def remark(text: str) -> None:
    click.echo(printable(text), err=True)


def show_json(value: Any, *, compact: bool = False) -> None:
    indent = 2 if sys.stdout.isatty() or not compact else None
    click.echo(as_json(value, indent=indent, ascii_only=not _writes_unicode()))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]], *, if_empty: str) -> None:
    """In a pipe: no headings, and a tab between cells."""
    if not rows:
        remark(if_empty)
    elif sys.stdout.isatty():
        _draw_table(headings, rows)
    else:
        click.echo("\n".join("\t".join(map(one_line, row)) for row in rows))


def local_time(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(epoch_seconds))


def _draw_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="dim")
    for position, heading in enumerate(headings):
        is_first = position == 0  # What a person copies into the next command, so it stays whole.
        table.add_column(heading.upper(), style="bold" if is_first else "", no_wrap=is_first, overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    console().print(table)


def _writes_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().startswith("utf")
