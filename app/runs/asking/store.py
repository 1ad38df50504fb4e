"""The engine's store for a run of the service: a dataset's rows, the shared answer cache, and the run's own rows."""

import json
import logging
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.runs import Run, RunKind, RunRow
from app.core.jobs.fence import still_ours
from app.data.datasets.rows import ERASED_JSON, label_fit, read_at
from app.runs.asking import answers, models, progress
from app.runs.asking.answers import NewCall
from app.runs.asking.positions import pages_of, rows_within
from app.runs.asking.scores import Answered, Packer, StoredAnswer
from jevboard.jev.caller import Ask, Result
from jevboard.jev.client import Reply, version_in
from jevboard.jev.engine import Paid
from jevboard.jev.health import Health

log = logging.getLogger(__name__)

_DATABASE_PATIENCE = 15.0  # seconds for which paid answers are held while the database is away


class _Entry(NamedTuple):
    """A row being worked on. `version` is the model version whose cached answers it was given."""

    row: Answered
    state_json: str
    version: str | None


class RunStore:
    """The store for one turn of work. `run` is the turn's own copy, kept up to date as rows are stored."""

    def __init__(self, session: Session, run: Run, endpoint: str, likely_version: str, health: Health) -> None:
        self.version = run.version
        self._run, self._likely_version, self._health = run, likely_version, health
        self._dataset = session.get_one(DatasetVersion, run.dataset_version_id)
        fit = label_fit(self._dataset, run.questions)
        self._gold = lru_cache(10_000)(lambda labels: fit.apply(json.loads(labels)))
        self._asked = run.questions if run.unlabeled else None
        self._endpoint, self._keys = endpoint, answers.Keys(endpoint, run.questions)
        self._paid_by = [run.id, *run.reuses] if run.fresh else None
        self._source = session.get(Run, run.source_id) if run.kind == RunKind.RETRY and run.source_id else None
        self._packer = Packer(run.questions)
        self._noted: list[str | None] = []  # the version last recorded as being behind the name
        # What cannot be cached is remembered for the turn, so that a repeated state is still asked only once.
        self._failed: dict[tuple[str, str], StoredAnswer | str] = {}
        self._unstored: set[int] = set()
        self._scanned = run.cursor

    def likely_gaps(self) -> Iterator[Ask]:
        """Yield rows that probably need a call, from the first and last pages, where new rows or questions show."""
        pages = self._pages()
        for page in pages[:1] + pages[1:][-1:]:
            for entry in self._read(page, self._likely_version):
                if missing := entry.row.missing:
                    yield self._ask(entry, missing, guessed=True)

    def gaps(self) -> Iterator[list[Ask]]:
        """Yield the calls that each page of rows needs, and store the rows that need none."""
        self._unstored, self._scanned = set(), self._run.cursor
        for page in self._pages():
            asks, complete = [], []
            for entry in self._read(page, self.version):
                if missing := entry.row.missing:
                    asks.append(self._ask(entry, missing))
                else:
                    complete.append(entry.row)
            self._unstored.update(ask.row for ask in asks)
            self._scanned = page[-1] + 1
            if complete:
                self._commit(complete, [], Paid())
            yield asks

    def keep(self, results: list[Result], paid: Paid) -> None:
        rows = []
        for result in results:
            entry, guessed = result.ask.context
            if result.error is not None:
                entry.row.errors |= dict.fromkeys(result.ask.questions, result.error)
                self._failed |= {(entry.state_json, qid): result.error for qid in result.ask.questions}
            # A row that served to learn the version is read again, and gets the oldest answers like any other.
            if not guessed and (entry.version or not self.version):
                rows.append(entry.row)
        self._commit(rows, [(result.ask, result.reply) for result in results if result.reply], paid)

    def _pages(self) -> list[Sequence[int]]:
        return pages_of(self._run, start=self._run.cursor)

    def _ask(self, entry: _Entry, qids: list[str], *, guessed: bool = False) -> Ask:
        questions = {qid: question for qid, question in self._run.questions.items() if qid in qids}
        return Ask(entry.row.position, json.loads(entry.state_json), questions, (entry, guessed))

    def _read(self, page: Sequence[int], version: str | None) -> list[_Entry]:
        """Read the page's rows that are not stored yet, with every answer that exists for them."""
        with transaction() as session:
            stored = set(session.scalars(select(RunRow.position).where(rows_within(self._run.id, page))))
            if len(stored) == len(page):
                return []
            entries = [
                _Entry(
                    Answered(row.position, row.state_hash, row.chars, self._gold(row.labels_json), asked=self._asked),
                    row.state_json,
                    version,
                )
                for row in read_at(session, self._dataset, page).values()
                if row.position not in stored
            ]
            if self._source:
                self._take_over(session, self._source, page, [entry.row for entry in entries])
            if version is not None:
                self._reuse(session, entries, version)
        for row, state, _ in entries:
            if state == ERASED_JSON:  # since the run was made, or in the file that it was exported to
                row.errors |= dict.fromkeys(row.missing, "not asked: its text has been erased")
        for row, state, _ in entries if self._failed else ():
            for qid in row.missing:
                if isinstance(failure := self._failed.get((state, qid)), str):
                    row.errors[qid] = failure
                elif failure:
                    row.answers[qid] = failure
        return entries

    def _take_over(self, session: Session, source: Run, page: Sequence[int], rows: list[Answered]) -> None:
        """Give the rows of a retry the usable answers of the run that it retries."""
        query = select(RunRow.position, RunRow.answers, RunRow.errors).where(rows_within(source.rows_id, page))
        usable = {
            (position, qid): id_
            for position, ids, errors in session.execute(query)
            for qid, id_ in json.loads(ids).items()
            if not errors or qid not in json.loads(errors)
        }
        loaded = answers.load(session, usable.values())
        for row in rows:
            row.answers = {qid: loaded[id_] for qid in row.missing if (id_ := usable.get((row.position, qid)))}

    def _reuse(self, session: Session, entries: list[_Entry], version: str) -> None:
        key_of = self._keys.of
        keys = [key_of(version, state, qid) for row, state, _ in entries for qid in row.questions]
        oldest = map(answers.oldest(session, set(keys), self._paid_by).get, keys)
        for row, _, _ in entries:
            for qid in row.questions:
                if answer := next(oldest):
                    row.answers.setdefault(qid, answer)

    def _commit(self, rows: list[Answered], replies: list[tuple[Ask, Reply]], paid: Paid) -> None:
        """Store rows and replies. A turn that has lost its place only adds its calls to the cache and the cost."""
        run, unstored = self._run, self._unstored.difference(row.position for row in rows)
        state = {
            "cursor": min(unstored, default=self._scanned),
            "version": self.version,
            "health": asdict(self._health),
        }
        heard = [reply.model for _, reply in replies if reply.answers][-1:] or self._noted
        give_up = math.inf
        while True:
            try:
                with transaction() as session:
                    self._save(session, replies)
                    if not still_ours(session):
                        progress.record(session, run, self._packer, [], paid)
                        return
                    if heard != self._noted:
                        models.note_version(session, self._endpoint, run.model, heard[0])
                    for _, reply in replies:
                        models.note_name_tried(session, self._endpoint, reply)
                    totals = progress.record(session, run, self._packer, rows, paid, **state)
                break
            except OperationalError:
                give_up = min(give_up, time.monotonic() + _DATABASE_PATIENCE)
                if time.monotonic() > give_up:
                    raise
                log.warning("The database cannot be reached; run %s is holding its answers.", run.id)
                time.sleep(0.5)
        self._unstored, self._noted = unstored, heard
        for name, value in totals.items():
            setattr(self._run, name, value)

    def _save(self, session: Session, replies: list[tuple[Ask, Reply]]) -> None:
        """Put the replies in the cache, and their answers on their rows."""
        calls = [
            NewCall(version_in(reply.model, self._run.model), reply.input_tokens, reply.seconds, reply.request_id)
            for _, reply in replies
        ]
        cells: list[tuple[_Entry, str, NewCall]] = []
        new: list[tuple[int, bytes | None, Any]] = []
        for (ask, reply), call, call_id in zip(
            replies, calls, answers.save_calls(session, self._run.id, calls), strict=True
        ):
            for qid in ask.questions:
                entry, body = ask.context[0], reply.answers.get(qid)
                key = self._keys.of(reply.model or self._run.model, entry.state_json, qid)
                cells.append((entry, qid, call))
                new.append((call_id, key if self._packer.usable(qid, body) else None, body))
        ids = answers.save_answers(session, new)
        for ((row, state, _), qid, call), (call_id, reusable, body), id_ in zip(cells, new, ids, strict=True):
            row.answers[qid] = StoredAnswer(id_, body, call_id, *call)
            if not reusable:
                self._failed[state, qid] = row.answers[qid]
