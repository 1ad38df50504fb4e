"""The benchmark that walks every route still runs, and says what it missed. Its times are not judged here."""

from argparse import Namespace

import pytest

from benchmarks.walk.__main__ import walk_at
from benchmarks.walk.sizes import DIMENSIONS
from tests.whole.routes import routes_of


@pytest.mark.slow
def test_the_walk_times_every_command_and_every_read_that_needs_no_identity_provider(app):
    walk = walk_at(app, "SQLite", DIMENSIONS["audits"], 1, Namespace(routes="", repeats=0, cpu=False))

    reads = {path for method, path, _ in routes_of(app) if method == "GET"}
    assert reads <= walk.timings.keys() | walk.unreached.keys()
    assert walk.unreached.keys() == {"/sign-in/oidc", "/sign-in/oidc/callback"}, walk.unreached
    assert walk.timings["/projects/{slug}/production"].statements > 0
    assert [name for name in walk.left_out if name.startswith("jevboard")] == []
