"""Ranks tools against a request."""

import re
from collections.abc import Sequence

from toolrig.tools.spec import ToolSpec


class Index:
    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        self._words = [_words(f"{spec.name} {spec.description}") for spec in specs]

    def best(self, query: str, limit: int) -> list[int]:
        """Positions of the best tools, best first. A tool that shares no term with the query is left out."""
        asked = _words(query)
        scores = {position: len(asked & words) for position, words in enumerate(self._words) if asked & words}
        return sorted(scores, key=scores.__getitem__, reverse=True)[:limit]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
