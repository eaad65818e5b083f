"""A project's own copy of the library, which is what its functions run."""

import shutil
from pathlib import Path

from toolrig_cli.project.layout import INSTALLED_LIBRARY, Project, ProjectError


def library_warning(project: Project) -> str | None:
    """What to tell the author, if the copy is not the installed library."""
    if project.library_dir == INSTALLED_LIBRARY or _is_toolrig_itself(project):
        return None
    installed, copied = _installed_files(), _files_under(project.library_dir, "toolrig")
    differing = [name for name, path in installed.items() if not _same(path, project.layers_dir / name)]
    differing += copied.keys() - installed.keys()
    if not differing:
        return None
    others = f" and {len(differing) - 1} more" if len(differing) > 1 else ""
    return (
        f"The project's copy of the library is out of date: layers/{min(differing)}{others} "
        "differs from the installed toolrig. `toolrig sync --update-library` replaces the copy."
    )


def update_library(project: Project) -> None:
    """Replace layers/toolrig, and the locks and build files beside it."""
    target = project.layers_dir / "toolrig"
    if target.resolve() == INSTALLED_LIBRARY or _is_toolrig_itself(project):
        raise ProjectError(f"{target} is toolrig's source, not a copy of it. There is nothing to update.")
    installed = _installed_files()
    for name, path in installed.items():
        (project.layers_dir / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, project.layers_dir / name)
    for name, path in _files_under(target, "toolrig").items():
        if name not in installed:
            path.unlink()


def _is_toolrig_itself(project: Project) -> bool:
    return (project.root / "cli" / "toolrig_cli").is_dir()


def _installed_files() -> dict[str, Path]:
    """By their names under a project's layers/."""
    beside = {path.name: path for path in Project.starter().layers_dir.glob("[!.]*") if path.is_file()}
    return beside | _files_under(INSTALLED_LIBRARY, "toolrig")


def _files_under(directory: Path, prefix: str) -> dict[str, Path]:
    return {
        f"{prefix}/{path.relative_to(directory).as_posix()}": path
        for path in directory.rglob("[!.]*")
        if path.is_file() and path.parent.name != "__pycache__"
    }


def _same(installed: Path, copy: Path) -> bool:
    """Git may have changed the line endings of the copy."""
    return copy.is_file() and installed.read_bytes().splitlines() == copy.read_bytes().splitlines()
