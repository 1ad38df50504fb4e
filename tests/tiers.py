"""`--quick` leaves out what needs more than a lone clone, and what is marked `slow`."""

import pytest

from tests import shared

_HEAVY_FIXTURES = {"browser", "live"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="No Postgres, browser, server process or shared folder.")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts processes, runs an outside reference, or takes seconds")
    shared.wanted = not config.getoption("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if _heavy(item)])
        items[:] = [item for item in items if not _heavy(item)]


def _heavy(item):
    return (
        item.get_closest_marker("slow")
        or _HEAVY_FIXTURES.intersection(item.fixturenames)
        or "postgres" in item.name.partition("[")[2]
    )
