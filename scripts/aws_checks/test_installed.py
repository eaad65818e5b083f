"""Installed outside the checkout, toolrig makes a project that runs and builds."""

import json
import os
import shutil

import pytest

from scripts.aws_checks.programs import program
from scripts.aws_checks.user import CHECKSUM_OF_ABC


@pytest.fixture(params=["wheel_user", "git_user"])
def user(request):
    return request.getfixturevalue(request.param)


def test_chat_calls_a_tool_with_a_package_of_its_own(user, model):
    chat = user.run("toolrig", "chat", 'checksum {"text": "abc"}', "--json", "--model", model.spec())
    assert json.loads(chat.stdout)["response"] == CHECKSUM_OF_ABC


def test_plain_sam_build_passes(user):
    user.run("sam", "build")
    built = user.project / ".aws-sam" / "build"
    assert list((built / "ChecksumFunction" / "xxhash").glob("*.cpython-313-x86_64-linux-gnu.so"))
    assert not (built / "IsPrimeFunction" / "xxhash").exists()


def test_sam_build_passes_without_toolrigs_environment(wheel_user, offline, tmp_path):
    user = wheel_user.copied_to(tmp_path / "project")
    folders = [folder for folder in os.get_exec_path() if not shutil.which("uv", path=folder)]
    user.environment = offline | {"PATH": os.pathsep.join(folders)}
    user.run(program("sam") / "sam", "build", "RegistrarFunction")
    assert (user.project / ".aws-sam/build/ToolLayer/python/pydantic").is_dir()


def test_bundled_starter_runs_with_no_project(wheel_user, model, tmp_path):
    elsewhere = type(wheel_user)(tmp_path, wheel_user.environment)
    options = ("--json", "--model", model.spec(), "--data-dir", tmp_path / "data")
    chat = elsewhere.run("toolrig", "chat", 'add_numbers {"number1": 120, "number2": 35}', *options)
    assert "155" in json.loads(chat.stdout)["response"]
