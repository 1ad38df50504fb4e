"""`python -m tests.storage.snapshot` keeps a database with every kind of record, as this release stores it.

Run it once for each new migration, with JEVBOARD_TEST_POSTGRES set and pg_dump on the PATH. Never rewrite or delete
the snapshot of a released format: test_promise.py holds every later release to it. All the data is synthetic.
"""

import gzip
import json
import re
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, inspect, text

from app.core.assets import MIGRATIONS
from app.core.db.tables.base import now
from app.core.settings import Settings
from app.server.web.factory import create_app
from tests.databases import postgres_database
from tests.everything import fill
from tests.jev_server import JevServer
from tests.live import Live
from tests.receiver import LOOPBACK, Receiver
from tests.signing_in import add_user
from tests.team import eventually, plausible, tickets
from tests.whole.routes import address, routes_of

FOLDER = Path(__file__).with_name("snapshots")
MARK = "~1"
# Cached answers are keyed by the endpoint, so the test must listen where this did. Nothing else uses the address.
JEV_HOST = "127.0.0.77"
# These tell of the server or of the clock, not of what is stored.
_PASSING = re.compile(r"/(server|invitations|password-resets|schedules?|production/report\.md)\b")


def head():
    return ScriptDirectory(str(MIGRATIONS)).get_current_head()


def row_counts(environment):
    given = {name: environment.get(f"JEVBOARD_{name.upper()}") or None for name in ("data_dir", "database_url")}
    engine = create_engine(Settings(**given).database)
    with engine.connect() as connection:
        names = inspect(connection).get_table_names()
        counts = {name: connection.scalar(text(f'SELECT count(*) FROM "{name}"')) for name in names}
    engine.dispose()
    return counts


def read(response):
    """JSON where it is that, so that a later release may add fields. A published file must keep its bytes."""
    media = response.raise_for_status().headers["content-type"]
    if "ndjson" in media:
        return [json.loads(line) for line in response.content.splitlines()]
    return response.json() if "json" in media and "etag" not in response.headers else response.text


def lists_jobs(url):
    """A download is a job, so these are recorded after all the rest, and read back before it."""
    return url.endswith("/jobs")


def record(live):
    with Receiver() as receiver:
        server = live.serve()
        ids = fill(live, receiver, mark=MARK, rows=120) | {"user_id": 1, "email": add_user(live, "editor")}
        httpx.post(f"{live.url}/sign-in", data={"email": "nobody@example.com", "password": "a wrong password"})
        live.post(f"/monitors/{ids['monitor_id']}/pause", expect=200)
        time.sleep(6)  # for the worker to announce the last change of health
        log = f"/webhooks/{ids['webhook_id']}/deliveries"
        eventually(lambda: {delivery["status"] for delivery in live.get(log)["items"]} == {"delivered"})
    paths = [path for method, path, _ in routes_of(create_app()) if method == "GET" and path.startswith("/api/v1/")]
    urls = [address(path, ids) for path in paths if not _PASSING.search(path)]
    urls = [f"{url}?month={now():%Y-%m}" if url.endswith("/production/report") else url for url in urls]
    replies = {url: read(live.http.get(url)) for url in sorted(urls, key=lists_jobs)}
    server.terminate()
    server.wait()
    reached = {"jev": live.jev.url, "authorization": live.http.headers["authorization"]}
    return {"ids": ids, **reached, "replies": replies, "rows": row_counts(live.environment)}


def record_killed(live):
    """A run whose server was killed while it asked."""
    server = live.serve()
    live.jev.answer, live.jev.latency = plausible(), 0.5
    run_id = live.start(tickets(300))
    eventually(lambda: live.get(f"/runs/{run_id}")["rows_done"])
    live.kill(server)
    return {"run_id": run_id, "jev": live.jev.url, "authorization": live.http.headers["authorization"]}


def dump(environment):
    if url := environment.get("JEVBOARD_DATABASE_URL"):
        command = ["pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=500", url]
        sql = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return re.sub(r"^(--|\\(un)?restrict ).*\n", "", sql, flags=re.MULTILINE)
    with closing(sqlite3.connect(Path(environment["JEVBOARD_DATA_DIR"], "jevboard.sqlite3"))) as connection:
        return "\n".join(connection.iterdump())


def make(target, record, database_url=""):
    with tempfile.TemporaryDirectory() as folder, JevServer(JEV_HOST) as jev:
        environment = {"JEVBOARD_DATA_DIR": folder, "JEVBOARD_DATABASE_URL": database_url}
        environment |= {"JEVBOARD_WEBHOOK_ALLOW": LOOPBACK, "JEVBOARD_BASE_URL": "http://jevboard.test"}
        calling = {"TYPESAFE_AI_BASE_URL": jev.url, "JEV_API_KEY": "key-for-tests", "JEVBOARD_RATE_LIMIT": "2000"}
        with closing(Live(environment | calling, Path(folder), jev)) as live:
            snapshot = record(live) | {"sql": dump(environment)}
    with target.open("xb") as file:
        file.write(gzip.compress(json.dumps(snapshot).encode(), mtime=0))


if __name__ == "__main__":
    for folder, recorder in ((FOLDER, record), (FOLDER / "killed", record_killed)):
        folder.mkdir(exist_ok=True)
        make(folder / f"{head()}-sqlite.json.gz", recorder)
        with postgres_database() as url:
            make(folder / f"{head()}-postgres.json.gz", recorder, url)
