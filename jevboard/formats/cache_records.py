"""Checking a cache's records, and working out which of them make up one row."""

import re
from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np

from jevboard.errors import InputError
from jevboard.evals.arrays import Ints
from jevboard.evals.questions import Question
from jevboard.evals.samples import RunSetup
from jevboard.evals.scoring import Scorer
from jevboard.evals.versions import distinct_versions
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.limits import MAX_COLUMNS, MAX_ROWS
from jevboard.formats.problems import Findings, listed, quoted
from jevboard.formats.recorded import id_problem, is_name, question_problem

Record = dict[str, Any]

_NEEDED = ("model", "row", "state_hash", "id", "question", "gold")
HASH = re.compile("[0-9a-f]{16}")


@dataclass(frozen=True)
class Asked:
    """One question of a cache. `number` counts them in order of appearance."""

    number: int
    question: Question
    scorer: Scorer


class _Flawed(Exception):
    pass


class RecordIndex:
    """Takes records one by one, and keeps only their row number, state and question: 18 bytes each."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.asked: dict[str, Asked] = {}
        self.rows, self.states, self.questions = array("q"), array("Q"), array("H")
        self._model: str | None = None
        self._versions: dict[str, None] = {}
        self._as_sent = True
        self._pinned: str | None = None

    def add(self, line: int, record: Any) -> tuple[Asked, int] | None:
        """Check and index a record.

        Return its question and the index of its gold, or None once its problem is noted.
        """
        try:
            asked, gold = self._check(record)
        except _Flawed as flawed:
            self.findings.add(line, str(flawed))
            return None
        self.place(int(record["row"]), state_hash_of(record), asked)
        self._as_sent &= record.get("as_sent") is True
        if record.get("answer") is not None and (version := name_in(record, "answered_by")):
            self._versions[version] = None
            if record.get("takes_version") is True:
                self._pinned = version
        return asked, gold

    def place(self, row: int, state_hash: str, asked: Asked) -> None:
        """Take a record that, but for its row and state, is like one that `add` has taken."""
        self.rows.append(row)
        self.states.append(int(state_hash, 16))
        self.questions.append(asked.number)

    def source(self) -> RunSetup:
        questions = {qid: asked.question for qid, asked in self.asked.items()}
        substituted = tuple(qid for qid, asked in self.asked.items() if asked.scorer.substituted)
        versions = distinct_versions(self._versions)
        pinned = self._pinned if len(versions) == 1 else None
        return RunSetup(self._model or "unknown", versions, questions, self._as_sent, substituted, pinned=pinned)

    def positions(self) -> Ints:
        """Return the place of each record's row, counting rows in order of appearance.

        A row is a row number with a state, and a second record for one of its questions starts another. So
        records may come in any order, and caches that were joined end to end keep all their rows.
        """
        size = len(self.rows)
        if not size:
            return np.zeros(0, np.int32)
        rows, states, questions = np.asarray(self.rows), np.asarray(self.states), np.asarray(self.questions)
        order = np.lexsort((questions, states, rows))
        new_row = _changes(rows[order]) | _changes(states[order])
        new_cell = new_row | _changes(questions[order])
        steps = np.arange(size)
        repeat = steps - np.maximum.accumulate(np.where(new_cell, steps, 0))
        keys = np.empty(size, np.int64)
        keys[order] = new_row.cumsum() * size + repeat
        _, firsts, row_of = np.unique(keys, return_index=True, return_inverse=True)
        if len(firsts) > MAX_ROWS:
            raise InputError(f"The cache has more than {MAX_ROWS:,} rows. Split it.")
        return firsts.argsort().argsort().astype(np.int32)[row_of]

    def _check(self, record: Any) -> tuple[Asked, int]:
        if not isinstance(record, dict):
            raise _Flawed("Each line of a cache is one JSON object.")
        try:
            model, row, state_hash = record["model"], record["row"], record["state_hash"]
            qid, question, gold = record["id"], record["question"], record["gold"]
        except KeyError:
            if "labels" in record and not self.rows:
                raise InputError("This is labeled data, not a cache. `jevboard run` makes a cache from it.") from None
            raise _Flawed(f"The line has no {listed(key for key in _NEEDED if key not in record)}.") from None
        if model != self._model or model is None:
            self._take_model(model)
        if type(row) not in (int, float) or not 0 <= row < 2**62 or row % 1:  # pandas may write 3 as 3.0
            raise _Flawed(f'"row" must be a whole number from 0, not {quoted(row)}.')
        if not isinstance(state_hash, str) or not state_hash:
            raise _Flawed(f'"state_hash" must be text, not {quoted(state_hash)}.')
        asked = self.asked.get(qid) if isinstance(qid, str) else None
        if asked is None:
            asked = self._take_question(qid, question)
        elif question != asked.question:
            raise _Flawed(f"{quoted(qid)} is worded differently here than above. Keep each run in its own cache.")
        try:
            return asked, asked.scorer.gold_index(gold)
        except ValueError:
            labels = listed(asked.scorer.labels)
            raise _Flawed(f"The gold {quoted(gold)} does not fit {quoted(qid)}, which takes {labels}.") from None

    def _take_model(self, model: Any) -> None:
        if not is_name(model):
            raise _Flawed(f"{quoted(model)} is not a model's name.")
        if self._model is not None:
            raise _Flawed(
                f"The model is {quoted(model)} here and {quoted(self._model)} above. Keep each run in its own cache."
            )
        self._model = model

    def _take_question(self, qid: Any, question: Any) -> Asked:
        if problem := id_problem(qid):
            raise _Flawed(f"The question id {quoted(qid)} {problem}.")
        if problem := question_problem(question):
            raise _Flawed(f"The question {quoted(qid)} {problem}.")
        if len(self.asked) >= MAX_COLUMNS:
            raise InputError(f"The cache has more than {MAX_COLUMNS:,} questions.")
        asked = self.asked[qid] = Asked(len(self.asked), question, Scorer(question))
        return asked


def _changes(values: Ints) -> Any:
    return np.concatenate([[True], values[1:] != values[:-1]])


# A record's optional keys came with later versions, or are ours. One that is absent or makes no sense is unknown.


def state_hash_of(record: Record) -> str:
    """Return a record's state hash as 16 hex digits. A made-up cache may name its states in any way."""
    written: str = record["state_hash"]
    return written if HASH.fullmatch(written) else pairing_hash(written)


def name_in(record: Record, key: str) -> str | None:
    value = record.get(key)
    return value if value is not None and is_name(value) else None


def count_in(record: Record, key: str) -> int | None:
    value = record.get(key)
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**31 else None


def seconds_of(record: Record) -> float | None:
    value = record.get("seconds")
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**31 else None


def meta_of(record: Record) -> dict[str, Any]:
    meta = record.get("meta")
    return meta if isinstance(meta, dict) else {}


def call_of(record: Record) -> str:
    """Return what identifies the call behind an answer. Before jev-eval 1.1 each row stands for one."""
    return name_in(record, "call") or f"{state_hash_of(record)}-{record['row']}"
