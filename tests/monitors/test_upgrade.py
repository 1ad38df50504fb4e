"""Monitors as the first release stored them, with their ticks in their own columns."""

import sqlite3
from contextlib import ExitStack, closing

import psycopg
import pytest
from sqlalchemy import select

from app.db.engine import engine, transaction
from app.db.tables.monitors import Monitor, Tick
from app.monitors import ticks
from app.monitors.planning import plan_of
from app.settings import Settings, configure
from app.startup import prepare_storage
from tests.databases import postgres_database
from tests.storage.test_promise import snapshot_of


@pytest.fixture(params=["sqlite", "postgres"])
def upgraded(request, tmp_path):
    """Upgrades the release's snapshot, after the statements that it is called with."""

    def upgrade(*statements):
        sql, url = snapshot_of(f"0001-{request.param}.json.gz")["sql"], None
        if request.param == "postgres":
            url = stack.enter_context(postgres_database())
            for script in (sql, ";".join(statements)):
                with psycopg.connect(url) as connection:
                    connection.execute(script)
        else:
            with closing(sqlite3.connect(tmp_path / "jevboard.sqlite3")) as connection:
                connection.executescript(sql + ";".join(statements))
        configure(Settings(data_dir=tmp_path, database_url=url))
        stack.callback(engine().dispose)
        prepare_storage()
        return stack.enter_context(transaction())

    with ExitStack() as stack:
        yield upgrade


def statuses(session):
    return list(session.scalars(select(Tick.status).order_by(Tick.id)))


def test_a_tick_that_was_under_way_is_judged(upgraded):
    session = upgraded("DELETE FROM alerts", "DELETE FROM checks", "UPDATE monitors SET run_id = 4, judged_rows = 0")
    assert (statuses(session), ticks.to_judge(session)) == (["asking"], [1])
    ticks.judge(session, session.get(Monitor, 1))
    assert statuses(session) == ["judged"]


def test_a_claimed_tick_starts_and_rows_whose_run_is_gone_stay_judged(upgraded):
    session = upgraded(
        "UPDATE checks SET run_id = NULL",
        "UPDATE revisions SET run_id = NULL",
        "UPDATE monitors SET claimed_at = created_at, rows = 'new', judged_rows = 20",
    )
    monitor = session.get(Monitor, 1)
    assert plan_of(session, monitor).span == range(20, 120)
    ticks.start_claimed(session, monitor)
    assert statuses(session) == ["judged", "judged", "asking"]
