"""One row's answers, scored and packed, so that a run's columns can be put together without parsing any again."""

import math
import struct
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jevboard.evals.outcomes import NONE
from jevboard.evals.questions import Questions
from jevboard.evals.scoring import Measure, Reading, Scorer, Unusable
from jevboard.formats.hashes import to_json

# This layout is stored. The row's fields come first, then a cell's for each question in the run's order.
# `gold` indexes `golds_of` the question. In a run of unlabeled rows, a cell may have an answer and no gold.
_ROW = {"state": "Q", "chars": "i", "rejected": "B"}
_CELL = {"gold": "h", "predicted": "h", "value": "d", "probability": "d", "call": "q", "tokens": "i", "seconds": "f"}
_NO_READING = Reading(NONE, math.nan, math.nan)
_NO_ANSWER = (*_NO_READING, NONE, NONE, math.nan)


class StoredAnswer(NamedTuple):
    """A raw answer, and the call that it came from."""

    id: int
    body: Any
    call_id: int
    version: str | None
    input_tokens: int | None
    seconds: float | None
    request_id: str | None


@dataclass(slots=True)
class Answered:
    """A row of a run. Each question that is asked ends with an answer, or with the reason that Jev gave none."""

    position: int
    state_hash: str
    chars: int | None
    gold: dict[str, Any]
    answers: dict[str, StoredAnswer] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    imported: str | None = None
    asked: Collection[str] | None = None  # by default, the questions in `gold`

    @property
    def questions(self) -> Collection[str]:
        return self.gold if self.asked is None else self.asked

    @property
    def missing(self) -> list[str]:
        return [qid for qid in self.questions if qid not in self.answers and qid not in self.errors]


def record_type(questions: Questions) -> np.dtype[np.void]:
    cell = np.dtype([(name, f"<{code}") for name, code in _CELL.items()])
    return np.dtype([*((name, f"<{code}") for name, code in _ROW.items()), ("cells", cell, (len(questions),))])


class Packer:
    def __init__(self, questions: Questions) -> None:
        self._scorers = {qid: Scorer(question) for qid, question in questions.items()}
        self._names = {qid: to_json(qid) for qid in questions}
        self._layout = struct.Struct("<" + "".join(_ROW.values()) + "".join(_CELL.values()) * len(questions))

    def scored_by(self, measure: Measure) -> list[str]:
        """List the questions that have had an answer scored by this measure."""
        return [qid for qid, scorer in self._scorers.items() if measure in scorer.measures]

    def usable(self, qid: str, body: Any) -> bool:
        try:
            self._scorers[qid].read(body)
        except Unusable:
            return False
        return True

    def pack(self, run_id: int, row: Answered) -> dict[str, Any]:
        """Score a row and return it as RunRow's columns. Its `errors` also say why an answer cannot be scored."""
        cells: list[float] = []
        errors = dict(row.errors)
        for qid, scorer in self._scorers.items():
            gold = scorer.gold_index(row.gold[qid]) if qid in row.gold else NONE
            if (answer := row.answers.get(qid)) is None:
                cells += (gold, *_NO_ANSWER)
                continue
            try:
                reading = scorer.read(answer.body)
            except Unusable as reason:
                reading, errors[qid] = _NO_READING, str(reason)
            tokens = NONE if answer.input_tokens is None else answer.input_tokens
            cells += (gold, *reading, answer.call_id, tokens, math.nan if answer.seconds is None else answer.seconds)
        chars = NONE if row.chars is None else row.chars
        return {
            "run_id": run_id,
            "position": row.position,
            "scores": self._layout.pack(int(row.state_hash, 16), chars, bool(row.errors), *cells),
            "answers": "{" + ",".join([f"{self._names[qid]}:{answer.id}" for qid, answer in row.answers.items()]) + "}",
            "errors": to_json(errors) if errors else None,
            "rejected": bool(row.errors),
            "imported": row.imported,
        }
