"""The JSON that a tool's Lambda takes and gives. A tool in any language speaks this."""

import json
from dataclasses import dataclass, fields
from typing import Any

from toolrig.tools.spec import Json

# Error types that steer a run. Any other type is only reported to the model.
APPROVAL_REQUIRED = "approval_required"
IN_PROGRESS = "in_progress"
OUTCOME_UNKNOWN = "outcome_unknown"
NOT_RUN = "not_run"
INVALID_ARGUMENTS = "invalid_arguments"


@dataclass(frozen=True)
class ToolRequest:
    arguments: Json
    call_id: str | None = None
    caller: str | None = None
    """The owner on whose behalf the call is made."""
    approved: bool = False
    conversation_id: str | None = None
    correlation_id: str | None = None
    collect_only: bool = False
    """Report on an earlier attempt, and see that none starts from now on."""

    def to_wire(self) -> Json:
        return {name: value for name, value in vars(self).items() if value or name == "arguments"}

    @classmethod
    def from_wire(cls, event: object) -> "ToolRequest":
        """Raises ValueError, naming the field, for anything that is not a request."""
        if not isinstance(event, dict) or not isinstance(event.get("arguments"), dict):
            raise ValueError('A tool takes {"arguments": {...}} or {"describe": true}.')
        given = {field.name: event[field.name] for field in fields(cls) if event.get(field.name) is not None}
        for name, value in given.items():
            expected = _REQUEST_TYPES.get(name, str)
            if not isinstance(value, expected):
                raise ValueError(f'"{name}" must be a {expected.__name__}, not {type(value).__name__}.')
        return cls(**given)


_REQUEST_TYPES: dict[str, type] = {"arguments": dict, "approved": bool, "collect_only": bool}


@dataclass(frozen=True)
class ToolResult:
    text: str
    """What the model reads: the rendered result, or the error's message."""
    data: Any = None
    error_type: str | None = None

    @property
    def ok(self) -> bool:
        return self.error_type is None

    @classmethod
    def failure(cls, error_type: str, message: str) -> "ToolResult":
        return cls(message, error_type=error_type)

    def to_wire(self) -> Json:
        if self.ok:
            return {"ok": True, "text": self.text, "data": self.data}
        return {"ok": False, "error": {"type": self.error_type, "message": self.text}}

    @classmethod
    def from_wire(cls, answer: Any) -> "ToolResult":
        """Never fails: an answer in another format, from an existing Lambda, is its own result."""
        if not isinstance(answer, dict) or not isinstance(answer.get("ok"), bool):
            return cls(_as_text(answer), answer)
        if answer["ok"]:
            shown = next((answer[name] for name in ("text", "data") if answer.get(name) is not None), answer)
            return cls(_as_text(shown), answer.get("data"))
        error = answer.get("error")
        details = error if isinstance(error, dict) else {"message": error}
        return cls.failure(
            str(details.get("type") or "tool_error"), _as_text(details.get("message") or "The tool failed.")
        )


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
