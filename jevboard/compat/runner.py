"""A run with no database: ask what no kept answer covers, then write one record for each row and question."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jevboard.compat.answers import Answer, Answers, Key, order_hash
from jevboard.compat.providers import Provider, caller_for
from jevboard.evals.questions import Questions, json_chars
from jevboard.evals.scoring import Scorer, Unusable
from jevboard.formats.cache import Record, cache_record
from jevboard.formats.cache_records import call_of, count_in, name_in, seconds_of
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.problems import counted
from jevboard.formats.rows import LabeledRow
from jevboard.jev.caller import Ask, Result
from jevboard.jev.client import is_pinned


class _Cell(NamedTuple):
    """What one answer is to. A state that is text has no order of keys."""

    key: Key
    state_order: str | None
    question_order: str


@dataclass
class Tally:
    """`calls` and `input_tokens` are what this run paid. `reused` counts the records that earlier runs paid for.

    `unversioned` counts those among them that may be from another version: jev-eval's, for one.
    """

    rows: int = 0
    records: int = 0
    reused: int = 0
    unanswered: int = 0
    rows_rejected: int = 0
    calls: int = 0
    input_tokens: int = 0
    unversioned: int = 0
    first_error: str | None = None
    answered_by: list[str] = field(default_factory=list)


class Runner:
    """`rows` gives the same rows each time that it is called, with labels in the questions' own spelling."""

    def __init__(
        self,
        rows: Callable[[], Iterable[LabeledRow]],
        questions: Questions,
        provider: Provider,
        model: str,
        answers: Answers,
    ) -> None:
        self.tally = Tally()
        self._rows, self._questions, self._model, self._answers = rows, questions, model, answers
        self._caller = caller_for(provider)
        self._hashes = {qid: (pairing_hash(question), order_hash(question)) for qid, question in questions.items()}
        self._scorers = {qid: Scorer(question) for qid, question in questions.items()}
        self._new: dict[_Cell, Answer] = {}
        seen = {(answer.model, answer.version) for kept in answers.by_key.values() for answer in kept}
        versions = {version for _, version in seen if version}
        self._earlier = {version for name, version in seen if version and name == model}
        self._version = model if model in versions and is_pinned(model, model) else None
        self._version_known = self._version is not None or not versions

    def ask(
        self,
        go_on: Callable[[], bool] = lambda: True,
        planned: Callable[[int], None] = lambda calls: None,
        progress: Callable[[int], None] = lambda calls: None,
    ) -> bool:
        """Make the calls that are needed, while `go_on` allows. Returns whether all were made."""

        def store(results: list[Result]) -> None:
            self._store(results)
            progress(len(results))

        self._caller.health.proven = any(self._has_kept(row) for row in self._rows()) if self._answers.by_key else False
        for probe in self._probes():
            if not self._caller.run(iter([probe]), self._store, lambda _: go_on()):
                return False
        planned(sum(1 for _ in self._asks()))
        return self._caller.run(self._asks(), store, lambda _: go_on())

    def records(self) -> Iterator[Record]:
        """The run's records in row order, once every call has been made."""
        tally = self.tally
        for position, row in enumerate(self._rows()):
            tally.rows += 1
            rejected = False
            for qid, cell in self._cells(row).items():
                answer = self._answer(cell)
                assert answer is not None, "the rows changed during the run"
                answer.used = True
                kept = self._answers.record(answer)
                reused = self._new.get(cell) is not answer
                tally.records += 1
                tally.reused += reused
                tally.unanswered += not answer.usable
                tally.unversioned += reused and not answer.version and bool(self._version or not answer.question_order)
                if answer.usable and answer.version and answer.version not in tally.answered_by:
                    tally.answered_by.append(answer.version)
                rejected |= not answer.usable and bool(kept.get("error"))
                if not answer.usable:
                    tally.first_error = (
                        tally.first_error or f"row {position + 1}: {kept.get('error') or kept.get('unusable')}"
                    )
                yield self._record(position, row, qid, cell, **_paid_part(kept, answer))
            tally.rows_rejected += rejected

    @property
    def warnings(self) -> list[str]:
        """Complete once `records` has been read through."""
        tally, found = self.tally, list(self._answers.warnings)
        if tally.unversioned:
            found.append(
                f"Reused {counted(tally.unversioned, 'answer')} from lines that name no answering version, as "
                f"jev-eval's do. If {self._model} has changed since, they are out of date: "
                "use a new cache file to ask again."
            )
        if len(tally.answered_by) > 1:
            found.append(
                f"The model changed during the run: {' and '.join(tally.answered_by)} answered. "
                "Run again to have every row answered by the current version."
            )
        elif self._version and self._earlier and self._version not in self._earlier:
            found.append(
                f"{self._model} now answers as {self._version}, so the answers of "
                f"{', '.join(sorted(self._earlier))} were not reused."
            )
        return found

    def _probes(self) -> Iterator[Ask]:
        """An alias may have moved, so one real reply comes before any reuse. A call that is needed anyway is best."""
        if self._version_known or not self._caller.health.proven:
            return
        for position, row in enumerate(self._rows()):
            if cells := {qid: cell for qid, cell in self._cells(row).items() if not self._any_answer(cell)}:
                yield self._ask(position, row, cells)
            if self._version_known:
                return
        for position, row in enumerate(self._rows()):
            cells = self._cells(row)
            if any(answer.version for cell in cells.values() if cell not in self._new for answer in self._kept(cell)):
                yield self._ask(position, row, cells)
            if self._version_known:
                return

    def _asks(self) -> Iterator[Ask]:
        sent: set[_Cell] = set()
        for position, row in enumerate(self._rows()):
            cells = self._cells(row)
            if missing := {qid: cell for qid, cell in cells.items() if cell not in sent and not self._answer(cell)}:
                sent.update(missing.values())
                yield self._ask(position, row, missing)

    def _ask(self, position: int, row: LabeledRow, cells: dict[str, _Cell]) -> Ask:
        return Ask(position, row.state, {qid: self._questions[qid] for qid in cells}, (row, cells))

    def _store(self, results: list[Result]) -> None:
        records, asked = [], []
        for result in results:
            (row, cells), reply = result.ask.context, result.reply
            if reply:
                self.tally.calls += 1
                self.tally.input_tokens += reply.input_tokens or 0
                if self.tally.calls == 1 and self._version is None:
                    self._version, self._version_known = reply.version, True
            call = pairing_hash([self._model, reply and reply.version, list(cells.values())])
            for qid, cell in cells.items():
                records.append(self._record(result.ask.row, row, qid, cell, call=call, **self._replied(result, qid)))
                asked.append(cell)
        for cell, answer in zip(asked, self._answers.add(records), strict=True):
            self._new[cell] = answer

    def _replied(self, result: Result, qid: str) -> dict[str, Any]:
        reply, unusable = result.reply, None
        if reply is None:
            return {"answer": None, "input_tokens": None, "error": result.error}
        try:
            self._scorers[qid].read(reply.answers.get(qid))
        except Unusable as reason:
            unusable = str(reason)
        return {
            "answer": reply.answers.get(qid),
            "input_tokens": reply.input_tokens,
            "unusable": unusable,
            "answered_by": reply.version,
            "seconds": reply.seconds,
            "request_id": reply.request_id,
        }

    def _record(self, position: int, row: LabeledRow, qid: str, cell: _Cell, **paid: Any) -> Record:
        record = cache_record(
            model=self._model,
            row=position,
            state_hash=cell.key[0],
            qid=qid,
            question=self._questions[qid],
            gold=row.labels[qid],
            meta=row.meta,
            state_chars=json_chars(row.state),
            **paid,
        )
        return record | {"state_order": cell.state_order} if cell.state_order and record.get("as_sent") else record

    def _cells(self, row: LabeledRow) -> dict[str, _Cell]:
        state, order = pairing_hash(row.state), None if isinstance(row.state, str) else order_hash(row.state)
        return {
            qid: _Cell((state, question), order, question_order)
            for qid, (question, question_order) in self._hashes.items()
            if qid in row.labels
        }

    def _kept(self, cell: _Cell) -> list[Answer]:
        """The usable answers to this state and question, from any version of the model."""
        return [
            answer
            for answer in self._answers.by_key.get(cell.key, ())
            if answer.usable
            and (answer.version or answer.model == self._model)
            and answer.state_order in (None, cell.state_order)
            and answer.question_order in (None, cell.question_order)
        ]

    def _has_kept(self, row: LabeledRow) -> bool:
        return any(self._kept(cell) for cell in self._cells(row).values())

    def _any_answer(self, cell: _Cell) -> bool:
        return cell in self._new or bool(self._kept(cell))

    def _answer(self, cell: _Cell) -> Answer | None:
        """The oldest answer of the current version; else this run's; else one that names no version."""
        kept = self._kept(cell)
        current = next((answer for answer in kept if answer.version and answer.version == self._version), None)
        return current or self._new.get(cell) or next((answer for answer in kept if not answer.version), None)


def _paid_part(kept: Record, answer: Answer) -> dict[str, Any]:
    """What a call gave, from the line that first recorded it."""
    failure = {} if answer.usable else {key: kept.get(key) for key in ("error", "unusable")}
    return failure | {
        "answer": kept.get("answer") if answer.usable else kept.get("raw_answer"),
        "call": call_of({"row": 0} | kept),
        "input_tokens": count_in(kept, "input_tokens"),
        "answered_by": answer.version,
        "seconds": seconds_of(kept),
        "request_id": name_in(kept, "request_id"),
        "as_sent": answer.question_order is not None,
    }
