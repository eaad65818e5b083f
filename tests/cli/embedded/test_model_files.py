import json
import os
import subprocess
import sys

import pytest

from tests.support.model_server import ModelServer
from toolrig import Agent
from toolrig_cli.embedded import EmbeddedServer, ensure_downloaded
from toolrig_cli.embedded.download import MODEL_VARIABLE, EmbeddedUnavailable


def test_a_hub_that_has_no_model_gives_one_clear_error(tmp_path):
    cases = tmp_path / "cases.jsonl"
    cases.write_text('{"messages": [{"role": "user", "content": "Hi"}], "tools": [], "expected": []}')
    with ModelServer() as not_a_hub:
        settings = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": not_a_hub.url}
        command = [sys.executable, "-m", "toolrig_cli", "eval", cases]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Cannot download the embedded model" in done.stderr
    assert "--model" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_platform_without_the_engine_is_told_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(EmbeddedUnavailable, match=r"needs onnxruntime.*--model"):
        ensure_downloaded()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(MODEL_VARIABLE, str(tmp_path))
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).write_text(json.dumps({"model_type": "mamba"}))
    return tmp_path


def test_a_folder_with_a_shard_missing_is_refused(folder):
    (folder / "model-00001-of-00002.safetensors").touch()
    with pytest.raises(EmbeddedUnavailable, match=r"lacks model\.safetensors"):
        ensure_downloaded()


def test_a_model_of_another_kind_is_refused_before_it_starts(folder):
    (folder / "model.safetensors").touch()
    with pytest.raises(EmbeddedUnavailable, match="Only plain Llama models"):
        ensure_downloaded()


def test_a_model_that_does_not_load_says_so_in_the_run(folder):
    (folder / "config.json").write_text('{"model_type": "llama"}')
    (folder / "model.safetensors").write_text("damaged")
    with EmbeddedServer() as server:
        run = Agent(model=f"{server.model_spec}@{server.url}").run("Hello")
    assert run.status == "failed"
    assert "did not load" in run.error.message
