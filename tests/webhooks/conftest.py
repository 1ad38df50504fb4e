import pytest

from tests.receiver import LOOPBACK, Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def hook(site, receiver):
    """A webhook of the project `desk`, to `receiver`."""
    site.set(webhook_allow=LOOPBACK)
    return site.post(site.project() + "/webhooks", {"url": receiver.url})
