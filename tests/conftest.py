import gc
import os

import pytest
from hypothesis import settings

from tests.jev_server import JevServer

pytest_plugins = [
    "tests.tiers",
    "tests.databases",
    "tests.receiver",
    "tests.site",
    "tests.live",
    "tests.browser",
    "tests.gateway",
]

gc.set_threshold(50_000)  # at the default of 700, a tenth of the time goes to collecting

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# No test may reach Jev, or the developer's own server, through what is set in their shell.
for name in list(os.environ):
    if name.startswith(("JEV_", "TYPESAFE_", "JEVBOARD_")) and not name.startswith("JEVBOARD_TEST_"):
        del os.environ[name]


@pytest.fixture
def jev():
    with JevServer() as server:
        yield server
