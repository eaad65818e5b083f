import gzip
import json
import sys

import pytest

from tests.support.api import error_of

HELLO = '{"message": "こんにちは 🎉"}'


@pytest.mark.parametrize(
    "content_type",
    [None, "application/x-www-form-urlencoded", "text/plain", "application/json; charset=utf-8"],
)
def test_json_is_read_whatever_the_content_type(alice, content_type):
    response = alice.post(
        "/chat", content=HELLO, headers={"content-type": content_type} if content_type else {}
    )

    assert response.json()["response"] == "You said: こんにちは 🎉"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_json_is_read_as_editors_save_it(alice, encoding):
    response = alice.post("/chat", content=f"{HELLO}\r\n".encode(encoding))

    assert response.json()["response"] == "You said: こんにちは 🎉"


@pytest.mark.parametrize(
    ("body", "error_type", "cause"),
    [
        (b'{"message": "hi"', "invalid_json", "line 1, column 17"),
        (b'{"message": "a\nb"}', "invalid_json", "control character"),
        (b"message=hi", "invalid_json", "not a form"),
        (b"'{message: hi}'", "invalid_json", "cmd.exe"),
        ('{"message": "東京"}'.encode("shift_jis"), "invalid_json", "UTF-8"),
        (b'{"message": "\xed\xa0\xbd"}', "invalid_json", "UTF-8"),
        (b'{"message": "cut \\ud83d"}', "invalid_json", "surrogate"),
        (b'{"\\udc00": 1}', "invalid_json", "surrogate"),
        (b'{"message": "hi", "wait": NaN}', "invalid_json", "NaN"),
        (b'{"message": "hi", "wait": -Infinity}', "invalid_json", "Infinity"),
        (b'{"message": "hi", "wait": 1e999}', "invalid_json", "1e999"),
        pytest.param(b"[" * 500_000, "invalid_json", "64 levels", id="deep"),
        (b"", "invalid_request", '"message" is required'),
        (b'["hi"]', "invalid_request", "JSON object"),
        (b'{"message": " \\n\\u3000"}', "invalid_request", "empty"),
        (b'{"message": 5}', "invalid_request", '"message" should be a valid string'),
        (b'{"message": "hi", "wait": -1}', "invalid_request", '"wait"'),
        (b'{"message": "hi", "wait": "5"}', "invalid_request", '"wait"'),
        pytest.param(
            b'{"message": "hi", "wait": 1%s}' % (b"0" * 400), "invalid_request", '"wait"', id="huge wait"
        ),
        (b'{"message": "hi", "conversationId": "c"}', "invalid_request", '"conversationId" is not a field'),
    ],
)
def test_bad_body_gets_a_400_that_names_the_cause_and_writes_nothing(api, alice, body, error_type, cause):
    response = alice.post("/chat", content=body)

    assert error_of(response) == (400, error_type)
    assert cause in response.json()["error"]["message"]
    assert api.journal.entries == {}


def test_compressed_body_is_refused_as_such(alice):
    response = alice.post(
        "/chat", content=gzip.compress(HELLO.encode()), headers={"content-encoding": "gzip"}
    )

    assert error_of(response) == (415, "unsupported_encoding")


def test_message_limit(alice):
    assert alice.post("/chat", json={"message": "語" * 100_000}).status_code == 200
    assert error_of(alice.post("/chat", json={"message": "語" * 100_001})) == (413, "too_large")


def test_body_limit(alice):
    assert alice.post("/tools/whoami", content=b"{}".ljust(2_000_000)).status_code == 200
    assert error_of(alice.post("/tools/whoami", content=b"{}".ljust(2_000_001))) == (413, "too_large")


def test_depth_limit(alice):
    def nested(depth):
        return '{"value": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    assert alice.post("/tools/echo", content=nested(64)).json()["data"] == json.loads(nested(64))
    assert error_of(alice.post("/tools/echo", content=nested(65))) == (400, "invalid_json")


@pytest.mark.parametrize(("interpreter_limit", "limit"), [(200_000, 100_000), (4300, 4300)])
def test_whole_numbers_stay_exact_up_to_their_limit(alice, interpreter_limit, limit):
    before = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(interpreter_limit)
    try:
        exact = alice.post("/tools/add", content=f'{{"a": {"7" * limit}, "b": 1}}')
        refused = alice.post("/tools/add", content=f'{{"a": {"7" * (limit + 1)}, "b": 1}}')
    finally:
        sys.set_int_max_str_digits(before)

    assert exact.json(parse_int=str)["text"] == "7" * (limit - 1) + "8"
    assert error_of(refused) == (413, "too_large")


def test_idempotency_key_limits(alice):
    def send(key):
        return alice.post("/chat", content=HELLO, headers={"idempotency-key": key})

    assert send("k" * 256).status_code == 200
    assert error_of(send("k" * 257)) == (413, "too_large")
    assert error_of(send("")) == (400, "invalid_request")


def test_reason_limit(alice):
    def deny(reason):
        return alice.post("/conversations/none/approvals/none", json={"approved": False, "reason": reason})

    assert error_of(deny("r" * 2000)) == (404, "unknown_conversation")
    assert error_of(deny("r" * 2001)) == (413, "too_large")


@pytest.mark.parametrize("path", ["/nothing", "/chat/", "/conversations//events", "/%ff%00"])
def test_unknown_path_is_a_404_in_the_same_shape(alice, path):
    assert error_of(alice.get(path)) == (404, "not_found")


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [("GET", "/chat", "POST"), ("GET", "/mcp", "POST"), ("PUT", "/conversations/c", "GET, DELETE")],
)
def test_wrong_method_is_a_405_that_lists_the_right_ones(alice, method, path, allowed):
    response = alice.request(method, path)

    assert error_of(response) == (405, "method_not_allowed")
    assert response.headers["allow"] == allowed
