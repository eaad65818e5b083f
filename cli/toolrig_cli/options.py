"""Options that several commands share. Their names are the keywords of `target.connect`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

_project = partial(
    click.option, "--project", type=click.Path(exists=True, file_okay=False, path_type=Path), metavar="DIR"
)

project_option = _project(help="The project. Default: the one that this directory is in.")
"""For the commands that write to a project, and so never use the bundled starter."""

_LOCAL = (
    _project(help="The project. Default: this directory, else the bundled starter."),
    click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        envvar="TOOLRIG_DATA_DIR",
        show_envvar=True,
        help="Where the local stack keeps its data. Default: .toolrig/data in the project.",
    ),
    click.option(
        "--model",
        metavar="PROTOCOL:NAME",
        envvar="TOOLRIG_MODEL",
        show_envvar=True,
        help="The model. Default: the provider whose key is in the environment, else the embedded model.",
    ),
    click.option(
        "--base-url",
        metavar="URL",
        envvar="TOOLRIG_BASE_URL",
        show_envvar=True,
        help="The server of a chat:, responses: or guided: model.",
    ),
)

_STACK = click.option("--stack", metavar="NAME", help="Use this deployed stack instead of the local one.")


def local_options(command: _Command) -> _Command:
    """Adds `project`, `data_dir`, `model` and `base_url`."""
    for option in reversed(_LOCAL):
        command = option(command)
    return command


def target_options(command: _Command) -> _Command:
    """Adds `stack` and the local options."""
    return _STACK(local_options(command))
