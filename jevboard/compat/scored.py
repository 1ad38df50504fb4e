"""Scored answers as one object each, and the way from those back to the columns that the arithmetic reads."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jevboard.evals.groups import Grouping, field_of
from jevboard.evals.outcomes import NONE, Column, Outcomes
from jevboard.evals.questions import Question, Questions, gated_ids, golds_of
from jevboard.evals.samples import WRONG, RunSetup, Sample
from jevboard.evals.scoring import Scorer, Unusable, noul_confidence
from jevboard.evals.slices import UNKNOWN
from jevboard.formats.cache_outcomes import CachedRun, score_cache
from jevboard.formats.cache_records import Record


@dataclass(frozen=True)
class Scored:
    """One row's answer to one question.

    A gate reads `confidence` and `correct`. Calibration reads `prob` and `outcome`, which are the same but for a
    Noul, where they are P(yes) and whether the gold is yes. `distance` is how many levels off a Score is.
    """

    row: int
    kind: str
    confidence: float
    correct: bool
    prob: float
    outcome: bool
    predicted: Any
    gold: Any
    distance: int | None = None


@dataclass(frozen=True)
class Scoring:
    """A run's scored answers by question id. `states` has each row's state hash, so that repeats count once.

    `answered` has, for each gate, the share of its labeled rows that were scored. The others count as escalated.
    `meta` has each row's meta fields, and `blanks` the gold's index for each question and row that went unanswered.
    """

    items: dict[str, list[Scored]]
    kinds: dict[str, str]
    unanswered: dict[str, int]
    model: str
    tolerance: int = 0
    definitions: Questions = field(default_factory=dict)
    states: dict[int, int] = field(default_factory=dict, repr=False)
    answered_by: list[str] = field(default_factory=list)
    as_sent: bool = False
    answered: dict[str, float] = field(default_factory=dict, repr=False)
    substituted: tuple[str, ...] = ()
    pinned: str | None = None
    meta: dict[int, dict[str, Any]] = field(default_factory=dict, repr=False, compare=False)
    blanks: dict[str, dict[int, int]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def source(self) -> RunSetup:
        asked = self.model, self.answered_by, self.definitions, self.as_sent
        return RunSetup(*asked, self.substituted, pinned=self.pinned)


def score_answer(row: int, question: Question, answer: Any, gold: Any) -> Scored | None:
    """Score one answer against its gold. Return None if the answer is unusable, or the question has no such gold."""
    scorer = Scorer(question)
    try:
        reading, expected = scorer.read(answer), scorer.gold_index(gold)
    except (Unusable, ValueError):
        return None
    return _scored(row, scorer.kind, scorer.golds, reading.predicted, expected, reading.value, 0)


def score_records(records: Iterable[Record], tolerance: int = 0) -> Scoring:
    """Score a run's records. With a `tolerance`, a Score within that many levels of its gold is correct."""
    run = cached_run(records)
    outcomes, rows = run.outcomes, run.outcomes.position.tolist()
    if len(set(rows)) < len(rows):  # caches that were joined end to end each count from 0
        rows = list(range(len(rows)))
    items, unanswered = {}, {}
    blanks: dict[str, dict[int, int]] = {}
    for qid, column in outcomes.columns.items():
        kind, labels, index = column.kind, golds_of(column.question), np.flatnonzero(column.scored)
        cells = (part.tolist() for part in (index, column.predicted[index], column.gold[index], column.value[index]))
        if len(index):
            items[qid] = [
                _scored(rows[place], kind, labels, predicted, gold, value, tolerance)
                for place, predicted, gold, value in zip(*cells, strict=True)
            ]
        if missing := int(column.unanswered.sum()):
            unanswered[qid] = missing
            blanks[qid] = {rows[place]: int(column.gold[place]) for place in np.flatnonzero(column.unanswered)}
    source, states = outcomes.source, dict(zip(rows, outcomes.state.tolist(), strict=True))
    kinds = {qid: column.kind for qid, column in outcomes.columns.items()}
    samples = {name: outcomes.gated(name).sample for name in outcomes.gate_names}
    answered = {name: sample.rows / sample.all_rows for name, sample in samples.items() if sample.rows}
    asked = source.model, tolerance, source.questions, states, source.versions, source.as_sent
    meta = {row: each for row, each in zip(rows, run.metas, strict=True) if each}
    return Scoring(items, kinds, unanswered, *asked, answered, source.substituted, source.pinned, meta, blanks)


def with_unanswered(sample: Sample, scoring: Scoring, name: str) -> Sample:
    """Add a gate's unanswered rows to its sample, in proportion, since a caller may have filtered the items."""
    return replace(sample, unscored=round(sample.rows / scoring.answered.get(name, 1.0)) - sample.rows)


def composite(scoring: Scoring) -> list[Scored]:
    """Score whole rows over the Choice and Score questions.

    A row is as confident as its least confident answer, and is correct only if all are. A row that lacks one of the
    answers is left out.
    """
    by_row = [{item.row: item for item in scoring.items.get(qid, [])} for qid in gated_ids(scoring.definitions)]
    combined = []
    for row in sorted(set(by_row[0]).intersection(*by_row)) if by_row else []:
        least, right = min(own[row].confidence for own in by_row), all(own[row].correct for own in by_row)
        combined.append(Scored(row, "composite", least, right, least, right, None, None))
    return combined


def cached_run(records: Iterable[Record], slice_by: str | None = None) -> CachedRun:
    """Score records into columns. Where a program made them with no state hash, each row counts as its own state.

    Slices are named as jev-eval names them.
    """
    hashed = (
        record | {"state_hash": f"row {record.get('row')}"}
        if isinstance(record, dict) and "state_hash" not in record
        else record
        for record in records
    )
    return score_cache(hashed, slice_by, lambda value: UNKNOWN if value is None else str(value))


def sample_of(items: Sequence[Scored], states: Mapping[int, int] | None = None) -> Sample:
    """Turn items into a Sample. Any tolerance has already been applied to each item's `correct`."""
    first = np.ones(len(items), np.bool_)
    if states:
        first[:] = False
        first[np.unique(_states([item.row for item in items], states), return_index=True)[1]] = True
    return Sample(
        items[0].kind if items else "choice",
        np.array([item.confidence for item in items], np.float64),
        np.array([0 if item.correct else WRONG for item in items], np.uint8),
        first,
        np.ones(len(items), np.int32),
    )


def outcomes_of(scoring: Scoring, *, unanswered: bool = False, by: str | None = None) -> Outcomes:
    """Turn `scoring.items` back into columns. They are read as they are now, so a caller may filter them first.

    With `unanswered`, the labeled rows that have no answer are added. `by` is a goal's.
    """
    blanks = scoring.blanks if unanswered else {}
    rows = sorted({item.row for items in scoring.items.values() for item in items}.union(*blanks.values()))
    places = {row: place for place, row in enumerate(rows)}
    columns = {}
    for qid, question in scoring.definitions.items():
        items, index_of = scoring.items.get(qid, []), Scorer(question).gold_index
        gold, predicted = np.full((2, len(rows)), NONE, np.int16)
        value, probability = np.full((2, len(rows)), math.nan)
        gold[[places[row] for row in blanks.get(qid, {})]] = list(blanks.get(qid, {}).values())
        own = [places[item.row] for item in items]
        gold[own] = [index_of(item.gold) for item in items]
        predicted[own] = [index_of(item.predicted) for item in items]
        value[own] = [item.prob for item in items]
        columns[qid] = Column(question, gold, predicted, value, probability)
    unknown = np.full(len(rows), NONE)
    name = field_of(by)
    meta = {name: Grouping.of(scoring.meta.get(row, {}).get(name) for row in rows)} if name else {}
    return Outcomes(scoring.source, np.array(rows, np.int64), _states(rows, scoring.states), unknown, columns, meta)


def _states(rows: list[int], states: Mapping[int, int]) -> Any:
    return np.array([states.get(row, row) for row in rows], np.uint64)


def _scored(row: int, kind: str, labels: list[Any], predicted: int, gold: int, value: float, tolerance: int) -> Scored:
    said, expected = labels[predicted], labels[gold]
    if kind == "noul":
        return Scored(row, kind, noul_confidence(value), predicted == gold, value, expected, said, expected)
    distance = abs(predicted - gold) if kind == "score" else None
    right = predicted == gold or (distance is not None and distance <= tolerance)
    return Scored(row, kind, value, right, value, right, said, expected, distance)
