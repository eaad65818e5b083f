"""`toolrig new-tool`"""

import shlex
from pathlib import Path

import click

from toolrig_cli.options import project_option
from toolrig_cli.terminal.output import show


@click.command("new-tool")
@click.argument("name")
@project_option
def command(name: str, project: Path | None) -> None:
    """Add a tool to the project and to its template."""
    from toolrig_cli.project import Project, sync
    from toolrig_cli.project.reporting import show_sync
    from toolrig_cli.project.scaffolding import create_tool

    found = Project.find_own(project)
    source = create_tool(found, name)
    show(f"Made {found.relative(source)}.")
    show_sync(sync(found))
    go_there = "" if found.root == Path.cwd().resolve() else f"cd {shlex.quote(str(found.root))} && "
    show(f"Try it:  {go_there}toolrig invoke {name} -e events/{name}.json")
    show("If it needs other packages, name them in a requirements.txt beside it.")
