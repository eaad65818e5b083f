"""What an agent is: its tools, its model and its limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from toolrig.agent.model import Model

DEFAULT_AGENT = "default"
_LIMITS = (
    "max_iterations",
    "max_calls",
    "max_tokens",
    "max_seconds",
    "max_result_chars",
    "max_history_chars",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class AgentDefinition:
    tools: Sequence[object] = ("*",)
    """Names or shell patterns, built-in tools included. In one process, also the tools themselves."""
    model: str | Model | Sequence[str | Model] | None = None
    """`PROTOCOL:NAME` or a Model; a list is a chain of fallbacks. None means the configured model."""
    base_url: str | None = None
    instructions: str = ""
    description: str = ""
    temperature: float | None = None
    tool_choice: str | None = None
    """A tool that the model must call in a run's first step."""
    max_iterations: int = 10
    """Steps with tools, counted from the user's last message. One more step asks for an answer."""
    max_calls: int = 200
    max_tokens: int = 2_000_000
    max_seconds: int = 3600
    """Time spent paused does not count."""
    max_result_chars: int = 40_000
    """Of a longer result, the model sees a preview and a handle."""
    max_history_chars: int = 200_000

    def __post_init__(self) -> None:
        if isinstance(self.tools, str) or not isinstance(self.tools, Sequence):
            raise TypeError(f"tools must be a list, as in tools=[{self.tools!r}].")
        for name in _LIMITS:
            value = getattr(self, name)
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")

    @cached_property
    def patterns(self) -> tuple[str, ...]:
        return tuple(tool for tool in self.tools if isinstance(tool, str))
