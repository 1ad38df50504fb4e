"""The engine's store for a run with no database: rows from a file, and a cache with a record for each answer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from jevboard.evals.questions import Questions, json_chars
from jevboard.evals.scoring import Scorer, Unusable
from jevboard.evals.versions import distinct_versions, is_another_version
from jevboard.formats.cache import cache_record
from jevboard.formats.cache_records import Record, call_of, count_in, name_in, seconds_of
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.problems import counted
from jevboard.formats.rows import LabeledRow
from jevboard.jev.caller import Ask, Calls, Result
from jevboard.jev.client import is_pinned, version_in
from jevboard.jev.engine import Engine, Paid
from jevboard.jev.shelf import Key, Shelf, Shelved, order_hash

_PAGE_ROWS = 100


class _Cell(NamedTuple):
    """One question about one state. A state that is text has no order of keys."""

    key: Key
    state_order: str | None
    question_order: str


@dataclass
class RecordCounts:
    """`reused` counts the records that earlier runs paid for.

    `unversioned` counts those among them that may be from another version: jev-eval's, for one.
    """

    rows: int = 0
    records: int = 0
    reused: int = 0
    unanswered: int = 0
    rows_rejected: int = 0
    unversioned: int = 0
    first_error: str | None = None
    answered_by: list[str] = field(default_factory=list)


class CacheStore:
    """`rows` gives the same rows each time that it is called, with labels in the questions' own spelling.

    `endpoint` is the server that will be asked, where that is known. Another's answers are not reused.
    """

    def __init__(
        self,
        rows: Callable[[], Iterable[LabeledRow]],
        questions: Questions,
        model: str,
        endpoint: str | None,
        shelf: Shelf,
    ) -> None:
        self.counts = RecordCounts()
        self._rows, self._questions, self._model, self._endpoint, self._shelf = rows, questions, model, endpoint, shelf
        self._hashes = {qid: (pairing_hash(question), order_hash(question)) for qid, question in questions.items()}
        self._scorers = {qid: Scorer(question) for qid, question in questions.items()}
        self._new: dict[_Cell, Shelved] = {}
        seen = {(one.model, one.version) for kept in shelf.by_key.values() for one in kept if self._from_here(one)}
        versions = {version for _, version in seen if version}
        self._earlier = {version for name, version in seen if version and name == model}
        self._heard = model if model in versions and is_pinned(model, model) else None  # as the server names it
        # With no version's answers to choose between, there is no need to learn it first.
        self.version = self._heard if versions else model
        self.notices = list(shelf.warnings)  # warnings that are known before any call
        if others := self._other_servers():
            self.notices.append(
                f"The cache was made against {' and '.join(others)}, not {endpoint}, so its answers are not reused. "
                "They stay in its .spare file."
            )

    def engine(self, caller: Calls) -> Engine:
        cells = (cell for row in self._rows() for cell in self._cells(row).values())
        caller.health.proven = bool(self._shelf.by_key) and any(map(self._kept, cells))
        return Engine(self, caller, self._model)

    def likely_gaps(self) -> Iterator[Ask]:
        return self._asks(lambda cell: cell not in self._new and not self._kept(cell))

    def gaps(self) -> Iterator[list[Ask]]:
        asks = self._asks(lambda cell: not self._answer(cell))
        while page := list(islice(asks, _PAGE_ROWS)):
            yield page

    def calls_needed(self) -> int:
        wanted: set[_Cell] = set()

        def first_wanted(cell: _Cell) -> bool:
            first = cell not in wanted and not self._answer(cell)
            wanted.update([cell] * first)
            return first

        return sum(1 for _ in self._asks(first_wanted))

    def keep(self, results: list[Result], paid: Paid) -> None:
        records, asked = [], []
        for result in results:
            (row, cells), reply = result.ask.context, result.reply
            if reply and result.answered:
                self._heard = version_in(reply.model, self._model)
            call = pairing_hash([self._model, reply and reply.model, list(cells.values())])
            for qid, cell in cells.items():
                given = self._replied(result, qid) | {"call": call}
                records.append(self._record(result.ask.row, row, qid, cell, self._endpoint, given))
                asked.append(cell)
        self._new.update(zip(asked, self._shelf.add(records), strict=True))

    def records(self) -> Iterator[Record]:
        """Yield the run's records in row order, once every call has been made."""
        counts = self.counts
        for position, row in enumerate(self._rows()):
            counts.rows += 1
            rejected = False
            for qid, cell in self._cells(row).items():
                answer = self._answer(cell)
                assert answer is not None, "the rows changed during the run"
                answer.used = True
                kept = self._shelf.record(answer)
                reused = self._new.get(cell) is not answer
                counts.records += 1
                counts.reused += reused
                counts.unanswered += not answer.usable
                counts.unversioned += reused and not answer.version and bool(self._heard or not answer.question_order)
                if answer.usable and answer.version and answer.version not in counts.answered_by:
                    counts.answered_by = distinct_versions([*counts.answered_by, answer.version])
                rejected |= not answer.usable and bool(kept.get("error"))
                if not answer.usable:
                    counts.first_error = (
                        counts.first_error or f"row {position + 1}: {kept.get('error') or kept.get('unusable')}"
                    )
                yield self._record(position, row, qid, cell, answer.endpoint, _paid_part(kept, answer))
            counts.rows_rejected += rejected

    def _other_servers(self) -> list[str]:
        """Name the other servers whose cached answers would have saved a call."""
        by_key = self._shelf.by_key
        if all(self._from_here(answer) for kept in by_key.values() for answer in kept):
            return []
        cells = (cell for ask in self.likely_gaps() for cell in ask.context[1].values())
        others = {one.endpoint for cell in cells for one in by_key.get(cell.key, ()) if one.usable}
        return sorted(other for other in others if other and other != self._endpoint)

    @property
    def warnings(self) -> list[str]:
        """Return the run's warnings. They are complete once `records` has been read through."""
        counts, found = self.counts, []
        if counts.unversioned:
            found.append(
                f"Reused {counted(counts.unversioned, 'answer')} from lines that name no answering version, as "
                f"jev-eval's do. If {self._model} has changed since, they are out of date: "
                "use a new cache file to ask again."
            )
        if len(counts.answered_by) > 1:
            found.append(
                f"The model changed during the run: {' and '.join(counts.answered_by)} answered. "
                "Run again to have every row answered by the current version."
            )
        elif is_another_version(self._heard, self._earlier):
            found.append(
                f"{self._model} now answers as {self._heard}, so the answers of "
                f"{', '.join(sorted(self._earlier))} were not reused."
            )
        return found

    def _asks(self, lacking: Callable[[_Cell], bool]) -> Iterator[Ask]:
        for position, row in enumerate(self._rows()):
            if cells := {qid: cell for qid, cell in self._cells(row).items() if lacking(cell)}:
                yield Ask(position, row.state, {qid: self._questions[qid] for qid in cells}, (row, cells))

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
            "answered_by": version_in(reply.model, self._model),
            "seconds": reply.seconds,
            "request_id": reply.request_id,
            "takes_version": reply.takes_version is True,
        }

    def _record(
        self, position: int, row: LabeledRow, qid: str, cell: _Cell, endpoint: str | None, paid: dict[str, Any]
    ) -> Record:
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
        own = {"state_order": record.get("as_sent") and cell.state_order, "endpoint": endpoint}
        return record | {key: value for key, value in own.items() if value}

    def _cells(self, row: LabeledRow) -> dict[str, _Cell]:
        state, order = pairing_hash(row.state), None if isinstance(row.state, str) else order_hash(row.state)
        return {
            qid: _Cell((state, question), order, question_order)
            for qid, (question, question_order) in self._hashes.items()
            if qid in row.labels
        }

    def _kept(self, cell: _Cell) -> list[Shelved]:
        """Return the usable answers to this state and question, from any version of the model."""
        return [
            answer
            for answer in self._shelf.by_key.get(cell.key, ())
            if answer.usable
            and self._from_here(answer)
            and (answer.version or answer.model == self._model)
            and answer.state_order in (None, cell.state_order)
            and answer.question_order in (None, cell.question_order)
        ]

    def _from_here(self, answer: Shelved) -> bool:
        return self._endpoint is None or answer.endpoint in (None, self._endpoint)

    def _answer(self, cell: _Cell) -> Shelved | None:
        """Choose the oldest answer of the current version, or else this run's, or else one with no version."""
        kept = self._kept(cell)
        if self.version is None and any(answer.version for answer in kept):
            return self._new.get(cell)
        current = next((answer for answer in kept if answer.version and answer.version == self.version), None)
        return current or self._new.get(cell) or next((answer for answer in kept if not answer.version), None)


def _paid_part(kept: Record, answer: Shelved) -> dict[str, Any]:
    """Return what a call gave, from the line that first recorded it."""
    failure = {} if answer.usable else {key: kept.get(key) for key in ("error", "unusable")}
    return failure | {
        "answer": kept.get("answer") if answer.usable else kept.get("raw_answer"),
        "call": call_of({"row": 0} | kept),
        "input_tokens": count_in(kept, "input_tokens"),
        "answered_by": answer.version,
        "seconds": seconds_of(kept),
        "request_id": name_in(kept, "request_id"),
        "takes_version": kept.get("takes_version") is True,
        "as_sent": answer.question_order is not None,
    }
