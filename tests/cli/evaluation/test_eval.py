import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.model_server import Call, ModelServer, Raw
from toolrig_cli.main import main

BFCL = Path(__file__).parents[4] / "shared" / "data" / "bfcl.jsonl"
TRIP = {
    "name": "trip",
    "description": "Plan a trip.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}},
}


def case(*expected, text="Plan it", **more):
    calls = [{"name": "trip", "arguments": arguments} for arguments in expected]
    return {"messages": [{"role": "user", "content": text}], "tools": [TRIP], "expected": calls, **more}


def lines(*cases):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in cases)


@pytest.fixture
def evaluate(tmp_path):
    def run(content, script, *options):
        path = tmp_path / "cases.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with ModelServer(script) as server:
            return CliRunner().invoke(main, ["eval", str(path), "--model", server.spec(), *options])

    return run


def test_own_cases_are_scored_against_the_projects_tools(evaluate):
    def own(request, *expected):
        return {"request": request, "expected": list(expected)}

    cases = lines(
        own("One id", {"name": "uuid_generator", "arguments": {"count": 1}}),
        own("Any sum", {"name": "add_numbers"}),
        own("Hello"),
        own("Encode Hi \x1b[31m", {"name": "base64_encoder", "arguments": {"text": "Hi"}}),
    )
    sum_of_text = Call("add_numbers", {"number1": "1", "number2": 2})
    result = evaluate(
        cases, [Call("uuid_generator"), sum_of_text, "Hi!", Call("base64_encoder", {"text": "hi"})]
    )
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        'line 4\tEncode Hi \\x1b[31m\tbase64_encoder(text="Hi")\tbase64_encoder(text="hi")',
        "",
        "3 of 4 correct (75.0%)",
    ]


def test_an_expected_tool_that_does_not_exist_is_named_before_any_scoring(evaluate):
    result = evaluate(lines({"request": "Is 7 prime?", "expected": {"name": "isprime"}}), [])
    assert "line 1: there is no tool named 'isprime'. Did you mean is_prime" in result.stderr


@pytest.mark.parametrize(
    ("expected", "given", "correct"),
    [
        ([{"city": ["New York", "NYC"], "days": [2, ""]}], [{"city": "new-york"}], 1),
        ([{"city": ["Rome"], "days": [2]}], [{"city": "Rome"}], 0),
        ([{"city": ["Rome"]}], [{"city": "Rome", "days": 2}], 0),
        ([{"days": ["2"]}], [{"days": 2}], 1),
        ([{"days": [1]}], [{"days": True}], 0),
        ([{"city": ["Rome", "Oslo"]}, {"city": ["Rome"]}], [{"city": "Rome"}, {"city": "Oslo"}], 1),
        ([{"city": ["Rome"]}, {"city": ["Oslo"]}], [{"city": "Rome"}, {"city": "Rome"}], 0),
        ([{"city": ["Rome"]}], [{"city": "Rome"}, {"city": "Oslo"}], 0),
        ([{"city": ["Rome"]}], ['{"city": "Ro'], 0),
        ([], [{"city": "Rome"}], 0),
    ],
)
def test_bfcl_cases_follow_its_rules(evaluate, expected, given, correct):
    result = evaluate(lines(case(*expected)), [[Call("trip", arguments) for arguments in given]], "--json")
    assert json.loads(result.stdout) == {"cases": 1, "correct": correct}


@pytest.mark.skipif(not BFCL.exists(), reason="The leaderboard's cases are not here.")
def test_the_leaderboards_own_answers_are_all_correct(evaluate):
    def first(value):
        if isinstance(value, dict):
            return {name: first(each[0]) for name, each in value.items() if each and "" not in each}
        return [first(item) for item in value] if isinstance(value, list) else value

    cases = [json.loads(line) for line in BFCL.read_text(encoding="utf-8").splitlines()][::4]
    script = [
        [Call(call["name"], first(call["arguments"])) for call in each["expected"]] or "No." for each in cases
    ]
    result = evaluate(lines(*cases), script)
    assert result.stdout.splitlines()[-1] == f"{len(cases)} of {len(cases)} correct (100.0%)", result.stdout


def test_limit_scores_the_first_cases_and_categories_get_a_line_each(evaluate):
    cases = lines(case(category="a"), case({}, category="b"), case(category="c"))
    result = evaluate(cases, ["No.", "No."], "--limit", "2")
    totals = ["a: 1 of 1 correct (100.0%)", "b: 0 of 1 correct (0.0%)", "1 of 2 correct (50.0%)"]
    assert result.stdout.splitlines()[-3:] == totals


def test_a_miss_is_listed_by_its_id_even_if_that_is_zero(evaluate):
    assert evaluate(lines(case({}, id=0)), ["No."]).stdout.startswith("0\t")


TWO = [case({"city": ["東京"]}, text="東京\u2028へ")] * 2


@pytest.mark.parametrize(
    "content",
    [
        lines(*TWO).encode("utf-8-sig"),
        lines(*TWO).encode("utf-16"),
        "\r\n" + lines(*TWO).replace("\n", " \r\n\r\n"),
        json.dumps(TWO, indent=2),
        "\n".join(json.dumps(each, indent=2) for each in TWO),
    ],
    ids=["bom", "utf-16", "crlf and blank lines", "array", "indented"],
)
def test_a_file_is_read_however_it_was_saved(evaluate, content):
    result = evaluate(content, lambda seen: Call("trip", {"city": "東京"}), "--json")
    assert json.loads(result.stdout) == {"cases": 2, "correct": 2}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "holds no case"),
        (lines(case()) + '\n{"messages": [', "line 3: not valid JSON"),
        (lines(*TWO).replace("\u2028", "").encode("shift_jis"), "line 1: not UTF-8"),
        ('{"prompt": "Hi"}', 'a case looks like {"request"'),
        ('{"request": "Hi"}', "expected: Field required"),
        ('{"request": " ", "expected": []}', "request: must not be blank"),
        ('{"request": "Hi", "expected": [{"name": "a", "args": {}}]}', "expected.0.args"),
        (lines(case({"city": "Rome"})), "expected.0.arguments.city: Input should be a valid list"),
        ("[" * 100_000, "line 1"),
    ],
    ids=range(9),
)
def test_a_bad_file_gets_its_line_and_cause(evaluate, content, cause):
    result = evaluate(content, [])
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_refused_request_is_a_miss_but_a_wrong_key_stops_the_run(evaluate):
    def error(status):
        return Raw({"error": {"message": "No."}}, status)

    result = evaluate(lines(case(), case(), case()), ["Fine.", error(400), error(401)])
    assert result.exit_code == 1
    assert "Stopped early, with 1 of 2 correct" in result.stderr
    assert "refused the API key" in result.stderr
