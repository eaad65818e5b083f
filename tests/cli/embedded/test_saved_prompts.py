import numpy as np
import pytest

from toolrig_cli.embedded.saved_prompts import SavedPrompts

CACHE = np.arange(600, dtype=np.float32).reshape(2, 300)


def load(saved, tokens):
    into = np.zeros_like(CACHE)
    return saved.load(tokens, into) and np.array_equal(into, CACHE)


def test_a_prompt_comes_back_only_for_the_same_model_and_tokens(tmp_path):
    SavedPrompts(tmp_path, b"model").save([1, 2], CACHE)
    assert load(SavedPrompts(tmp_path, b"model"), [1, 2])
    assert not load(SavedPrompts(tmp_path, b"model"), [1, 3])
    assert not load(SavedPrompts(tmp_path, b"other"), [1, 2])


@pytest.mark.parametrize("size", [0, 5, 500])
def test_a_damaged_file_is_passed_over(tmp_path, size):
    saved = SavedPrompts(tmp_path, b"model")
    saved.save([1], CACHE)
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:size])
    assert not load(saved, [1])


def test_only_a_few_files_are_kept(tmp_path):
    for token in range(9):
        SavedPrompts(tmp_path, b"model").save([token], CACHE)
    assert len(list(tmp_path.iterdir())) == 4


def test_a_folder_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    saved = SavedPrompts(tmp_path / "file", b"model")
    saved.save([1], CACHE)
    assert not load(saved, [1])
