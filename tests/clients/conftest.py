import pytest

from tests.clients.drivers import JavaScript, Python


@pytest.fixture(params=[Python, pytest.param(JavaScript, marks=pytest.mark.slow)])
def client(request):
    driver = request.param()
    yield driver
    driver.end()
