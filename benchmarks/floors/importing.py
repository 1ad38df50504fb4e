"""The least that an import needs: parse each line, hash its state, and insert the row. Nothing is checked."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psycopg

TABLE = """CREATE TABLE floor_rows (
    number INTEGER PRIMARY KEY, state_hash TEXT, chars INTEGER, labels TEXT, meta TEXT, state TEXT)"""


def import_rows(file: Path, database: Path | str) -> int:
    """`file` is JSONL. `database` is a SQLite file or a Postgres URL, and has no `floor_rows` yet. Gives the rows."""
    with closing(sqlite3.connect(database) if isinstance(database, Path) else psycopg.connect(database)) as connection:
        connection.execute(TABLE)
        if isinstance(connection, sqlite3.Connection):
            connection.executemany("INSERT INTO floor_rows VALUES (?, ?, ?, ?, ?, ?)", _rows(file))
        else:
            with connection.cursor().copy("COPY floor_rows FROM STDIN") as copy:
                for row in _rows(file):
                    copy.write_row(row)
        connection.commit()
        return connection.execute("SELECT max(number) + 1 FROM floor_rows").fetchone()[0]


def _rows(file: Path) -> Iterator[tuple[int, str, int, str, str, str]]:
    with file.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines):
            row = json.loads(line)
            state = json.dumps(row["state"])
            digest = hashlib.sha256(state.encode()).hexdigest()[:16]
            yield number, digest, len(row["state"]), json.dumps(row["labels"]), json.dumps(row["meta"]), state
