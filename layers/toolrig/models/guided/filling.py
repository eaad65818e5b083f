"""A call's arguments, asked for one at a time. What one argument takes from the request, no other can."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolrig.models.guided.choices import Choices, among, choices_for, or_null, shown, unheld, without_null
from toolrig.models.guided.interview import Interview, Prompt, as_json, shortened
from toolrig.models.guided.lessons import ARGUMENT_LESSONS, PREVIOUS_RESULT, RESULT_LESSON
from toolrig.models.guided.mentions import Mention, numbers
from toolrig.models.guided.plan import summary
from toolrig.models.schemas import parameters_for
from toolrig.tools.spec import Json, ToolSpec

_SYSTEM = "Extract the arguments from the request. Use null for one that it does not give."
_REQUEST_CHARS = 1500
_DESCRIPTION_CHARS = 300
_MAX_EXAMPLES = 8
_RESULT_NUMBERS = 12


class NotGiven(Exception):
    """A required argument has no value in the request."""

    def __init__(self, name: str, description: str) -> None:
        self.name = name
        self.description = description


@dataclass(frozen=True)
class Earlier:
    """A result that an argument may take whole, or take a number from."""

    text: str
    handle: str
    is_from_this_request: bool


@dataclass
class Filled:
    arguments: Json = field(default_factory=dict)
    written: Json = field(default_factory=dict)
    """As the model wrote them, with null for those left out."""
    sources: dict[str, list[Mention]] = field(default_factory=dict)

    @property
    def taken(self) -> list[Mention]:
        return [mention for mentions in self.sources.values() for mention in mentions]

    @property
    def single_sources(self) -> dict[str, Mention]:
        """Where each argument that is one value of the request stands in it."""
        scalars = (name for name, value in self.arguments.items() if not isinstance(value, list | dict))
        return {name: mention for name in scalars for mention in self.sources[name] if mention.end}


class Form:
    """One tool's parameters, to be filled from one request."""

    def __init__(
        self, interview: Interview, instructions: str, tool: ToolSpec, request: str, earlier: Earlier | None
    ) -> None:
        self.request = request
        self._interview = interview
        self._tool = tool
        self._parameters, self._required = _parameters_of(tool)
        self._spare = _spare_values(earlier)
        self._handle = earlier.handle if earlier else None
        lessons = (*ARGUMENT_LESSONS, RESULT_LESSON) if earlier else ARGUMENT_LESSONS
        shots = [shot for each in (*lessons, tool) for shot in _shots(each)]
        self._prompt = Prompt(f"{_SYSTEM}\n\n{instructions}".strip(), shots)
        self._question = _question(tool, request, is_first=not tool.examples)

    def fill(self) -> Filled:
        """Raises NotGiven rather than have the model make up a required value."""
        filled = Filled()
        for name, schema in self._parameters.items():
            choices = self.choices(name, filled.taken)
            if name in self._required and not choices.schema:
                choices = self.choices(name, ()) if _is_text(schema) else choices
                if not choices.schema:
                    raise NotGiven(name, schema.get("description", ""))
            self._choose(filled, name, choices, may_decline=name not in self._required)
        return filled

    def refill(self, last: Filled, varied: Mapping[str, Choices]) -> Filled | None:
        """The same call with other values for `varied`, or None if the model finds that they are not."""
        filled = Filled()
        for name in self._parameters:
            if name in varied:
                choices = among(varied[name].mentions, filled.taken) or Choices(None)
                self._choose(filled, name, choices, may_decline=True)
                if name not in filled.arguments:
                    return None
            else:
                filled.written[name] = last.written[name]
                if name in last.arguments:
                    filled.arguments[name], filled.sources[name] = last.arguments[name], last.sources[name]
        return filled

    def choices(self, name: str, taken: Sequence[Mention]) -> Choices:
        schema = without_null(self._parameters[name])
        if schema.get("type") == "string" and not schema.get("examples") and _is_reworded(self._tool, name):
            return Choices(unheld(schema))
        return choices_for(schema, self.request, self._spare, taken)

    def _choose(self, filled: Filled, name: str, choices: Choices, *, may_decline: bool) -> None:
        answer = None
        if choices.schema:
            answer = self._ask(
                filled.written, name, or_null(choices.schema) if may_decline else choices.schema
            )
        filled.written[name] = answer
        if answer is not None:
            filled.sources[name] = []
            filled.arguments[name] = self._restored(answer, choices.mentions, filled.sources[name])

    def _ask(self, written: Json, name: str, schema: Json) -> Any:
        """The model writes the object again up to `name`, so it reads its earlier answers where it expects them."""
        properties = {key: {"const": value} for key, value in written.items()} | {name: schema}
        # One more key, if there is one: a model that expects a comma would otherwise run on into the value.
        for following in list(self._parameters)[len(properties) :][:1]:
            properties[following] = {"const": None}
        return self._interview.ask(self._prompt, self._question, properties)[name]

    def _restored(self, answer: Any, mentions: Sequence[Mention], used: list[Mention]) -> Any:
        """The value that an answer stands for. Adds the mentions that it takes to `used`."""
        if isinstance(answer, dict):
            given = {key: item for key, item in answer.items() if item is not None}
            return {key: self._restored(item, mentions, used) for key, item in given.items()}
        if isinstance(answer, list):
            # A weak model repeats itself, so an item comes no more often than the request has it.
            items = []
            for at, item in enumerate(answer):
                if item not in answer[:at] or _source(item, mentions, used):
                    items.append(self._restored(item, mentions, used))
            return items
        source = _source(answer, mentions, used) or _source(answer, mentions, [])
        if source is None:
            return answer
        used.append(source)
        return self._handle if source in self._spare and source.value == PREVIOUS_RESULT else source.value


def _source(answer: Any, mentions: Sequence[Mention], used: Sequence[Mention]) -> Mention | None:
    alike = (mention for mention in mentions if shown(mention.value) == answer)
    return next((each for each in alike if each not in used and not any(map(each.overlaps, used))), None)


def _spare_values(earlier: Earlier | None) -> list[Mention]:
    if earlier is None:
        return []
    found = numbers(earlier.text)[-_RESULT_NUMBERS:] if earlier.is_from_this_request else []
    return [Mention(PREVIOUS_RESULT), *(Mention(each.value) for each in found)]


def _parameters_of(tool: ToolSpec) -> tuple[dict[str, Json], Sequence[str]]:
    """The required ones come first, and so have the first pick."""
    schema = parameters_for(tool, "basic").schema
    required, properties = schema.get("required", ()), schema.get("properties", {})
    return {
        name: properties[name] for name in sorted(properties, key=lambda name: name not in required)
    }, required


def _is_text(schema: Json) -> bool:
    return without_null(schema).get("type") not in ("integer", "number")


def _is_reworded(tool: ToolSpec, name: str) -> bool:
    """Whether the tool's examples show that this value is not copied, as a country's code is not."""
    values = ((example["arguments"].get(name), example["request"]) for example in tool.examples)
    return any(isinstance(value, str) and value not in request for value, request in values)


def _shots(tool: ToolSpec) -> Iterator[tuple[str, str]]:
    names = _parameters_of(tool)[0]
    for at, example in enumerate(tool.examples[:_MAX_EXAMPLES]):
        arguments = {name: shown(example["arguments"].get(name)) for name in names}
        yield _question(tool, example["request"], is_first=at == 0), as_json(arguments)


def _question(tool: ToolSpec, request: str, *, is_first: bool) -> str:
    lines = [f"{tool.name}: {summary(tool)}"]
    for name, schema in _parameters_of(tool)[0].items():
        lines.append(f"- {name}: {' '.join(schema.get('description', '').split())[:_DESCRIPTION_CHARS]}")
    return "\n".join([*(lines if is_first else ()), f"Request: {shortened(request, _REQUEST_CHARS)}"])
