import pytest

from tests.monitoring.production.traffic import WIRE
from tests.publishing.revisions.files import file_of, import_file


@pytest.fixture
def gated(site):
    """A project whose live gate acts from a confidence of 0.8."""
    import_file(site, file_of("team", definitions=WIRE))
    return site
