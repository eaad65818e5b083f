"""The --project option of the commands that write to a project, and so never use the bundled starter."""

from pathlib import Path

import click

project_option = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The project. Default: the one that this directory is in.",
)
