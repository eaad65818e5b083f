"""Install a tool's own requirements.txt for this machine, as `sam build` does for Lambda."""

import hashlib
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from uv import find_uv_bin

from toolrig_cli.project.layout import Project, ProjectError


def tool_dependency_paths(project: Project, code_dir: Path) -> list[Path]:
    """What goes on a function's path after its own folder. Each set of requirements is installed once."""
    requirements = code_dir / "requirements.txt"
    if not requirements.is_file():
        return []
    layers = (
        project.layers_dir
        if (project.layers_dir / "build_artifact.py").is_file()
        else Project.starter().layers_dir
    )
    digest = hashlib.sha256(f"{sys.implementation.cache_tag} {sysconfig.get_platform()}".encode())
    digest.update(requirements.read_bytes() + (layers / "tool.lock").read_bytes())
    target = project.root / ".toolrig" / "packages" / digest.hexdigest()[:16]
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        _install(project, layers / "build_artifact.py", requirements, target)
    return [target]


def _install(project: Project, build_script: Path, requirements: Path, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, "packages")
        draft.mkdir()
        finished = subprocess.run(
            [sys.executable, "-P", build_script, "local-packages", draft],
            cwd=requirements.parent,
            env={**os.environ, "UV": find_uv_bin()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if finished.returncode:
            raise ProjectError(f"Cannot install {project.relative(requirements)}.\n{finished.stderr.strip()}")
        try:
            draft.rename(target)
        except OSError:
            if not target.is_dir():  # Otherwise another process installed the same packages first.
                raise
