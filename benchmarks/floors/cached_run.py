"""The least that a fully cached run needs: hash each row's keys, fetch and parse its answers, and insert its scores.

It reads the service's own rows and answers, so both look keys up in an index of the same size. It checks no answer,
counts no tokens and makes no report.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg

_PAGE_ROWS = 1000
_RUN = """SELECT endpoint, runs.version, questions, uploads.id, uploads.rows FROM runs
    JOIN dataset_versions ON dataset_versions.id = dataset_version_id
    JOIN uploads ON uploads.dataset_id = dataset_versions.dataset_id WHERE runs.id = {}"""
_ROWS = "SELECT number, state, labels FROM dataset_rows WHERE upload_id = {} AND number BETWEEN {} AND {}"


def cached_run(database: Path | str, run_id: int) -> int:
    """Score again what a finished run of one upload scored. `database` is a SQLite file or a Postgres URL.

    Gives the rows. Its table is left behind, so call it once for a database.
    """
    connection: Any = sqlite3.connect(database) if isinstance(database, Path) else psycopg.connect(database)
    with closing(connection):
        if not isinstance(database, Path):
            connection.execute("SET random_page_cost = 1.1")
        connection.execute("CREATE TABLE floor_scores (number INTEGER PRIMARY KEY, scores TEXT)")
        endpoint, version, questions, upload, count = connection.execute(_RUN.format(run_id)).fetchone()
        asked = {qid: json.dumps(one, separators=(",", ":")) for qid, one in json.loads(questions).items()}
        for start in range(0, count, _PAGE_ROWS):
            rows = connection.execute(_ROWS.format(upload, start, start + _PAGE_ROWS - 1)).fetchall()
            keys = [
                hashlib.sha256(f"{endpoint}\n{version}\n{state}\n{question}".encode()).digest()[:16]
                for _, state, _ in rows
                for question in asked.values()
            ]
            found = _answers(connection, keys)
            _insert(connection, _scores(rows, list(asked), (found[key] for key in keys)))
        connection.commit()
        return int(connection.execute("SELECT count(*) FROM floor_scores").fetchone()[0])


def _answers(connection: Any, keys: list[bytes]) -> dict[bytes, str]:
    among = f"IN ({','.join('?' * len(keys))})" if isinstance(connection, sqlite3.Connection) else "= ANY(%b)"
    values = keys if isinstance(connection, sqlite3.Connection) else [keys]
    return dict(connection.execute(f"SELECT key, body FROM answers WHERE key {among}", values).fetchall())


def _scores(rows: list[tuple[int, str, str]], qids: list[str], bodies: Iterator[str]) -> list[tuple[int, str]]:
    scored = []
    for number, _, labels in rows:
        gold, cells = json.loads(labels), []
        for qid in qids:
            answer = json.loads(next(bodies))
            predicted = answer.get("choice", answer.get("score"))
            cells.append((gold[qid], predicted, answer.get("confidence", answer.get("noul"))))
        scored.append((number, json.dumps(cells)))
    return scored


def _insert(connection: Any, rows: list[tuple[int, str]]) -> None:
    if isinstance(connection, sqlite3.Connection):
        connection.executemany("INSERT INTO floor_scores VALUES (?, ?)", rows)
        return
    with connection.cursor().copy("COPY floor_scores FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
