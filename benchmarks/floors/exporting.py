"""The least that an export needs: fetch each row and its answers, parse them, and write the line.

It reads the service's own tables, in order of position. It applies no filter, correction, note or baseline, checks no
answer and guards no cell.
"""

import csv
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg

_PAGE_ROWS = 1000
_RUN = """SELECT model, questions, uploads.id, uploads.rows FROM runs
    JOIN dataset_versions ON dataset_versions.id = dataset_version_id
    JOIN uploads ON uploads.dataset_id = dataset_versions.dataset_id WHERE runs.id = {}"""
_ROWS = """SELECT number, state_hash, chars, state, labels, meta FROM dataset_rows
    WHERE upload_id = {} AND number BETWEEN {} AND {} ORDER BY number"""
_LINKS = "SELECT answers FROM run_rows WHERE run_id = {} AND position BETWEEN {} AND {} ORDER BY position"
_ANSWERS = "SELECT answers.id, body, call_id, input_tokens FROM answers JOIN calls ON calls.id = call_id"


def export_csv(database: Path | str, run_id: int, file: Path) -> None:
    """A finished run of one upload. `database` is a SQLite file or a Postgres URL."""
    with file.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        for _, (number, _, _, state, labels, meta), answers in _rows(database, run_id):
            cells = [number + 1, json.loads(state)]
            for gold, (body, _, _) in zip(json.loads(labels).values(), answers.values(), strict=True):
                answer = json.loads(body)
                cells += gold, answer.get("choice", answer.get("score")), answer.get("confidence", answer.get("noul"))
            writer.writerow([*cells, *json.loads(meta).values()])


def export_jsonl(database: Path | str, run_id: int, file: Path) -> None:
    with file.open("w", encoding="utf-8") as out:
        for _, (number, state_hash, _, state, labels, meta), answers in _rows(database, run_id):
            gold, questions = json.loads(labels), {}
            for qid, (body, _, _) in answers.items():
                answer = json.loads(body)
                predicted = answer.get("choice", answer.get("score"))
                read = {"predicted": predicted, "confidence": answer.get("confidence", answer.get("noul"))}
                questions[qid] = read | {
                    "gold": gold[qid],
                    "probabilities": answer.get("probabilities"),
                    "answer": answer,
                }
            row = {"position": number, "state": json.loads(state), "state_hash": state_hash, "meta": json.loads(meta)}
            out.write(json.dumps(row | {"questions": questions}) + "\n")


def export_cache(database: Path | str, run_id: int, file: Path) -> None:
    with file.open("w", encoding="utf-8") as out:
        for (model, questions), (number, state_hash, chars, _, labels, meta), answers in _rows(database, run_id):
            gold = json.loads(labels)
            row = {"model": model, "row": number, "state_hash": state_hash, "meta": json.loads(meta), "chars": chars}
            for qid, (body, call, tokens) in answers.items():
                cell = {"id": qid, "question": questions[qid], "answer": json.loads(body), "gold": gold[qid]}
                out.write(json.dumps(row | cell | {"call": call, "input_tokens": tokens}) + "\n")


def _rows(database: Path | str, run_id: int) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """The run's model and questions, a row, and its answers by question."""
    connection: Any = sqlite3.connect(database) if isinstance(database, Path) else psycopg.connect(database)
    with closing(connection):
        if not isinstance(database, Path):
            connection.execute("SET random_page_cost = 1.1")
        model, questions, upload, count = connection.execute(_RUN.format(run_id)).fetchone()
        asked = model, json.loads(questions)
        for start in range(0, count, _PAGE_ROWS):
            span = start, start + _PAGE_ROWS - 1
            rows = connection.execute(_ROWS.format(upload, *span)).fetchall()
            links = [json.loads(text) for (text,) in connection.execute(_LINKS.format(run_id, *span)).fetchall()]
            found = _answers(connection, [id_ for link in links for id_ in link.values()])
            for row, link in zip(rows, links, strict=True):
                yield asked, row, {qid: found[id_] for qid, id_ in link.items()}


def _answers(connection: Any, ids: list[int]) -> dict[int, Any]:
    among = f"IN ({','.join('?' * len(ids))})" if isinstance(connection, sqlite3.Connection) else "= ANY(%b)"
    values = ids if isinstance(connection, sqlite3.Connection) else [ids]
    return {row[0]: row[1:] for row in connection.execute(f"{_ANSWERS} WHERE answers.id {among}", values).fetchall()}
