"""A JSON file that a person names on the command line."""

import json
from pathlib import Path
from typing import Any

import click

_MAX_BYTES = 350_000  # A registry row holds 400 KB.


def read_json(path: Path) -> Any:
    """UTF-8, UTF-16 and UTF-32 are all read, with or without a byte order mark."""
    with path.open("rb") as file:
        content = file.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise click.ClickException(f"{path} is larger than {_MAX_BYTES:,} bytes.")
    try:
        return json.loads(content)
    except UnicodeDecodeError:
        raise click.ClickException(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"{path} is not valid JSON: {error}.") from None
