"""What the model may answer for one parameter: as far as possible, only what the request mentions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from toolrig.models.guided.interview import as_json, object_of, shortened
from toolrig.models.guided.mentions import Mention, numbers, occurrences, phrases, quotations
from toolrig.tools.spec import Json

_MAX_CHOICES = 400
_MAX_ITEMS = 12
_MAX_WRITTEN_CHARS = 400
_SHOWN_CHARS = 120
# Grammar compilers hold numbers as doubles, and write them without an exponent.
_SAFE_NUMBER = re.compile(r"-?(?:\d{1,15}|(?=[\d.]{3,16}$)\d+\.\d+)")
_ASKS_FOR_A_FORMAT = re.compile(r"yyyy|hh:mm|iso[ -]?\d{3,4}", re.IGNORECASE)


@dataclass
class Choices:
    schema: Json | None
    """None when the request mentions nothing of the kind."""
    mentions: list[Mention] = field(default_factory=list)


def choices_for(schema: Json, request: str, spare: Sequence[Mention], taken: Sequence[Mention]) -> Choices:
    """`spare` may be chosen though the request does not hold them. `taken` belong to other arguments."""
    schema = without_null(schema)
    kind = schema.get("type")
    if kind == "array":
        items = choices_for(schema.get("items") or {"type": "string"}, request, spare, taken)
        most = min(schema.get("maxItems", _MAX_ITEMS), len(items.mentions) or _MAX_ITEMS)
        bounds = {"minItems": 1, "maxItems": most}
        return Choices(items.schema and {"type": "array", "items": items.schema, **bounds}, items.mentions)
    if kind == "object" and (properties := schema.get("properties")):
        return _object_choices(properties, schema.get("required", ()), request, spare, taken)
    if members := schema.get("enum") or (kind == "string" and schema.get("examples")):
        found = [mention for member in members for mention in occurrences(member, request)]
        return among(found, taken) or Choices({"enum": members})
    if kind in ("integer", "number"):
        found = [mention for mention in (*numbers(request), *spare) if _fits_number(mention.value, schema)]
        return among(found, taken) or Choices(None)
    if kind == "string" and not _has_format(schema):
        suggested = [Mention(each.value) for each in quotations(schema.get("description", ""))]
        found = [*spare, *suggested, *phrases(request)]
        return among([each for each in found if _fits_string(each.value, schema)], taken) or Choices(None)
    return Choices(unheld(schema))


def unheld(schema: Json) -> Json:
    """Any value of the type, with bounds: a weak model does not know when to stop."""
    schema = without_null(schema)
    kept = {
        name: value for name, value in schema.items() if name not in ("description", "default", "examples")
    }
    if "enum" in schema:
        return kept
    match schema.get("type"):
        case "string" if not schema.keys() & {"format", "pattern"}:
            return {**kept, "maxLength": min(schema.get("maxLength", _MAX_WRITTEN_CHARS), _MAX_WRITTEN_CHARS)}
        case "array":
            return {"maxItems": _MAX_ITEMS, **kept, "items": unheld(schema.get("items") or {})}
        case "integer" if not any("imum" in name for name in schema):
            return {**kept, "minimum": -(10**15), "maximum": 10**15}
    return kept


def without_null(schema: Json) -> Json:
    """`X | None` as X, and `int | float` as a number."""
    kinds = schema.get("type")
    branches = schema.get("anyOf") or [{"type": kind} for kind in (kinds if isinstance(kinds, list) else ())]
    branches = [branch for branch in branches if isinstance(branch, dict) and branch.get("type") != "null"]
    if {str(branch.get("type")) for branch in branches} == {"integer", "number"}:
        branches = [{"type": "number"}]
    if len(branches) != 1:
        return schema
    return {**{name: value for name, value in schema.items() if name != "anyOf"}, **branches[0]}


def or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def shown(value: Any) -> Any:
    """A value as the model writes it. A long one is cut, and put back whole once chosen."""
    if (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and not _SAFE_NUMBER.fullmatch(str(value))
    ):
        value = str(value)
    return shortened(value, _SHOWN_CHARS) if isinstance(value, str) else value


def among(mentions: Sequence[Mention], taken: Sequence[Mention]) -> Choices | None:
    free = [mention for mention in mentions if not any(map(mention.overlaps, taken))][:_MAX_CHOICES]
    values = {as_json(value): value for value in (shown(mention.value) for mention in free)}
    return Choices({"enum": [*values.values()]}, free) if free else None


def _object_choices(
    properties: Json,
    required: Sequence[str],
    request: str,
    spare: Sequence[Mention],
    taken: Sequence[Mention],
) -> Choices:
    fields: Json = {}
    mentions: list[Mention] = []
    for name, schema in properties.items():
        choices = choices_for(schema, request, spare, taken)
        mentions += choices.mentions
        if name in required:
            fields[name] = choices.schema or unheld(schema)
        elif choices.schema:
            fields[name] = or_null(choices.schema)
    return Choices(object_of(fields) if fields else None, mentions)


def _has_format(schema: Json) -> bool:
    return "format" in schema or bool(_ASKS_FOR_A_FORMAT.search(schema.get("description", "")))


def _fits_number(value: Any, schema: Json) -> bool:
    return isinstance(value, int if schema["type"] == "integer" else int | float)


def _fits_string(value: Any, schema: Json) -> bool:
    return isinstance(value, str) and schema.get("minLength", 0) <= len(value) <= schema.get(
        "maxLength", len(value)
    )
