"""Follows the project's files while the stack runs."""

import threading
from collections.abc import Callable
from pathlib import Path

import click

from toolrig_cli.project import Project, sync
from toolrig_cli.stack.code_versions import version_of
from toolrig_cli.stack.deployment import Deployment
from toolrig_cli.stack.log import Log

_POLL_SECONDS = 0.2


class Reloader:
    """Whatever is wrong with an edit is reported, and the stack goes on with what it had."""

    def __init__(self, project: Project, deployment: Deployment, log: Log) -> None:
        self._project, self._deployment, self._log = project, deployment, log
        self._seen = self._versions()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="reload", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        while not self._stopped.wait(_POLL_SECONDS):
            versions = self._versions()
            changed = [path for path, version in versions.items() if self._seen.get(path, version) != version]
            self._seen = versions
            if changed:
                self._attempt(self._reload)
                # A tool's description, schema and role are in the template, so that has to follow its code.
                if any(path.is_relative_to(self._project.tools_dir) for path in changed):
                    self._attempt(self._sync)

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            if not self._stopped.is_set():
                self._log.warn(error.message if isinstance(error, click.ClickException) else repr(error))

    def _reload(self) -> None:
        if names := self._deployment.apply():
            self._log.say(f"Reloaded {', '.join(names)}.")
        self._seen = self._versions() | self._seen

    def _sync(self) -> None:
        if sync(self._project).changed:
            self._log.say("Synced template.yaml.")

    def _versions(self) -> dict[Path, int]:
        functions = self._deployment.blueprint.functions.values()
        folders = {folder for function in functions for folder in (function.code_dir, *function.layer_dirs)}
        return {path: version_of(path) for path in (self._project.template_path, *folders)}
