import io
import json

import pytest

from toolrig_cli.stack import StackError
from toolrig_cli.stack.event_file import read_event


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_an_event_is_read_in_any_unicode_encoding(encoding):
    payload = read_event(io.BytesIO('{\r\n"city": "東京"\r\n}\r\n'.encode(encoding)))
    assert json.loads(payload.decode()) == {"city": "東京"}


def test_a_huge_number_is_passed_on_as_written():
    assert read_event(io.BytesIO(b"9" * 5000)) == b"9" * 5000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "is empty"),
        ('{\n"city": "東京"}'.encode("shift_jis"), r"not UTF-8 \(line 2\)"),
        (b'{"a": 1,\n}', "comma"),
        (b"// why\n{}", "line 1, column 1. JSON has no comments"),
        (b"{'a': 1}", "double quotes"),
        (b"```json\n{}\n```", "Markdown fence"),
        (b"{}\n{}", "one event"),
        (b'{"a": NaN}', "no NaN"),
        (b"[" * 200_000, "nested too deeply"),
        (b" " * (6 * 1024 * 1024 + 1), "over 6 MB"),
    ],
    ids=range(10),
)
def test_a_bad_event_is_one_error_that_names_the_cause(content, message):
    with pytest.raises(StackError, match=message):
        read_event(io.BytesIO(content))
