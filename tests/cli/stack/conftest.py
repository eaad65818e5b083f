import pytest

from tests.support.plain_project import plain_project
from tests.support.stack import running_stack

SHELL = {"SERVICE_URL": "http://127.0.0.1:9", "DECLARED_KEY": "declared-value", "OTHER_KEY": "other-value"}


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """One stack of plain handlers for all these tests."""
    project = plain_project(tmp_path_factory.mktemp("stack"))
    with running_stack(project, environment=SHELL, max_concurrency=10) as stack:
        yield stack
