"""Other people's programs, each in an environment of its own, and the surroundings that keep them offline."""

import hashlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from uv import find_uv_bin

REPOSITORY = Path(__file__).resolve().parents[2]
LAMBDA_PYTHON = "3.13"

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolrig" / "aws-checks"
_ON_LAMBDA_PYTHON = ("ministack", "runtime")  # Both run the built functions.


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert finished.returncode == 0, f"{command}\n{finished.stdout[-6000:]}\n{finished.stderr[-6000:]}"
    return finished


def install(venv, *requirements, python=sys.executable):
    """Returns the new environment's bin."""
    run(find_uv_bin(), "venv", "--clear", "--no-project", "--python", python, venv)
    run(find_uv_bin(), "pip", "install", "--python", venv, *requirements)
    return venv / "bin"


def program(name):
    """The bin of the environment that locks/NAME.lock describes."""
    lock = Path(__file__).with_name("locks") / f"{name}.lock"
    venv = _CACHE / f"{name}-{hashlib.sha256(lock.read_bytes()).hexdigest()[:8]}"
    if not (venv / "complete").exists():
        python = _lambda_python() if name in _ON_LAMBDA_PYTHON else sys.executable
        install(venv, "--compile-bytecode", "--requirement", lock, python=python)
        (venv / "complete").touch()
    return venv / "bin"


def offline_environment(scratch):
    """Dummy credentials, no Docker daemon, no telemetry, and no look for a newer SAM."""
    (scratch / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "TOOLRIG_", "PYTHON", "VIRTUAL_ENV"))
        and not name.endswith("_API_KEY")
    }
    return inherited | {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "DOCKER_HOST": f"unix://{scratch}/no-docker.sock",
        "SAM_CLI_TELEMETRY": "0",
        "__SAM_CLI_APP_DIR": str(scratch),
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(command, port, log, **options):
    """Waits until the program listens. On leaving, it and its children end."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        while not _is_listening(port):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _lambda_python():
    with suppress(AssertionError, FileNotFoundError):
        return run("pyenv", "prefix", LAMBDA_PYTHON).stdout.strip()  # uv does not see behind pyenv's shims.
    return LAMBDA_PYTHON
