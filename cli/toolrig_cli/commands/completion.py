"""`toolrig completion`"""

import os
from pathlib import Path

import click

_SHELLS = ("bash", "zsh", "fish")


@click.command("completion", short_help="Print the script that completes commands in your shell.")
@click.argument("shell", type=click.Choice(_SHELLS), required=False)
@click.pass_context
def command(ctx: click.Context, shell: str | None) -> None:
    """Print the script that completes commands and options. The shell defaults to $SHELL.

    \b
    bash, in ~/.bashrc:                     eval "$(toolrig completion bash)"
    zsh, in ~/.zshrc, after compinit:       eval "$(toolrig completion zsh)"
    fish, in ~/.config/fish/config.fish:    toolrig completion fish | source
    """
    from click.shell_completion import get_completion_class

    completion = get_completion_class(shell or Path(os.environ.get("SHELL", "")).name)
    if completion is None:
        raise click.UsageError(f"Name your shell: {', '.join(_SHELLS)}.")
    click.echo(completion(ctx.find_root().command, {}, "toolrig", "_TOOLRIG_COMPLETE").source())
