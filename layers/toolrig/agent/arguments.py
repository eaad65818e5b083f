"""Reads a call's arguments and checks them against the tool's schema. Errors are written for the model."""

import json
import math
import re
from itertools import islice
from typing import Any

import jsonschema_rs

from toolrig.agent.coercion import Coercion
from toolrig.agent.spec_cache import per_spec
from toolrig.agent.subschemas import map_subschemas
from toolrig.tools.spec import Json, ToolSpec

MAX_DEPTH = 64

_PROBLEMS_SHOWN = 8
_PROBLEM_LENGTH = 300
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|(?<![\[{,\s])\s*+,(?=\s*+[\]}])', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_PYTHON_PATTERN = "pythonPattern"


class ArgumentsError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


def parse_arguments(raw: Any) -> Json:
    """Takes JSON text, an object or nothing. Text that is cut short is never completed: that is a guess."""
    value = raw
    try:
        for _ in range(2):  # Some servers encode the text twice.
            if isinstance(value, str):
                value = _parse_leniently(value)
        _check_portable(value)
    except ValueError as problem:
        raise ArgumentsError(
            f"The arguments are not valid JSON: {problem}. Call again with one complete JSON object."
        ) from None
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise ArgumentsError('The arguments must be a JSON object that names each one: {"name": value}.')
    return value


def check_arguments(spec: ToolSpec, arguments: Json) -> Json:
    """Returns the arguments to run the tool with."""
    try:
        checker = _checker(spec)
    except ValueError as problem:
        raise ArgumentsError(f"{spec.name} cannot be called: {problem}") from None
    try:
        _check_portable(arguments)
        coerced: Json = checker.coercion.apply(arguments, checker.schema)
        problems = [_describe(error) for error in islice(checker.errors(coerced), _PROBLEMS_SHOWN)]
    except ValueError as problem:
        problems = [str(problem)]
    if problems:
        raise ArgumentsError(f"Invalid arguments for {spec.name}: {'; '.join(problems)}. {_signature(spec)}")
    return coerced


def check_schema(schema: Any) -> None:
    """Raises ValueError unless `schema` can validate a call."""
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise ValueError('its parameters must be a JSON Schema with "type": "object".')
    _Checker(schema)


def _parse_leniently(text: str) -> Any:
    text = text.strip().removeprefix("\ufeff")
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    try:
        return _parse(text) if text else None
    except json.JSONDecodeError as problem:
        # A stream that opens a call with "{}" and then sends the real arguments leaves both.
        mended = text[2:] if text.startswith("{}{") else text
        try:
            return _parse(_STRING_OR_TRAILING_COMMA.sub(lambda found: found[1] or "", mended))
        except json.JSONDecodeError:
            raise problem from None


def _parse(text: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(f"values are nested more than {MAX_DEPTH} deep") from None
    _check_portable(value)
    return value


def _without_conflicts(pairs: list[tuple[str, Any]]) -> Json:
    fields: Json = {}
    for name, value in pairs:
        if fields.setdefault(name, value) is not value and fields[name] != value:
            raise ValueError(f"{name[:64]!a} is given twice, with different values")
    return fields


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts)


def _check_portable(value: Any, depth: int = 0) -> None:
    """Refuses what Python's JSON reader lets through and no other would."""
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise ValueError("a string holds half of a surrogate pair")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("a number is NaN or infinite")
    elif isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise ValueError(f"values are nested more than {MAX_DEPTH} deep")
        for child in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_portable(child, depth + 1)


class _PythonPattern:
    """Stands in for a `pattern` that only Python's `re` reads, such as one that ends in \\Z."""

    def __init__(self, parent_schema: Json, value: str, schema_path: list[str | int]) -> None:
        self._pattern = re.compile(value)

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not self._pattern.search(instance):
            raise ValueError(f"{instance!r} does not match {self._pattern.pattern!r}")


def _mark_python_patterns(schema: Json) -> Json:
    marked = map_subschemas(schema, _mark_python_patterns)
    if isinstance(pattern := marked.get("pattern"), str):
        try:
            jsonschema_rs.validator_for({"pattern": pattern}, offline=True)
        except ValueError:
            marked[_PYTHON_PATTERN] = marked.pop("pattern")
    return marked


class _Checker:
    def __init__(self, schema: Json) -> None:
        try:
            self.schema = _mark_python_patterns(schema)
            self.errors = _validator(self.schema).iter_errors
        except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as problem:
            reason = str(problem).partition("\n")[0][:_PROBLEM_LENGTH]
            raise ValueError(f"its parameters are not a valid JSON Schema: {reason}.") from None
        self.coercion = Coercion(self.schema, self._accepts, _parse)
        self._parts: dict[int, Any] = {}

    def _accepts(self, part: Json, value: Any) -> bool:
        if id(part) not in self._parts:
            # The whole schema rides along under a name, so that the part's references still resolve.
            self._parts[id(part)] = _validator(
                {**_rebased(part), "$defs": {"whole": _rebased(self.schema)}, **_draft(self.schema)}
            )
        return bool(self._parts[id(part)].is_valid(value))


def _draft(schema: Json) -> Json:
    return {"$schema": schema["$schema"]} if "$schema" in schema else {}


def _rebased(schema: Json) -> Json:
    moved = map_subschemas(schema, _rebased)
    moved.pop("$id", None)
    reference = moved.pop("$ref", "")
    if reference == "#" or reference.startswith("#/"):
        moved["$ref"] = f"#/$defs/whole{reference[1:]}"
    return moved


def _validator(schema: Json) -> Any:
    keywords: Any = {_PYTHON_PATTERN: _PythonPattern}
    return jsonschema_rs.validator_for(schema, offline=True, validate_formats=False, keywords=keywords)


@per_spec
def _checker(spec: ToolSpec) -> _Checker:
    return _Checker(spec.parameters)


def _describe(error: jsonschema_rs.ValidationError) -> str:
    if branches := getattr(error.kind, "context", None):
        # "Not valid under any of the schemas" gives a model nothing to correct.
        reasons = dict.fromkeys(_describe(found[0]) for found in branches[:_PROBLEMS_SHOWN] if found)
        return _shortened(", or ".join(reasons) or error.message, 3 * _PROBLEM_LENGTH)
    place = ".".join(map(str, error.instance_path))
    return _shortened(f"{place}: {error.message}" if place else error.message, _PROBLEM_LENGTH)


def _shortened(text: str, length: int) -> str:
    """The middle goes: a reason starts with the value, which may be long, and ends with the rule."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-length // 2 :]}"


def _signature(spec: ToolSpec) -> str:
    required = spec.parameters.get("required", ())
    names = [
        name if name in required else f"{name} (optional)" for name in spec.parameters.get("properties", ())
    ]
    return f"Its parameters are: {', '.join(names)}." if names else "It names no parameters."
