"""The `toolrig` entry point. A module in `commands/` is a command.

`--help` imports every command, so a command imports anything heavier than click inside its function.
"""

import pkgutil
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from toolrig import __version__
from toolrig_cli import commands
from toolrig_cli.terminal.failures import failures_explained
from toolrig_cli.terminal.process import process_prepared
from toolrig_cli.terminal.text import one_line


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command
        command.short_help = command.get_short_help_str(limit=200)  # Wrapped in --help, and not cut.
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, known = args[0], self.list_commands(ctx)
        if name not in known and not name.startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command '{one_line(name, 60)}'.{_suggestion(name, known)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with process_prepared(), failures_explained():
            return super().invoke(ctx)


def _suggestion(typed: str, known: list[str]) -> str:
    if " " in typed or not typed.isascii():
        return ' To send a message: toolrig chat "MESSAGE"'
    near = get_close_matches(typed.lower(), known, n=1)
    return f" Did you mean '{near[0]}'?" if near else ""


@click.group(
    "toolrig",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog='Start with: toolrig chat "What is 15 + 27?"',
)
@click.version_option(__version__, prog_name="toolrig")
def main() -> None:
    """Typed Python functions as tools for language models, on AWS Lambda or on this machine."""
