"""From what `toolrig deploy` was given to the template's parameters."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

import click

from toolrig.tools.spec import Json

_MAX_VALUE_BYTES = 4096


def parameter_values(declared: Json, assignments: Iterable[str]) -> dict[str, str]:
    """Takes NAME=VALUE, where `CorsOrigins` may also be written `CORS_ORIGINS`, as a tool's setting is."""
    by_key = {_key(name): name for name in declared}
    values = {}
    for assignment in assignments:
        given, equals, value = assignment.partition("=")
        if not equals:
            raise click.UsageError("--set takes NAME=VALUE, such as RetentionDays=90.")
        name = given if given in declared else by_key.get(_key(given))
        if name is None:
            raise click.UsageError(f"template.yaml has no parameter {given}. {_advice(given, by_key)}")
        _check(name, value, declared[name])
        values[name] = value
    return values


def _key(name: str) -> str:
    return re.sub("[_-]", "", name).lower()


def _advice(given: str, by_key: dict[str, str]) -> str:
    if re.search("key|secret|token|password", given, re.IGNORECASE):
        return f"A secret is set after the deployment, with `toolrig secrets set {given}`."
    if near := get_close_matches(_key(given), by_key, n=1):
        return f"Did you mean {by_key[near[0]]}?"
    return f"It has {', '.join(by_key.values())}."


def _check(name: str, value: str, declaration: Json) -> None:
    """CloudFormation checks the same, but only after the build and the upload."""
    allowed = [str(choice) for choice in declaration.get("AllowedValues", ())]
    if len(value.encode()) > _MAX_VALUE_BYTES:
        rule = f"must be at most {_MAX_VALUE_BYTES:,} bytes"
    elif allowed and value not in allowed:
        rule = f"must be one of {', '.join(allowed)}"
    elif declaration.get("Type") == "Number" and not _is_in_range(value, declaration):
        bounds = [f" {word} {declaration[key]}" for word, key in _BOUNDS if key in declaration]
        rule = f"must be a number{''.join(bounds)}"
    else:
        return
    raise click.UsageError(f"{name} {rule}.")


_BOUNDS = (("from", "MinValue"), ("to", "MaxValue"))


def _is_in_range(value: str, declaration: Json) -> bool:
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
        return False
    return (
        float(declaration.get("MinValue", "-inf"))
        <= float(value)
        <= float(declaration.get("MaxValue", "inf"))
    )
