import shutil
import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from app.core.db import migrate, sqlite_files
from app.core.db.engine import engine
from app.core.settings import settings
from app.server.startup import prepare_storage
from jevboard.errors import InputError
from tests.databases import postgres_database, sqlite_only
from tests.live import Live
from tests.team import tickets


def revision():
    with engine().connect() as connection:
        return connection.scalar(text("SELECT version_num FROM alembic_version"))


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Gives this release one more migration, made of the lines that it is called with."""

    def install(*lines):
        head = ScriptDirectory.from_config(migrate.alembic_config()).get_current_head()
        folder = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
        start = f"import sqlalchemy as sa\nfrom alembic import op\nrevision, down_revision = '9999', {head!r}\n"
        (folder / "versions" / "9999_next.py").write_text(start + "\n    ".join(["def upgrade():", *lines]))
        monkeypatch.setattr(migrate, "MIGRATIONS", folder)

    return install


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    config = migrate.alembic_config()
    with engine().connect() as connection:
        config.attributes["connection"] = connection
        command.check(config)


def test_the_names_of_the_migrations_files_give_their_revisions_in_order():
    scripts = list(ScriptDirectory.from_config(migrate.alembic_config()).walk_revisions())
    assert [script.revision for script in scripts] == [Path(script.path).name[:4] for script in scripts]
    assert [migrate.is_behind(script.revision) for script in scripts] == [False] + [True] * (len(scripts) - 1)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.slow
def test_of_processes_that_start_at_once_on_an_empty_database_one_migrates(kind, tmp_path):
    with postgres_database() if kind == "postgres" else nullcontext("") as url:
        live = Live({"JEVBOARD_DATA_DIR": str(tmp_path / "data"), "JEVBOARD_DATABASE_URL": url}, tmp_path)
        starts = [live.spawn("token", "create", f"t{number}", "--role", "reader") for number in range(4)]
        assert [process.wait() for process in starts] == [0] * 4, live.log.read_text()
        assert live.log.read_text().count("Migrating the database") == 1
        assert live.command("token", "list").stdout.count("reader") == 4


def test_a_database_from_a_newer_release_is_refused_and_left_alone(site):
    with engine().begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(InputError, match="from a newer release"):
        prepare_storage()
    assert revision() == "future"


def test_a_migration_that_fails_half_way_leaves_nothing_behind(site, next_release):
    before = revision()
    next_release("op.create_table('extra', sa.Column('id', sa.Integer))", "op.drop_table('no_such_table')")
    with pytest.raises(InputError, match="no_such_table"):
        prepare_storage()
    assert revision() == before
    assert not inspect(engine()).has_table("extra")


@sqlite_only
def test_the_file_is_copied_before_a_migration_and_rebuilding_a_table_keeps_what_refers_to_it(site, next_release):
    site.questions()
    before, copies = revision(), settings().data_dir / "backups"
    prepare_storage()
    assert not copies.exists()
    next_release(
        "with op.batch_alter_table('projects', recreate='always') as table:",
        "    table.add_column(sa.Column('extra', sa.Integer))",
    )
    prepare_storage()
    assert revision() == "9999"
    assert site.get("/projects/desk/question-sets")["total"] == 1
    (copy,) = copies.iterdir()
    with closing(sqlite3.connect(copy)) as kept:
        assert kept.execute("SELECT version_num, slug FROM alembic_version, projects").fetchall() == [(before, "desk")]
    with engine().connect() as connection:
        assert connection.scalar(text("PRAGMA foreign_keys")) == 1


@sqlite_only
def test_the_file_is_copied_before_another_release_of_the_queue_migrates_it(site, monkeypatch):
    monkeypatch.setattr(migrate, "version", lambda package: "3.999")
    seen = []
    for _ in range(2):
        migrate.migrate(lambda: seen.append(len(list(settings().data_dir.glob("backups/*")))))
    assert seen == [1]


@sqlite_only
def test_the_file_is_not_migrated_under_a_running_server(site, next_release):
    next_release("pass")
    with sqlite_files.lock(settings().sqlite_file, "server"), pytest.raises(InputError, match="Stop it first"):
        prepare_storage()
    assert revision() != "9999"


@sqlite_only
def test_too_old_a_sqlite_is_refused(site, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"needs 3\.35 or later"):
        prepare_storage()


@sqlite_only
def test_a_file_from_a_newer_sqlite_takes_jobs_on_an_older_one(site, monkeypatch):
    def defaults():
        with sqlite_files.connect(settings().sqlite_file) as file:
            return str(file.execute("SELECT dflt_value FROM pragma_table_info('workflow_status')").fetchall())

    with sqlite_files.connect(settings().sqlite_file) as file, file:
        file.execute("PRAGMA writable_schema=ON")
        as_newer = "strftime('%s','now')", "unixepoch('subsec')"
        file.execute("UPDATE sqlite_master SET sql = replace(sql, ?, ?)", as_newer)
    assert "subsec" in defaults()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 40, 1))
    prepare_storage()
    assert "subsec" not in defaults()
    assert site.run(tickets(3))["rows_done"] == 3


@sqlite_only
def test_what_a_killed_copy_left_is_removed_by_the_next_start(site, next_release):
    backups = settings().sqlite_file.parent / "backups"
    (backups / ".jevboard-of-an-earlier-release").mkdir(parents=True)
    (backups / ".jevboard-of-an-earlier-release" / "copy").write_text("half")
    (backups / ".jevboard-0a1b2c3d-killed").write_text("half")
    next_release("pass")
    prepare_storage()
    assert [left.suffix for left in backups.iterdir()] == [".sqlite3"]
