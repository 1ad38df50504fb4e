"""Scoring a cache's records into columns, in one pass."""

import math
import struct
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from jevboard.errors import InputError
from jevboard.evals.arrays import Floats, Ints
from jevboard.evals.groups import Grouping, group_name
from jevboard.evals.outcomes import NONE, Column, Outcomes
from jevboard.evals.scoring import Reading, Unusable
from jevboard.evals.slices import Slicing, by_length, meta_field, slice_name
from jevboard.evals.usage import Usage, summarize_usage
from jevboard.formats.cache import NO_ANSWERS, cache_lines, parse_line
from jevboard.formats.cache_records import HASH, Asked, RecordIndex, call_of, count_in, meta_of, seconds_of
from jevboard.formats.json_values import explain
from jevboard.formats.problems import Findings
from jevboard.formats.recorded import is_name

_UNANSWERED = Reading(NONE, math.nan, math.nan)
_MOST_KNOWN = 20_000  # different answers that are remembered at once
_SCORE = struct.Struct("=hhdd??")
_SCORES = np.dtype(
    [
        ("gold", "i2"),
        ("predicted", "i2"),
        ("value", "f8"),
        ("probability", "f8"),
        ("error", "?"),
        ("no_confidence", "?"),
    ]
)

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Naming = Callable[[Any], str]  # of the slice that a meta value is in
_Scored = tuple[Asked, bytes]


@dataclass(frozen=True)
class CachedRun:
    """A scored cache.

    `outcomes.position` holds the records' row numbers. `tokens` and `seconds` have one entry for each call.
    `metas` has each row's meta fields, where the records were in memory anyway.
    """

    outcomes: Outcomes
    slicing: Slicing | None
    tokens: Ints
    seconds: Floats
    rejected: int
    metas: Sequence[dict[str, Any]] = field(default=(), repr=False)

    def grouped(self, field: str) -> Outcomes:
        """Return the outcomes with their groups, if the rows were sliced by this field with `group_or_blank`."""
        assert self.slicing
        named = Grouping.of(self.slicing.names)
        return replace(self.outcomes, meta={field: named.take(self.slicing.codes)})

    def usage(self, price: float) -> Usage:
        return summarize_usage(self.outcomes, self.tokens, self.seconds, self.rejected, price)


class _Line(msgspec.Struct, gc=False):
    """A line whose own fields need no check or repair, with those that many lines share left unparsed."""

    row: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
    state_hash: Annotated[str, msgspec.Meta(pattern=rf"\A{HASH.pattern}\Z")]
    call: str
    model: str
    id: str
    question: msgspec.Raw
    answer: msgspec.Raw
    gold: str | bool
    state_chars: _Count = NONE
    input_tokens: _Count = NONE
    seconds: Annotated[float, msgspec.Meta(ge=0, lt=2**31)] = math.nan
    answered_by: str | None = None
    as_sent: bool = False
    takes_version: bool = False
    error: None = None


_LINES = msgspec.json.Decoder(_Line)


def group_or_blank(value: Any) -> str:
    return group_name(value) or ""


def read_cache(file: BinaryIO, slice_by: str | None = None, name: Naming = slice_name) -> CachedRun:
    """Score a cache file, plain or gzip. `slice_by` is `length` or `meta.<field>`.

    Confidences have two decimals, so most lines repeat another's question, answer and gold. Those are scored once.
    """
    columns = _Columns(slice_by, name)
    known: dict[tuple[Any, ...], tuple[msgspec.Raw, _Scored | None]] = {}
    for number, text in cache_lines(file):
        try:
            line = _LINES.decode(text)
        except (ValueError, RecursionError):
            columns.parse(number, text)
            continue
        key = line.model, line.id, line.answered_by, line.as_sent, line.takes_version, line.gold, bytes(line.answer)
        question, scored = known.get(key, (None, None))
        if scored and question == line.question and columns.field is None and is_name(line.call):
            columns.repeat(line, scored)
            continue
        if len(known) >= _MOST_KNOWN:
            known.clear()
        known[key] = line.question.copy(), columns.parse(number, text)
    run = columns.finish()
    if not len(run.outcomes):
        raise InputError(NO_ANSWERS)
    return run


def score_cache(records: Iterable[Any], slice_by: str | None = None, name: Naming = slice_name) -> CachedRun:
    """Score records in memory. A problem's line is its record's place, counted from 1."""
    columns = _Columns(slice_by, name)
    metas = []
    for number, record in enumerate(records, 1):
        columns.add(number, record)
        metas.append(meta_of(record) if isinstance(record, dict) else {})
    return columns.finish(metas)


class _Columns:
    """One entry for each record, until `finish` sorts them into rows."""

    def __init__(self, slice_by: str | None, name: Naming = slice_name) -> None:
        self.name = name
        self.slice_by, self.field = slice_by, None if slice_by is None else meta_field(slice_by)
        self.index = RecordIndex(Findings())
        self.scores, self.chars, self.slices = bytearray(), array("i"), array("i")
        self.slice_codes: dict[str, int] = {}
        self.calls: dict[str, tuple[int, float]] = {}
        self.last_call: Any = None

    def parse(self, number: int, text: str) -> _Scored | None:
        try:
            record = parse_line(text)
        except (ValueError, RecursionError) as error:
            self.index.findings.add(number, explain(error))
            return None
        return self.add(number, record)

    def add(self, number: int, record: Any) -> _Scored | None:
        """Score a record.

        Return what `repeat` needs to take another like it, or None if it has no answer or a problem.
        """
        if not (checked := self.index.add(number, record)):
            return None
        (asked, gold), answer = checked, record.get("answer")
        try:
            reading = asked.scorer.read(answer)
        except Unusable:
            reading = _UNANSWERED
        no_confidence = reading is not _UNANSWERED and answer.get("confidence") is None
        score = _SCORE.pack(gold, *reading, bool(record.get("error")), no_confidence)
        self.scores += score
        self.chars.append(_known(count_in(record, "state_chars"), NONE))
        if self.field is not None:
            name = self.name(meta_of(record).get(self.field))
            self.slices.append(self.slice_codes.setdefault(name, len(self.slice_codes)))
        if answer is None:
            return None
        if self.last_call is None or record.get("call") != self.last_call:
            self.last_call = record.get("call")
            tokens, seconds = count_in(record, "input_tokens"), seconds_of(record)
            self.calls[call_of(record)] = _known(tokens, NONE), _known(seconds, math.nan)
        return asked, score

    def repeat(self, line: _Line, scored: _Scored) -> None:
        self.index.place(line.row, line.state_hash, scored[0])
        self.scores += scored[1]
        self.chars.append(line.state_chars)
        if line.call != self.last_call:
            self.last_call = line.call
            self.calls[line.call] = line.input_tokens, line.seconds

    def finish(self, metas: Sequence[dict[str, Any]] = ()) -> CachedRun:
        index, scores = self.index, np.frombuffer(self.scores, _SCORES)
        index.findings.raise_problems("The cache")
        positions = index.positions()
        rows = int(positions.max(initial=-1)) + 1

        def by_row(entries: Any, fill: float = 0, which: Any = slice(None)) -> NDArray[Any]:
            given = np.asarray(entries)
            column = np.full(rows, fill, given.dtype)
            column[positions[which]] = given[which]
            return column

        columns = {}
        for qid, asked in index.asked.items():
            own = np.flatnonzero(np.asarray(index.questions) == asked.number)
            fills = {"gold": NONE, "predicted": NONE, "value": math.nan, "probability": math.nan}
            if len(asked.scorer.measures) > 1:  # a top probability never stands in among confidences
                for name in ("predicted", "value", "probability"):
                    scores[name][own[scores["no_confidence"][own]]] = fills[name]
            columns[qid] = Column(asked.question, *(by_row(scores[name], fill, own) for name, fill in fills.items()))
        outcomes = Outcomes(index.source(), by_row(index.rows), by_row(index.states), by_row(self.chars), columns)
        slicing = None
        if self.slice_by is not None:
            slicing = (
                by_length(outcomes) if self.field is None else Slicing(list(self.slice_codes), by_row(self.slices))
            )
        return CachedRun(
            outcomes,
            slicing,
            np.array([tokens for tokens, _ in self.calls.values()], np.int64),
            np.array([seconds for _, seconds in self.calls.values()], np.float64),
            rejected=len(set(positions[scores["error"]].tolist())),
            metas=by_row(metas).tolist() if metas else (),
        )


def _known(value: Any, otherwise: float) -> Any:
    return otherwise if value is None else value
