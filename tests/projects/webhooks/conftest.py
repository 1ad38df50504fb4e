import pytest

from tests.receiver import LOOPBACK


@pytest.fixture
def hook(site, receiver):
    """A webhook of the project `desk`, to `receiver`."""
    site.set(webhook_allow=LOOPBACK)
    return site.post(site.project() + "/webhooks", {"url": receiver.url})
