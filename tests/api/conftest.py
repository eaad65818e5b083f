import pytest

from tests.support.api import Api


@pytest.fixture
def make_api():
    made = []

    def make(**options):
        made.append(Api(**options))
        return made[-1]

    yield make
    for api in made:
        api.close()


@pytest.fixture
def api(make_api):
    return make_api()


@pytest.fixture
def alice(api):
    return api.client()
