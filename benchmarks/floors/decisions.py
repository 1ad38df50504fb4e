"""The least that a download of decisions needs: fetch each one, and write it with the usual library.

It applies no filter, adds no audit's label, guards no cell and sends nothing over HTTP.
"""

import csv
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

_PLAIN = ["key", "at", "channel", "revision", "model", "reason", "confidence"]
_JSON = ["predicted", "state", "meta", "answers"]
_ALL = f"SELECT {', '.join(_PLAIN + _JSON)} FROM decisions ORDER BY at DESC, id DESC"


def export(database: Path | str, file: Path) -> None:
    """Write the format that the file's suffix names. `database` is a SQLite file or a Postgres URL."""
    if file.suffix == ".parquet":
        tables = (pa.table(list(zip(*page, strict=True)), names=_PLAIN + _JSON) for page in _pages(database))
        with ParquetWriter(file, (first := next(tables)).schema, compression="zstd") as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        return
    with file.open("w", encoding="utf-8", newline="") as out:
        for page in _pages(database):
            if file.suffix == ".csv":
                csv.writer(out).writerows(page)
            else:
                out.writelines(json.dumps(_record(row), default=str) + "\n" for row in page)


def _record(row: tuple[Any, ...]) -> dict[str, Any]:
    parsed = [text and json.loads(text) for text in row[len(_PLAIN) :]]
    return dict(zip(_PLAIN + _JSON, [*row[: len(_PLAIN)], *parsed], strict=True))


def _pages(database: Path | str) -> Iterator[list[tuple[Any, ...]]]:
    with closing(sqlite3.connect(database) if isinstance(database, Path) else psycopg.connect(database)) as connection:
        cursor = connection.cursor() if isinstance(connection, sqlite3.Connection) else connection.cursor("all")
        cursor.execute(_ALL)
        while page := cursor.fetchmany(10_000):
            yield page
        cursor.close()
