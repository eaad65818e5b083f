"""What a ModelServer's script sees and says, in no protocol's terms, and the rules that all three share."""

import json
import re
import uuid
from dataclasses import dataclass, field
from typing import Any

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass
class Call:
    name: str
    arguments: Any = field(default_factory=dict)
    """An object, or text to send as it is."""
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:12]}", compare=False)
    extra: dict = field(default_factory=dict, compare=False)
    """More fields for the call on the wire."""

    @property
    def arguments_text(self):
        is_raw = self.arguments is None or isinstance(self.arguments, str)
        return self.arguments if is_raw else json.dumps(self.arguments, ensure_ascii=False)


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    stop: str | None = None
    """"length", or a protocol's own word."""
    reasoning: str | None = None
    input_tokens: int = 10
    output_tokens: int = 5
    delay: float = 0
    chunk_delay: float = 0
    """Seconds between the pieces of a streamed reply."""

    @classmethod
    def of(cls, reply):
        if isinstance(reply, str):
            return cls(reply)
        if isinstance(reply, Call):
            return cls(calls=[reply])
        return cls(calls=list(reply)) if isinstance(reply, list | tuple) else reply


@dataclass
class Raw:
    """An HTTP answer, sent as it is: `Raw({"error": {"message": "Overloaded"}}, 503)`."""

    body: Any = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    chunks: list | None = None
    delay: float = 0
    chunk_delay: float = 0


@dataclass
class Turn:
    role: str
    """"user", "assistant" or "tool"."""
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    call_id: str | None = None


@dataclass
class Seen:
    protocol: str
    model: str
    instructions: str
    turns: list[Turn]
    tools: dict[str, dict]
    """Each offered tool's parameters, by name."""
    may_call: bool
    forced_tool: str | None
    stream: bool
    body: dict
    path: str = ""
    headers: dict = field(default_factory=dict)

    @property
    def last(self):
        return self.turns[-1]

    @property
    def user_text(self):
        """The latest message from the user."""
        return next(turn.text for turn in reversed(self.turns) if turn.role == "user")

    @property
    def results(self):
        """The text of each tool result since the latest message from the user."""
        start = max(at for at, turn in enumerate(self.turns) if turn.role == "user")
        return [turn.text for turn in self.turns[start:] if turn.role == "tool"]


class Refused(Exception):
    pass


def require(condition, reason):
    if not condition:
        raise Refused(reason)


def pieces(text, size=8):
    return [text[at : at + size] for at in range(0, len(text), size)]


def read_call(name, arguments_text, call_id):
    try:
        arguments = json.loads(arguments_text)
    except (TypeError, ValueError):
        arguments = None
    require(isinstance(arguments, dict), f"The arguments of {name} are not the text of a JSON object.")
    return Call(name, arguments, call_id)


def check_history(turns, max_id_length):
    require(turns and turns[0].role == "user", "A conversation must start with a user message.")
    require(turns[-1].role != "assistant", "A conversation must not end with an assistant message.")
    used, waiting = set(), set()
    for turn in turns:
        if turn.role == "tool":
            require(turn.call_id in waiting, f"The result for {turn.call_id!r} answers no preceding call.")
            require(turn.text.strip(), "A tool result is blank.")
            waiting.remove(turn.call_id)
            continue
        require(not waiting, f"These calls have no result: {sorted(waiting)}.")
        require(turn.text.strip() or turn.calls, f"A message from the {turn.role} is blank.")
        for call in turn.calls:
            require(NAME.fullmatch(call.name), f"The name {call.name!r} does not match the pattern.")
            require(0 < len(call.id) <= max_id_length, f"The call id {call.id!r} has a bad length.")
            require(call.id not in used, f"The call id {call.id!r} is a duplicate.")
            used.add(call.id)
            waiting.add(call.id)
    require(not waiting, f"These calls have no result: {sorted(waiting)}.")


def openai_error(status, message):
    code = "invalid_api_key" if status == 401 else None
    return Raw({"error": {"message": message, "type": "invalid_request_error", "code": code}}, status)


def event_stream(events, reply):
    return Raw(chunks=events, headers={"content-type": "text/event-stream"}, chunk_delay=reply.chunk_delay)
