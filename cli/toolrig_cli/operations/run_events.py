"""One run's events, over HTTP."""

from collections.abc import Iterator

from toolrig.client import Client
from toolrig.tools.spec import Json


def cursor_before(run_id: str) -> int:
    """A run's id says at which entry it starts, so a long conversation need not be read from its start."""
    _, _, rest = run_id.partition("_")
    seq = rest.partition("_")[0]
    return max(0, int(seq) - 1) if seq.isdecimal() and len(seq) < 10 else 0


def events_of(client: Client, conversation_id: str, run_id: str) -> Iterator[Json]:
    after, more = cursor_before(run_id), True
    while more:
        page = client.events(conversation_id, after)
        after, more = page.after, page.more
        for event in page.events:
            if event["run_id"] == run_id:
                yield event
                more = more and event["type"] != "end"
