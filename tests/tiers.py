"""`--quick` leaves out what needs more than a lone clone, and what is marked `slow`."""

from pathlib import Path

import pytest

from tests import shared

_HEAVY_FIXTURES = {"browser", "live"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="No Postgres, browser, server process or shared folder.")
    parser.addoption("--once", type=Path, metavar="FILE", help="Leave out the tests in FILE, and add those that pass.")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts processes, runs an outside reference, or takes over a second")
    shared.wanted = not config.getoption("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    quick, once = config.getoption("quick"), config.getoption("once")
    passed = set(once.read_text().splitlines()) if once and once.exists() else set()
    left_out = {item for item in items if item.nodeid in passed or (quick and _heavy(item))}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_terminal_summary(terminalreporter, config):
    if once := config.getoption("once"):
        with once.open("a") as file:
            file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("passed", []))


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers(config):
    """The whole suite often waits for a timeout or a schedule, so one more worker keeps the cores busy."""
    return (yield) + (0 if config.getoption("quick") else 1)


def _heavy(item):
    return (
        item.get_closest_marker("slow")
        or _HEAVY_FIXTURES.intersection(item.fixturenames)
        or "postgres" in item.name.partition("[")[2]
    )
