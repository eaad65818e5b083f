"""Run the SAM CLI in a project, and read the project's settings for it."""

import os
import shutil
import subprocess
import sys
import tomllib
from typing import Any

import click
from uv import find_uv_bin

from toolrig.tools.spec import Json
from toolrig_cli.project import Project, ProjectError

_PROGRAMS = {
    "sam": "Install the AWS SAM CLI, for one with `uv tool install aws-sam-cli`.",
    "make": "Install it with your system's package manager. On Windows, deploy from WSL.",
}


def check_programs() -> None:
    for program, advice in _PROGRAMS.items():
        if shutil.which(program) is None:
            raise click.ClickException(f"Deploying needs `{program}`, which is not on the PATH. {advice}")


def deploy_settings(project: Project) -> Json:
    """What samconfig.toml gives `sam deploy`."""
    path = project.root / "samconfig.toml"
    try:
        default = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("default", {})
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise ProjectError(f"{path} is not valid TOML: {error}.") from None
    return {
        **default.get("global", {}).get("parameters", {}),
        **default.get("deploy", {}).get("parameters", {}),
    }


def parameter_overrides(configured: Any, values: dict[str, str]) -> list[str]:
    """The option replaces samconfig.toml's whole list, so that list is repeated before the new values."""
    if not values:
        return []
    overrides = []
    for entry in configured if isinstance(configured, list) else [configured or {}]:
        overrides += [entry] if isinstance(entry, str) else _quoted(entry)
    return ["--parameter-overrides", *overrides, *_quoted(values)]


def run(project: Project, *arguments: str) -> None:
    """SAM's own report goes to stderr, which leaves stdout to the URL and the key."""
    environment = {"UV": find_uv_bin(), **os.environ}
    if subprocess.call(["sam", *arguments], cwd=project.root, env=environment, stdout=sys.__stderr__):
        raise click.ClickException(f"`sam {arguments[0]}` failed. Its report is above.")


def _quoted(values: Json) -> list[str]:
    texts = {name: ",".join(map(str, v)) if isinstance(v, list) else str(v) for name, v in values.items()}
    return ['{}="{}"'.format(name, text.replace('"', r"\"")) for name, text in texts.items()]
