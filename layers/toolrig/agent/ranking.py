"""Ranks tools against a request: BM25F over names, descriptions, parameters and examples."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import Any

from toolrig.agent.terms import meanings, terms
from toolrig.tools.spec import ToolSpec

_FIELD_WEIGHTS = (2.0, 1.5, 0.5, 1.0)  # In the order of `_fields`.
_SATURATION = 1.2
_LENGTH_PENALTY = 0.75
# Words that start alike count as one more term. It stands in for a stemmer, in any language.
_STEM_LETTERS = 4
_MEANING_WEIGHT = 0.5
# The names of the best few tools are a second, quieter query: it finds their kin that use other words.
_FEEDBACK_TOOLS = 3
_FEEDBACK_WEIGHT = 0.1


class Index:
    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        documents = [_fields(spec) for spec in specs]
        self._names = [document[0] for document in documents]
        self._frequencies: dict[str, dict[int, float]] = defaultdict(dict)
        for weight, field in zip(_FIELD_WEIGHTS, zip(*documents, strict=True), strict=False):
            average = sum(map(len, field)) / max(1, sum(map(bool, field))) or 1
            for position, found in enumerate(field):
                share = weight / (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * len(found) / average)
                for term in found:
                    tools = self._frequencies[term]
                    tools[position] = tools.get(position, 0) + share
        self._families: dict[str, list[str]] = defaultdict(list)
        for term in self._frequencies:
            self._families[term].append(term)
            self._families[_stem(term)].append(term)
        self._scored: dict[str, list[tuple[int, float]]] = {}

    def best(self, query: str, limit: int) -> list[int]:
        """Positions of the best tools, best first. A tool that nothing links to the query is left out."""
        said = terms(query)
        weights = {meaning: _MEANING_WEIGHT for term in said for meaning in meanings(term)}
        scores: dict[int, float] = defaultdict(float)
        self._add(scores, weights | dict.fromkeys(said, 1.0))
        leaders = nlargest(_FEEDBACK_TOOLS, scores, key=scores.__getitem__)
        echoes = Counter(term for position in leaders for term in self._names[position])
        self._add(scores, {term: _FEEDBACK_WEIGHT * count for term, count in echoes.items()})
        return sorted(scores, key=scores.__getitem__, reverse=True)[:limit]

    def _add(self, scores: dict[int, float], weights: dict[str, float]) -> None:
        stems = {_stem(term): weight for term, weight in sorted(weights.items(), key=lambda item: item[1])}
        for key, weight in (weights | stems).items():
            if key in self._families:
                for position, score in self._scored.get(key) or self._score(key):
                    scores[position] += weight * score

    def _score(self, key: str) -> list[tuple[int, float]]:
        """Worked out when first asked for: most terms never are."""
        tools: dict[int, float] = defaultdict(float)
        for term in self._families[key]:
            for position, frequency in self._frequencies[term].items():
                tools[position] += frequency
        rarity = math.log(1 + (len(self._names) - len(tools) + 0.5) / (len(tools) + 0.5))
        scored = [(position, rarity * often / (often + _SATURATION)) for position, often in tools.items()]
        self._scored[key] = scored
        return scored


def _stem(term: str) -> str:
    return f"{term if term.isdigit() else term[:_STEM_LETTERS]}-"


def _fields(spec: ToolSpec) -> tuple[list[str], ...]:
    parameters = " ".join(_schema_texts(spec.parameters))
    examples = " ".join(str(example.get("request", "")) for example in spec.examples)
    # A number in a parameter's description or an example is a sample value, and says nothing of the tool.
    samples = ([term for term in terms(text) if not term.isdigit()] for text in (parameters, examples))
    return terms(spec.name), terms(spec.description), *samples


def _schema_texts(schema: Any) -> Iterator[str]:
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            for keyword, value in node.items():
                if keyword in ("properties", "$defs") and isinstance(value, dict):
                    yield from value
                    pending += value.values()
                elif keyword in ("description", "enum"):
                    yield " ".join(map(str, value)) if isinstance(value, list) else str(value)
                elif keyword in ("items", "anyOf", "oneOf", "allOf"):
                    pending.append(value)
