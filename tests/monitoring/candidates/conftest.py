import pytest

from tests.monitoring.candidates.rivals import go_live


@pytest.fixture
def desk(site):
    go_live(site)
    return site
