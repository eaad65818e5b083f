"""Odd replies and awkward tools, from the wire through a whole run and back."""

import datetime
from typing import Any

import pytest
from pydantic import BaseModel

from tests.support.model_requests import PROTOCOLS
from tests.support.model_server import Call, ModelServer, Raw, Reply
from toolrig import Agent, tool

pytestmark = pytest.mark.parametrize("protocol", PROTOCOLS)


class Node(BaseModel):
    label: str
    children: list["Node"] = []


@tool
def tag(count: int = 1, tags: tuple[str, ...] = (), note: str = "") -> str:
    """Repeats its arguments."""
    return f"{count} {list(tags)} {note!r}"


@tool
def depth(tree: Node) -> int:
    """Measures a tree."""
    return _depth(tree)


def _depth(node):
    return 1 + max(map(_depth, node.children), default=0)


@tool
def odd_value(index: int) -> Any:
    """Returns something that JSON has no word for."""
    return [None, "", " ", b"\xff", datetime.date(2020, 1, 2), {1}, float("nan")][index]


def run(protocol, script, **options):
    with ModelServer(script) as server:
        agent = Agent(tools=[tag, depth, odd_value], model=server.spec(protocol), **options)
        return agent.run("Go."), server.requests


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (Call("tag", ""), "1 [] ''"),
        (Call("tag", None), "1 [] ''"),
        (Call("tag", {"count": "3", "tags": '["a","b"]', "note": "[1]"}), "3 ['a', 'b'] '[1]'"),
        ('<tool_call>{"name": "tag", "arguments": {"count": 7}}</tool_call>', "7 [] ''"),
        ('{"name": "tag", "arguments": {"count": 7}}', "7 [] ''"),
        (Reply("On it.", [Call("tag", id="")], stop="stop"), "1 [] ''"),
        (Call("functions.tag"), "1 [] ''"),
        (Call("depth", {"tree": {"label": "a", "children": [{"label": "b"}]}}), "2"),
    ],
)
def test_call_with_one_reading_runs(protocol, reply, result):
    finished, requests = run(protocol, [reply, "Done."])
    assert (finished.response, requests[-1].results) == ("Done.", [result])


@pytest.mark.parametrize(
    ("reply", "hint"),
    [
        (Call("tag", '{"count": 7'), "not valid JSON"),
        (Call("tag", {"count": "many"}), "count"),
        (Call("functions.odd value!"), "odd_value"),
        (Reply(calls=[Call("tag", '{"count": 7')], stop="length"), "length limit"),
        ('<tool_call>{"name": "tag", "arguments": {"count": </tool_call>', "malformed"),
    ],
)
def test_call_that_needs_a_guess_is_sent_back_and_the_model_tries_again(protocol, reply, hint):
    finished, requests = run(protocol, [reply, Call("tag", {"count": 2}), "Done."])
    assert hint in requests[1].last.text
    assert [call.text for call in finished.tool_calls if call.ok] == ["2 [] ''"]


def test_any_return_value_makes_a_result_that_the_provider_takes(protocol):
    finished, requests = run(protocol, [[Call("odd_value", {"index": index}) for index in range(7)], "Done."])
    assert [call.ok for call in finished.tool_calls] == [True] * 7
    assert len(requests[1].results) == 7


def test_last_step_is_accepted_and_usage_adds_up(protocol):
    finished, _ = run(protocol, [Call("tag"), Call("tag", {"count": 2}), "So far."], max_iterations=2)
    assert finished.response == "So far."
    assert (finished.usage.input_tokens, finished.usage.output_tokens) == (30, 15)


def test_history_too_long_for_the_model_is_trimmed_by_whole_turns(protocol):
    def small_context(seen):
        if len(seen.turns) > 8:
            return Raw({"message": "Input is too long for requested model."}, 400)
        return "Done." if seen.results else Call("tag")

    with ModelServer(small_context) as server:
        agent = Agent(tools=[tag], model=server.spec(protocol))
        conversation_id = agent.run("First.").conversation_id
        answers = [agent.run("Again.", conversation_id=conversation_id).response for _ in range(3)]
    assert answers == ["Done."] * 3
    assert max(len(seen.turns) for seen in server.requests) > 8
