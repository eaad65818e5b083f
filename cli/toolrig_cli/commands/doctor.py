"""`toolrig doctor`"""

from typing import TYPE_CHECKING, Any

import click

from toolrig_cli.options import target_options
from toolrig_cli.terminal.groups import json_option
from toolrig_cli.terminal.output import console, show, show_json, symbol
from toolrig_cli.terminal.text import counted, one_line

if TYPE_CHECKING:
    from toolrig_cli.doctor.findings import Finding

_TOPIC_CELLS = 9


@click.command("doctor", short_help="Say what is misconfigured, and what to do.")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=8080,
    show_default=True,
    help="The port for `toolrig dev`.",
)
@json_option
@target_options
@click.pass_context
def command(ctx: click.Context, /, port: int, as_json: bool, **where: Any) -> None:
    """Check this machine, the project and its local stack; with --stack, a deployed one.

    It sends no request to a model. The exit code is 1 if it finds a problem; warnings leave it 0.
    """
    from toolrig_cli.doctor.examination import examine

    found = []
    for topic, finding in examine(where, port):
        found.append({"topic": topic, **vars(finding)})
        if not as_json:
            _show(topic, finding)
    problems, warnings = (sum(item["level"] == level for item in found) for level in ("problem", "warning"))
    if as_json:
        show_json({"ok": not problems, "checks": found})
    else:
        show(f"\n{counted(problems, 'problem')}, {counted(warnings, 'warning')}.")
    ctx.exit(1 if problems else 0)


def _show(topic: str, finding: "Finding") -> None:
    from rich.table import Table
    from rich.text import Text

    marks = {"ok": (symbol("✓"), "green"), "warning": ("!", "yellow"), "problem": (symbol("✗"), "red")}
    label = Text.assemble(marks[finding.level], f" {topic:<{_TOPIC_CELLS}} ")
    message, fix = one_line(finding.message), f"{symbol('→')} {one_line(finding.fix)}" if finding.fix else ""
    screen = console()
    if not screen.is_terminal:
        show(f"{label}{message} {fix}".rstrip())
        return
    row = Table.grid()
    row.add_column(no_wrap=True)
    row.add_column(overflow="fold")
    row.add_row(label, Text.assemble(message, (f"\n{fix}" if fix else "", "cyan")))
    screen.print(row)
