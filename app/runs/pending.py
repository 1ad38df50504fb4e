"""A run's rows that are not stored yet, with every answer that exists for them already."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.datasets.rows import PAGE_ROWS, label_fit, read_range
from app.db.engine import transaction
from app.db.tables.datasets import DatasetVersion
from app.db.tables.runs import Run, RunRow
from app.runs import answers
from app.runs.scores import Answered

NOT_ASKED = "not asked: it had no label when the run was made"


class Pending(NamedTuple):
    row: Answered
    state_json: str


class PendingRows:
    def __init__(self, session: Session, run: Run, keys: answers.Keys) -> None:
        self._run, self._keys = run, keys
        self._dataset = session.get_one(DatasetVersion, run.dataset_version_id)
        self._fit = label_fit(self._dataset, run.questions)

    def pages(self, start: int) -> Iterator[range]:
        stop = self._run.first_row + self._run.rows
        return (range(first, min(first + PAGE_ROWS, stop)) for first in range(start, stop, PAGE_ROWS))

    def read(self, page: range, version: str | None) -> list[Pending]:
        """Cached answers of `version` are filled in, after any that the run takes over from its source."""
        with transaction() as session:
            within = RunRow.position.between(page[0], page[-1])
            stored = set(session.scalars(select(RunRow.position).where(RunRow.run_id == self._run.id, within)))
            if len(stored) == len(page):
                return []
            pending = [
                Pending(Answered(row.position, row.state_hash, row.chars, self._fit.apply(row.labels)), row.state_json)
                for row in read_range(session, self._dataset, page.start, page.stop)
                if row.position not in stored
            ]
            if self._run.kind in ("rescore", "retry"):
                self._take_over(session, page, [entry.row for entry in pending])
            if version is not None:
                self._reuse(session, pending, version)
        if self._run.kind == "rescore":
            for entry in pending:
                entry.row.errors |= dict.fromkeys(entry.row.missing, NOT_ASKED)
        return pending

    def _take_over(self, session: Session, page: range, rows: list[Answered]) -> None:
        """A rescore keeps the source's failures too; a retry leaves them to be asked."""
        query = select(RunRow.position, RunRow.answers, RunRow.errors).where(
            RunRow.run_id == self._run.source_id, RunRow.position.between(page[0], page[-1])
        )
        earlier = {at: (json.loads(ids), json.loads(errors or "{}")) for at, ids, errors in session.execute(query)}
        loaded = answers.load(session, [id_ for ids, _ in earlier.values() for id_ in ids.values()])
        for row in rows:
            ids, errors = earlier.get(row.position, ({}, {}))
            for qid in row.gold:
                if qid in errors and self._run.kind == "retry":
                    continue
                if qid in ids:
                    row.answers[qid] = loaded[ids[qid]]
                elif qid in errors:
                    row.errors[qid] = errors[qid]

    def _reuse(self, session: Session, pending: list[Pending], version: str) -> None:
        wanted = [(row, qid, self._keys.of(version, state, qid)) for row, state in pending for qid in row.missing]
        ids = answers.oldest(session, {key for _, _, key in wanted}, self._run.id if self._run.fresh else None)
        loaded = answers.load(session, ids.values())
        for row, qid, key in wanted:
            if key in ids:
                row.answers[qid] = loaded[ids[key]]
