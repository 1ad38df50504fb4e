"""A real, empty database for each test: SQLite, and Postgres where JEVBOARD_TEST_POSTGRES names a server."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from uuid import uuid4

import psycopg
import pytest
from sqlalchemy import event, make_url
from sqlalchemy.sql.util import find_tables

from app.core.db.engine import engine
from app.core.db.tables.accounts import Token
from tests.shared import missing

POSTGRES = os.environ.get("JEVBOARD_TEST_POSTGRES")


def on_postgres(statement):
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(statement)


@contextmanager
def postgres_database(template=None):
    if not POSTGRES:
        missing("JEVBOARD_TEST_POSTGRES does not name a Postgres server")
    name = f"jevboard_test_{uuid4().hex}"
    on_postgres(f"CREATE DATABASE {name}" + (f" TEMPLATE {make_url(template).database}" if template else ""))
    try:
        yield make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)
    finally:
        on_postgres(f"DROP DATABASE {name} WITH (FORCE)")


def reads_of(model):
    """A list that from now on gets the parameters of each query that reads the model's table."""
    reads = []

    def note(connection, cursor, sql, parameters, context, many):
        if _reads(context.invoked_statement, model):
            reads.append(context.compiled_parameters[0])

    event.listen(engine(), "before_cursor_execute", note)
    return reads


def statements_from_now():
    """A list that from now on gets each statement, but for reads of the tokens, which recur as time passes."""
    statements = []

    def note(connection, cursor, sql, parameters, context, many):
        if not _reads(context.invoked_statement, Token):
            statements.append(sql)

    event.listen(engine(), "before_cursor_execute", note)
    return statements


def _reads(query, model):
    return query is not None and query.is_select and model.__table__ in find_tables(query, check_columns=True)


def prepare(environment):
    code = "from app.server.startup import prepare_storage; prepare_storage()"
    subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("migrated")
    prepare({"JEVBOARD_DATA_DIR": str(folder)})
    with closing(sqlite3.connect(folder / "jevboard.sqlite3")) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # so that the one file holds everything
    return folder / "jevboard.sqlite3"


@pytest.fixture(scope="session")
def migrated_postgres(tmp_path_factory):
    with postgres_database() as url:
        prepare({"JEVBOARD_DATA_DIR": str(tmp_path_factory.mktemp("migrated")), "JEVBOARD_DATABASE_URL": url})
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """The settings, as environment variables, that lead to a migrated database."""
    folder = tmp_path / "data"
    folder.mkdir(mode=0o700)
    environment = {"JEVBOARD_DATA_DIR": str(folder)}
    if request.param == "postgres":
        with postgres_database(request.getfixturevalue("migrated_postgres")) as url:
            yield environment | {"JEVBOARD_DATABASE_URL": url}
        return
    shutil.copy(request.getfixturevalue("migrated_sqlite"), folder)
    yield environment


# A test runs on both databases unless it has one of these marks. The first two are for what only that database does.
sqlite_only = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
postgres_only = pytest.mark.parametrize("database", ["postgres"], indirect=True)
# For a test whose subject is no database, such as a page's wording, a form's parsing, a permission or a script in the
# browser. What it stores and queries on the way must be the subject of another test, which runs on both.
one_database = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
