"""More calls of the same tool, for a request that lists several values.

A weak model always wants one more call, so it is asked only while the request has values left for one.
"""

from collections.abc import Sequence

from toolrig.models.guided.choices import Choices, among
from toolrig.models.guided.filling import Filled, Form
from toolrig.models.guided.mentions import Mention, is_listed_after
from toolrig.tools.spec import Json

_MAX_CALLS = 8


def calls_for(form: Form) -> list[Json]:
    last = form.fill()
    calls, taken = [last.arguments], last.taken
    while len(calls) < _MAX_CALLS and (
        varied := _next_in_list(form, last, taken) or _next_set(form, last, taken)
    ):
        following = form.refill(last, varied)
        if following is None or following.arguments in calls:
            break
        last = following
        calls.append(last.arguments)
        taken += last.taken
    return calls


def _next_in_list(form: Form, last: Filled, taken: Sequence[Mention]) -> dict[str, Choices]:
    """As in "Paris and Rome": the arguments whose value has a sibling right after it."""
    varied = {}
    for name, source in last.single_sources.items():
        free = form.choices(name, taken).mentions
        if siblings := among([each for each in free if is_listed_after(source, each, form.request)], taken):
            varied[name] = siblings
    return varied


def _next_set(form: Form, last: Filled, taken: Sequence[Mention]) -> dict[str, Choices]:
    """As in "3 by 4, and also 5 by 6": every number again, if the rest of the request has as many."""
    names = [name for name, source in last.single_sources.items() if not isinstance(source.value, str)]
    varied = {name: form.choices(name, taken) for name in names}
    left = {mention.start for choices in varied.values() for mention in choices.mentions if mention.end}
    return varied if len(names) > 1 and len(left) >= len(names) else {}
