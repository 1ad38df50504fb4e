"""Postgres as hosts really offer it: behind a pooler, with a narrow role, and with a neighbour that freezes."""

import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from sqlalchemy import make_url, text

from app.core.db import postgres
from app.core.db.engine import engine
from app.server.startup import prepare_storage
from jevboard.errors import InputError
from tests.databases import on_postgres, postgres_database, postgres_only
from tests.live import free_port
from tests.shared import missing
from tests.team import eventually, plausible, tickets

pytestmark = postgres_only


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def pgbouncer(direct, mode, round_robin=0):
    """Gives the same database's address through the pooler."""
    if not shutil.which("pgbouncer"):
        missing("pgbouncer is not on the PATH")
    url, port = make_url(direct), free_port()
    target = f"host={url.host} port={url.port or 5432} user={url.username}"
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        (config := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = {target} {f'password={url.password}' if url.password else ''}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = {mode}\nserver_round_robin = {round_robin}\ndefault_pool_size = 80\n"
        )
        unprivileged = ["--user", "nobody"] * (os.geteuid() == 0)
        with subprocess.Popen(["pgbouncer", "--quiet", *unprivileged, config]) as process:
            try:
                eventually(lambda: listening(port))
                yield url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
            finally:
                process.kill()


@pytest.mark.parametrize("round_robin", [0, 1])
def test_a_pooler_in_transaction_mode_is_refused_before_any_lock_is_taken(site, database, round_robin):
    with pgbouncer(database["JEVBOARD_DATABASE_URL"], "transaction", round_robin) as pooled:
        with psycopg.connect(pooled) as one, psycopg.connect(pooled) as other:
            assert one.execute("SELECT 1").fetchone() == other.execute("SELECT 1").fetchone()
        site.set(database_url=pooled)
        with pytest.raises(InputError, match=r"transaction mode.*direct address"):
            prepare_storage()
        with psycopg.connect(pooled) as look:
            ours = "locktype = 'advisory' AND datname = current_database()"
            assert not look.execute(
                f"SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database WHERE {ours}"
            ).rowcount


def test_a_pooler_in_session_mode_works(live):
    with pgbouncer(live.environment["JEVBOARD_DATABASE_URL"], "session") as pooled:
        live.environment["JEVBOARD_DATABASE_URL"] = pooled
        live.serve("--no-worker")
        live.start_worker()
        assert live.run(tickets(130))["calls"] == len(live.jev.calls) == 130
        assert f"links in this worker's webhook messages start with {live.url}." in live.log.read_text()


def test_a_role_that_may_not_create_is_told_the_sql_that_lets_it(site):
    role = f"jevboard_test_{uuid4().hex}"
    on_postgres(f"CREATE ROLE {role} LOGIN PASSWORD 'narrow'")
    try:
        with postgres_database() as url, psycopg.connect(url, autocommit=True) as admin:
            site.set(database_url=make_url(url).set(username=role, password="narrow").render_as_string(False))
            with pytest.raises(InputError, match=f"role {role} may not create") as refused:
                prepare_storage()
            admin.execute(refused.value.detail.partition("run: ")[2])
            prepare_storage()
            assert admin.execute("SELECT count(*) FROM dbos.workflow_status, projects").fetchone() == (0,)
    finally:
        on_postgres(f"DROP ROLE {role}")


@pytest.mark.parametrize("stops_in", ["a transaction", "a COPY"])
def test_only_a_silent_connection_of_ours_that_holds_another_up_is_ended(site, database, monkeypatch, stops_in):
    monkeypatch.setattr(postgres, "FROZEN_SECONDS", 0.2)
    site.project("desk")
    site.project("other")

    def rename(slug):
        return site.call("PATCH", f"/projects/{slug}", 200, json={"name": "New"})

    with (
        ThreadPoolExecutor() as pool,
        psycopg.connect(database["JEVBOARD_DATABASE_URL"]) as foreign,
        engine().connect() as reading,
        engine().connect() as frozen,
    ):
        reading.execute(text("SELECT * FROM projects"))
        foreign.execute("UPDATE projects SET name = 'Held' WHERE slug = 'other'")
        frozen.execute(text("UPDATE projects SET name = 'Held' WHERE slug = 'desk'"))
        if stops_in == "a COPY":
            frozen.connection.pgconn.exec_(b"COPY heartbeat FROM STDIN")
        by_ours, by_foreign = pool.submit(rename, "desk"), pool.submit(rename, "other")

        eventually(lambda: postgres.end_frozen_transactions() or by_ours.done())

        assert (by_ours.result()["name"], by_foreign.done()) == ("New", False)
        reading.execute(text("SELECT 1"))
        foreign.commit()
        frozen.invalidate()


@pytest.mark.slow
def test_a_role_with_few_connections_serves_many_requests_at_once(live):
    """Twelve is what a server with max_connections = 15 leaves to a role that is no superuser."""
    url, role = make_url(live.environment["JEVBOARD_DATABASE_URL"]), f"few_{uuid4().hex}"
    on_postgres(f"CREATE ROLE {role} LOGIN PASSWORD 'few' CONNECTION LIMIT 12 IN ROLE {url.username}")
    try:
        limited = url.set(username=role, password="few")
        live.environment["JEVBOARD_DATABASE_URL"] = limited.render_as_string(hide_password=False)
        live.serve()
        live.jev.answer = plausible()
        run = live.run(tickets(200))
        dataset = f"/api/v1/datasets/{run['dataset_id']}"
        paths = [f"/runs/{run['id']}", dataset + "/rows?show=unlabeled", dataset + "/rows.csv", "/api/v1/projects"]
        asking = live.start(tickets(300, 200))
        with ThreadPoolExecutor(60) as clients:
            assert set(clients.map(lambda path: live.http.get(path).status_code, paths * 30)) == {200}
        live.finish(asking)
        assert "too many" not in live.log.read_text()
    finally:
        live.close()
        on_postgres(f"DROP ROLE {role}")
