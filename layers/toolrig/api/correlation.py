"""One id per request, which the logs of every function share."""

import re
import secrets

CORRELATION_HEADER = "x-correlation-id"

_SAFE_IN_LOGS_AND_HEADERS = re.compile(r"[A-Za-z0-9._:=+/@-]{1,128}")


def choose_correlation_id(*offers: str | None) -> str:
    """The first usable offer, else a new id."""
    usable = (offer for offer in offers if offer and _SAFE_IN_LOGS_AND_HEADERS.fullmatch(offer))
    return next(usable, None) or secrets.token_hex(16)
