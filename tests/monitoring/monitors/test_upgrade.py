"""Monitors as the first release stored them, with their ticks in their own columns."""

import sqlite3
from contextlib import ExitStack, closing

import psycopg
import pytest
from sqlalchemy import select

from app.core.db.engine import engine, transaction
from app.core.db.tables.monitors import Monitor, Tick
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.db.tables.webhooks import Event
from app.core.settings import Settings, configure
from app.monitoring.alerts.health import health_of
from app.monitoring.monitors import ticks
from app.monitoring.monitors.planning import plan_of
from app.server.startup import prepare_storage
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


def test_a_failure_stands_against_a_pass_by_hand_and_what_was_stuck_is_ended(upgraded):
    shared = "project_id, created_at, revision, channels, rows, answered_by, rule, reasons, warnings, gates"
    alert = "project_id, created_at, kind, revision, check_id, failures"
    session = upgraded(
        f"INSERT INTO checks ({shared}, status, author) SELECT {shared}, 'ok', 'someone' FROM checks",
        "UPDATE checks SET created_at = (SELECT MAX(created_at) FROM runs) WHERE id = 2",
        f"""INSERT INTO checks ({shared}, status, author, monitor_id, error, run_id) SELECT {shared}, 'failed', author,
            1, 'Capped.', (SELECT id FROM runs WHERE status = 'paused') FROM checks WHERE id = 1""",
        f"INSERT INTO alerts ({alert}, channel) SELECT {alert}, 'removed' FROM alerts",
        "UPDATE deliveries SET status = 'pending'",
    )
    (health,) = health_of(session, [session.get(Project, 1)])
    assert (health.status, health.deciding.check.id) == ("failing", 1)
    assert [alert.channel for alert in health.alerts] == ["production"]
    assert statuses(session) == ["judged", "capped"]
    assert "paused" not in session.scalars(select(Run.status)).all()
    assert session.get(Event, 4).about == ["channel production"]
