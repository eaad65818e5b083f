"""The stack that a command works on: deployed, already running on this machine, or started for it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Target:
    url: str
    """The HTTP API, with no slash at the end."""
    outputs: Mapping[str, str]
    """The template's outputs."""
    client: Callable[[str], Any]
    """A boto3 client of the named service, with the operator's rights."""
    is_local: bool


@contextmanager
def connect(
    *,
    project: Path | None = None,
    data_dir: Path | None = None,
    model: str | None = None,
    base_url: str | None = None,
    stack: str | None = None,
    needs_model: bool = False,
) -> Iterator[Target]:
    """Raises ClickException when the stack cannot be reached or started.

    A stack that is started here gets the embedded model only if `needs_model`, and stops on leaving.
    """
    raise NotImplementedError
