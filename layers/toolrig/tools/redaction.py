"""Keeps the secrets that this process has read out of whatever it writes."""

import json
import re
from urllib.parse import quote, quote_plus

MASK = "[redacted]"

# A shorter value would mask ordinary words and numbers.
_MIN_SECRET_LENGTH = 6
_CREDENTIAL = (
    r"(?i)((?:password|passwd|secret|token|api[_-]?key|appid)=|\bBearer (?=[\w.~+/-]{16}))[^\s&\"'\\,;)]+"
)

_spellings: set[str] = set()


def remember_secret(value: str) -> None:
    """From now on `redact` masks this value: as it is, and as URLs, JSON and tracebacks spell it."""
    value = value.strip()
    if len(value) < _MIN_SECRET_LENGTH or value in _spellings:
        return
    raw = value.encode(errors="replace")
    escaped = json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value)
    _spellings.update(
        {value, quote(raw), quote(raw, safe=""), quote_plus(raw), *(text[1:-1] for text in escaped)}
    )


def redact(text: str) -> str:
    # Longest first, so that a secret which contains another is masked whole.
    for spelling in sorted(_spellings, key=len, reverse=True):
        text = text.replace(spelling, MASK)
    return text


def redact_log(text: str) -> str:
    """Also masks what only looks like a credential. Too eager for results, which must stay exact."""
    return re.sub(_CREDENTIAL, rf"\1{MASK}", redact(text))
