"""Who is asking, and which tools they may use."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(frozen=True)
class Caller:
    owner: str
    tools: tuple[str, ...] = ("*",)
    """Names or shell patterns. The built-in tools are not subject to it."""

    def may_use(self, tool_name: str) -> bool:
        return matches_any(tool_name, self.tools)
