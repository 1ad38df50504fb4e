import os
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from app.core.db.engine import engine
from app.core.settings import settings
from app.server.operations import backups
from jevboard.errors import InputError
from tests.databases import postgres_database, postgres_only, sqlite_only
from tests.shared import missing
from tests.stalling import stall_jobs
from tests.team import eventually, tickets

THRESHOLDS = "/api/v1/projects/desk/thresholds.json"


def publish_and_start_a_slow_run(live):
    live.publish(live.run(tickets(300)))
    live.jev.latency = 1.0
    run_id = live.start(tickets(400, start=300))
    eventually(lambda: live.get(f"/runs/{run_id}")["rows_done"] > 0)
    return live.http.get(THRESHOLDS).content, run_id


def serves_and_finishes(live, published, run_id):
    live.jev.latency, asked = 0.0, len(live.jev.calls)
    live.serve()
    assert live.http.get(THRESHOLDS).content == published
    assert b'"questions"' in published
    assert live.finish(run_id)["rows_done"] == 400
    assert 0 < len(live.jev.calls) - asked < 400


@sqlite_only
def test_a_backup_taken_during_a_run_serves_the_same_bytes_and_finishes_the_run(live, tmp_path):
    live.environment["JEVBOARD_CONCURRENCY"] = "4"
    server = live.serve()
    published, run_id = publish_and_start_a_slow_run(live)
    live.command("backup", "nightly.db", check=True)
    assert "Stop it, then restore" in live.command("restore", "nightly.db").stderr
    live.kill(server)
    live.environment["JEVBOARD_DATA_DIR"] = str(tmp_path / "another machine")
    live.command("restore", "nightly.db", check=True)
    serves_and_finishes(live, published, run_id)


@postgres_only
def test_a_pg_dump_taken_during_a_run_serves_the_same_bytes_and_finishes_the_run(live, tmp_path):
    if not shutil.which("pg_dump"):
        missing("pg_dump is not on the PATH")

    def documented(command):
        subprocess.run(command, shell=True, check=True, cwd=tmp_path, env=os.environ | live.environment)

    # The dump holds the old worker's turn, which has to time out; a short call timeout makes that sooner.
    live.environment |= {"JEVBOARD_CONCURRENCY": "4", "JEVBOARD_TIMEOUT": "5"}
    stall_jobs(live)  # which also has a silent worker taken for dead sooner
    server = live.serve()
    published, run_id = publish_and_start_a_slow_run(live)
    assert "pg_dump" in live.command("backup", "nightly.db").stderr
    documented('pg_dump --format=custom --file=jevboard.dump "$JEVBOARD_DATABASE_URL"')
    live.kill(server)
    with postgres_database() as live.environment["JEVBOARD_DATABASE_URL"]:
        documented('pg_restore --no-owner --single-transaction --dbname="$JEVBOARD_DATABASE_URL" jevboard.dump')
        serves_and_finishes(live, published, run_id)
        live.close()


def slugs(site):
    return [project["slug"] for project in site.get("/projects")["items"]]


@sqlite_only
def test_a_restore_can_be_undone_even_after_a_crash(site, tmp_path):
    site.project("old")
    backups.back_up(tmp_path / "backup")
    assert stat.S_IMODE((tmp_path / "backup").stat().st_mode) == 0o600
    site.project("young")
    # What a killed server leaves: changes that are in the write-ahead log alone.
    crashed = shutil.copytree(settings().data_dir, tmp_path / "crashed")
    assert (crashed / "jevboard.sqlite3-wal").stat().st_size
    engine().dispose()
    site.set(data_dir=crashed)
    replaced = backups.restore(tmp_path / "backup")
    assert slugs(site) == ["old"]
    engine().dispose()
    backups.restore(replaced)
    assert slugs(site) == ["old", "young"]


@sqlite_only
def test_a_file_that_is_not_a_whole_backup_of_this_release_changes_nothing(site, tmp_path):
    backups.back_up(good := tmp_path / "good")
    site.project("desk")
    whole = good.read_bytes()
    middle = len(whole) // 8192 * 4096
    damaged = {"empty": b"", "text": b"hello" * 99, "cut": whole[:middle], "hole": whole[:-4096] + bytes(4096)}
    for name, content in damaged.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match="not a whole Jevboard backup"):
            backups.restore(tmp_path / name)
    with closing(sqlite3.connect(good)) as backup, backup:
        backup.execute("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(InputError, match="newer release"):
        backups.restore(good)
    assert slugs(site) == ["desk"]


@sqlite_only
def test_a_backup_replaces_an_earlier_backup_and_nothing_else(site, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    for target in (notes, tmp_path, tmp_path / "no" / "folder", settings().sqlite_file):
        with pytest.raises(InputError, match="Name"):
            backups.back_up(target)
    assert notes.read_text() == "mine"
    backups.back_up(backup := tmp_path / "backup")
    site.project("added-later")
    backups.back_up(backup)
    assert b"added-later" in backup.read_bytes()
    site.set(data_dir=tmp_path / "mistyped")
    with pytest.raises(InputError, match="There is no database"):
        backups.back_up(backup)
