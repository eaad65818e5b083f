import pytest
from uv import find_uv_bin

from scripts.aws_checks.deployed import Deployed
from scripts.aws_checks.programs import REPOSITORY, free_port, offline_environment, program, run, serving
from scripts.aws_checks.user import User, obedient_model
from tests.support.model_server import ModelServer
from tests.support.services import Services


@pytest.fixture(scope="session")
def offline(tmp_path_factory):
    return offline_environment(tmp_path_factory.mktemp("offline"))


@pytest.fixture(scope="session")
def model():
    with ModelServer(obedient_model) as server:
        yield server


@pytest.fixture(scope="session")
def wheel_user(tmp_path_factory, offline):
    home = tmp_path_factory.mktemp("wheel")
    run(find_uv_bin(), "build", "--out-dir", home, REPOSITORY)  # By way of the sdist, so that is checked too.
    return User.with_new_project(next(home.glob("*.whl")), home, offline)


@pytest.fixture(scope="session")
def git_user(tmp_path_factory, offline):
    return User.with_new_project(f"git+{REPOSITORY.as_uri()}", tmp_path_factory.mktemp("git"), offline)


@pytest.fixture(scope="session")
def ministack(tmp_path_factory, offline):
    """The emulator's URL."""
    scratch, port = tmp_path_factory.mktemp("ministack"), free_port()
    settings = {
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "TMPDIR": str(scratch),
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    with serving([program("ministack") / "ministack"], port, scratch / "log", env=offline | settings):
        yield settings["AWS_ENDPOINT_URL"]


@pytest.fixture(scope="session")
def deploy(tmp_path_factory, wheel_user, ministack, model):
    """Deploys a copy of the wheel user's project, after `prepare` has changed it."""
    with Services() as services:

        def deploy(name, *options, prepare=lambda user: None):
            user = wheel_user.copied_to(tmp_path_factory.mktemp(name) / "project")
            user.environment = user.environment | {"AWS_ENDPOINT_URL": ministack}
            prepare(user)
            urls = [f"--set={variable}={url}" for variable, url in services.environment.items()]
            return Deployed.by(
                user, name, "--model", "chat:scripted", "--base-url", model.url, *urls, *options
            )

        yield deploy


@pytest.fixture(scope="session")
def deployed(deploy):
    """Shared, so the checks that use it change neither the project nor the stack."""
    return deploy("demo")
