"""Getting a run's rows answered, from the cache where it can and from the model where it must."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import chain, islice
from typing import Any

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.db.engine import transaction
from app.db.tables.runs import Run
from app.runs import answers, ledger, models
from app.runs.answers import NewCall
from app.runs.pending import Pending, PendingRows
from app.runs.scores import Answered, Packer, StoredAnswer
from jevboard.evals.usage import cost_of
from jevboard.jev.caller import Ask, Caller, Result
from jevboard.jev.client import Reply

log = logging.getLogger(__name__)

_DATABASE_PATIENCE = 15.0  # seconds for which paid answers are held while the database is away
_PROBE_CANDIDATES = 5


class Asking:
    """One worker's stretch of work on a run. `run` is its own copy, kept up to date as results are stored."""

    def __init__(self, session: Session, run: Run, likely_version: str) -> None:
        self.run = run
        self.capped = False
        self._likely_version = likely_version
        self._keys = answers.Keys(models.endpoint_for(run.model), run.questions)
        self._rows = PendingRows(session, run, self._keys)
        self._packer = Packer(run.questions)
        self._noted: list[str | None] = []  # the version last recorded as being behind the name
        # What cannot be cached is remembered for the stretch, so that a repeated state is still asked only once.
        self._failed: dict[tuple[str, str], StoredAnswer | str] = {}
        self._unstored: set[int] = set()
        self._scanned = run.cursor
        self._asked = 0

    def advance(self, caller: Caller, may_send: Callable[[], bool]) -> None:
        """Work until every row is stored, the cap is reached or `may_send` says stop."""
        self._caller = caller
        while may_send() and not self.capped and self.run.status != "cancelled":
            self._asked, self._unstored, self._scanned = 0, set(), self.run.cursor
            if self.run.version is None and self.run.kind != "rescore":
                # One call at a time, until a reply tells which version's answers may be reused.
                exhausted = caller.run(
                    self._probes(), self._store, lambda n: not (n or self.run.version) and may_send()
                )
                if self.run.version or not exhausted or self.capped:
                    continue
            if caller.run(self._sweep(), self._store, lambda _: may_send()) and not self._unstored:
                return

    def _probes(self) -> Iterator[Ask]:
        """Rows that need a call anyway come first, so that the one which reveals the version is not wasted."""
        pages = list(self._rows.pages(self.run.cursor))
        ends = dict.fromkeys(pages[:1] + pages[-1:])
        uncached = (
            entry for page in ends for entry in self._rows.read(page, self._likely_version) if entry.row.missing
        )
        others = (entry for page in pages for entry in self._rows.read(page, None) if entry.row.missing)
        for entry in chain(islice(uncached, _PROBE_CANDIDATES), others):
            if not self._within_cap():
                return
            # The likely version's answers served to choose the questions; they are not yet known to apply.
            missing, row = entry.row.missing, entry.row
            if self.run.kind == "ask":
                row.answers.clear()
            yield self._ask(entry, missing)

    def _sweep(self) -> Iterator[Ask | None]:
        """A state that is already being asked waits for the next sweep, which finds its answers in the cache."""
        states: set[str] = set()
        for page in self._rows.pages(self.run.cursor):
            pending = self._rows.read(page, self.run.version)
            for entry in pending:
                self._recall_failures(entry)
            self._unstored.update(entry.row.position for entry in pending)
            self._scanned = page.stop
            if complete := [entry.row for entry in pending if not entry.row.missing]:
                self._commit(complete, [])
            for entry in [entry for entry in pending if entry.row.missing]:
                if entry.state_json not in states:
                    if not self._within_cap():
                        return
                    states.add(entry.state_json)
                    yield self._ask(entry, entry.row.missing)
            yield None

    def _ask(self, entry: Pending, qids: list[str]) -> Ask:
        self._asked += 1
        questions = {qid: question for qid, question in self.run.questions.items() if qid in qids}
        return Ask(entry.row.position, json.loads(entry.state_json), questions, entry)

    def _within_cap(self) -> bool:
        """Calls that are out, and the next one, are taken to cost what the run's calls have on average."""
        run = self.run
        if run.max_cost is None:
            return True
        a_call = run.input_tokens / run.calls if run.calls else 1
        if cost_of(run.input_tokens + (self._asked + 1) * a_call, run.price) <= run.max_cost * (1 + 1e-9):
            return True
        self.capped = self._asked == 0
        return False

    def _recall_failures(self, entry: Pending) -> None:
        for qid in entry.row.missing if self._failed else ():
            if isinstance(failure := self._failed.get((entry.state_json, qid)), str):
                entry.row.errors[qid] = failure
            elif failure:
                entry.row.answers[qid] = failure

    def _store(self, results: list[Result]) -> None:
        self._asked -= len(results)
        for result in results:
            if result.error is not None:
                row, state = result.ask.context
                row.errors |= dict.fromkeys(row.missing, result.error)
                self._failed |= {(state, qid): result.error for qid in result.ask.questions}
        # A probe's row is left to the sweep, which gives it the oldest answers like any other.
        probing = self.run.version is None
        rows = [result.ask.context.row for result in results if not (probing and result.reply)]
        self._commit(rows, [(result.ask, result.reply) for result in results if result.reply])

    def _commit(self, rows: list[Answered], replies: list[tuple[Ask, Reply]]) -> None:
        unstored = self._unstored.difference(row.position for row in rows)
        state: dict[str, Any] = {"cursor": min(unstored, default=self._scanned), "health": asdict(self._caller.health)}
        versions = [reply.version for _, reply in replies[-1:]]
        if versions:
            state["version"] = versions[0] or self.run.model
        give_up = time.monotonic() + _DATABASE_PATIENCE
        while True:
            try:
                with transaction() as session:
                    paid = self._save(session, replies)
                    if versions and versions != self._noted:
                        models.note_version(session, self.run.model, versions[0])
                    totals = ledger.record(session, self.run, self._packer, rows, paid, **state)
                break
            except OperationalError:
                if time.monotonic() > give_up:
                    raise
                log.warning("The database cannot be reached; run %s is holding its answers.", self.run.id)
                time.sleep(0.5)
        self._unstored, self._noted = unstored, versions or self._noted
        for name, value in totals.items():
            setattr(self.run, name, value)

    def _save(self, session: Session, replies: list[tuple[Ask, Reply]]) -> list[NewCall]:
        """Put the replies in the cache, and their answers on their rows."""
        calls = [NewCall(reply.version, reply.input_tokens, reply.seconds, reply.request_id) for _, reply in replies]
        cells, new = [], []
        for (ask, reply), call, call_id in zip(
            replies, calls, answers.save_calls(session, self.run.id, calls), strict=True
        ):
            for qid in ask.questions:
                body = reply.answers.get(qid)
                key = self._keys.of(reply.version or self.run.model, ask.context.state_json, qid)
                cells.append((ask.context, qid, call))
                new.append((call_id, key if self._packer.usable(qid, body) else None, body))
        ids = answers.save_answers(session, new)
        for ((row, state), qid, call), (call_id, reusable, body), id_ in zip(cells, new, ids, strict=True):
            row.answers[qid] = StoredAnswer(id_, body, call_id, *call)
            if not reusable:
                self._failed[state, qid] = row.answers[qid]
        return calls
