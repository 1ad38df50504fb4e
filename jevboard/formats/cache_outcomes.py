"""Scoring a cache's records into columns, in one pass."""

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from jevboard.errors import InputError
from jevboard.evals.arrays import Floats, Ints
from jevboard.evals.outcomes import NONE, Column, Outcomes
from jevboard.evals.scoring import Reading, Unusable
from jevboard.evals.slices import UNKNOWN, Slicing, by_length, meta_field
from jevboard.evals.usage import Usage, summarize_usage
from jevboard.formats.cache import NO_ANSWERS, read_records
from jevboard.formats.cache_records import RecordIndex, call_of, count_in, meta_of, seconds_of
from jevboard.formats.problems import Findings

_UNANSWERED = Reading(NONE, math.nan, math.nan)


@dataclass(frozen=True)
class CachedRun:
    """`outcomes.position` holds the records' row numbers. `tokens` and `seconds` have one entry for each call."""

    outcomes: Outcomes
    slicing: Slicing | None
    tokens: Ints
    seconds: Floats
    rejected: int

    def usage(self, price: float) -> Usage:
        return summarize_usage(self.outcomes, self.tokens, self.seconds, self.rejected, price)


def read_cache(file: BinaryIO, slice_by: str | None = None) -> CachedRun:
    """Score a cache file, plain or gzip. `slice_by` is `length` or `meta.<field>`."""
    findings = Findings()
    run = _score(read_records(file, findings), findings, slice_by)
    if not len(run.outcomes):
        raise InputError(NO_ANSWERS)
    return run


def score_cache(records: Iterable[Any], slice_by: str | None = None) -> CachedRun:
    """Score records in memory. A problem's line is its record's place, counted from 1."""
    return _score(enumerate(records, 1), Findings(), slice_by)


def _score(records: Iterable[tuple[int, Any]], findings: Findings, slice_by: str | None) -> CachedRun:
    field = None if slice_by is None else meta_field(slice_by)
    index = RecordIndex(findings)
    golds, predictions, values, probabilities = array("h"), array("h"), array("d"), array("d")
    chars, slices, errors = array("i"), array("i"), array("b")
    slice_codes: dict[str, int] = {}
    calls: dict[str, tuple[int, float]] = {}
    last_call = None
    for line, record in records:
        if not (checked := index.add(line, record)):
            continue
        scorer, gold = checked
        answer = record.get("answer")
        try:
            reading = scorer.read(answer)
        except Unusable:
            reading = _UNANSWERED
        golds.append(gold)
        predictions.append(reading.predicted)
        values.append(reading.value)
        probabilities.append(reading.probability)
        chars.append(_known(count_in(record, "state_chars"), NONE))
        errors.append(bool(record.get("error")))
        if field is not None:
            value = meta_of(record).get(field)
            slices.append(slice_codes.setdefault(UNKNOWN if value is None else str(value), len(slice_codes)))
        if answer is not None and (last_call is None or record.get("call") != last_call):
            last_call = record.get("call")
            tokens, seconds = count_in(record, "input_tokens"), seconds_of(record)
            calls[call_of(record)] = (_known(tokens, NONE), _known(seconds, math.nan))
    findings.raise_problems("The cache")

    positions = index.positions()
    rows = int(positions.max(initial=-1)) + 1

    def by_row(entries: "array[Any]", fill: float = 0, which: Any = slice(None)) -> NDArray[Any]:
        given = np.asarray(entries)
        column = np.full(rows, fill, given.dtype)
        column[positions[which]] = given[which]
        return column

    columns = {}
    for qid, asked in index.asked.items():
        own = np.flatnonzero(np.asarray(index.questions) == asked.number)
        columns[qid] = Column(
            asked.question,
            by_row(golds, NONE, own),
            by_row(predictions, NONE, own),
            by_row(values, math.nan, own),
            by_row(probabilities, math.nan, own),
        )
    outcomes = Outcomes(index.source(), by_row(index.rows), by_row(index.states), by_row(chars), columns)
    slicing = None
    if slice_by is not None:
        slicing = by_length(outcomes) if field is None else Slicing(list(slice_codes), by_row(slices))
    return CachedRun(
        outcomes,
        slicing,
        np.array([tokens for tokens, _ in calls.values()], np.int64),
        np.array([seconds for _, seconds in calls.values()], np.float64),
        rejected=len(np.unique(positions[np.asarray(errors) > 0])),
    )


def _known(value: Any, otherwise: float) -> Any:
    return otherwise if value is None else value
