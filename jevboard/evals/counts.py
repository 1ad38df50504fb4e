"""A run as counts of like rows. A report reads nothing else, and a changed label moves its row between two cells.

Real confidences have two decimals, which leaves a few thousand cells however long the run. Unrounded ones leave at
most one for each row.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jevboard.evals.arrays import Ints, Mask, totals
from jevboard.evals.calibration import claims
from jevboard.evals.intervals import Share
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.recalibration import folds_of
from jevboard.evals.samples import NEVER, WRONG, Evidence, RunSetup, Sample

Table = NDArray[np.void]  # each line stands for `count` rows of one `gate`, which agree in its other fields

# What a row's place among the scored rows decides: its cross-validation fold, and whether it is its state's first.
PLACE = np.dtype([("fold", np.uint8), ("first", np.bool_)])


class Cells(NamedTuple):
    """The scored rows, counted three ways so that each table stays small. `gate` indexes the run's `gate_names`.

    `answers` has a Sample's fields, the claim on the confidence basis and the fold; `probabilities` has the claim on
    the probability basis; `pairs` has `gold` and `predicted`.
    """

    answers: Table
    probabilities: Table
    pairs: Table

    @classmethod
    def of(cls, outcomes: Outcomes, places: Mapping[str, Table]) -> "Cells":
        """Count the rows for the gates in `places`, which are the gates that these rows have in their whole run."""
        gates = (cls._of_gate(outcomes, name, own) for name, own in places.items())
        return cls(*map(np.concatenate, zip(*gates, strict=True)))

    @classmethod
    def _of_gate(cls, outcomes: Outcomes, name: str, places: Table) -> "Cells":
        gate, gated = outcomes.gate_names.index(name), outcomes.gated(name)
        made, by_probability = claims(outcomes, name, gated), claims(outcomes, name, gated, "probability")
        gold = predicted = np.zeros(0, np.int16)
        if column := outcomes.columns.get(name):
            gold, predicted = (labels[gated.index].astype(np.int16) for labels in (column.gold, column.predicted))
        return cls(
            _counted(
                gate,
                confidence=gated.sample.confidence,
                stated=made.stated,
                outcome=made.outcome,
                miss=gated.sample.miss,
                first=places["first"][gated.index],
                fold=places["fold"][gated.index],
            ),
            _counted(gate, stated=by_probability.stated, outcome=by_probability.outcome),
            _counted(gate, gold=gold, predicted=predicted),
        )

    @classmethod
    def total(cls, *parts: "Cells") -> "Cells":
        return cls(*(_merged(np.concatenate(tables)) for tables in zip(*parts, strict=True)))

    def __neg__(self) -> "Cells":
        negated = Cells(*(table.copy() for table in self))
        for table in negated:
            table["count"] *= -1
        return negated


@dataclass(frozen=True)
class Counts:
    """`unanswered` is keyed by gate, in the order of `gate_names`. `fingerprint` identifies the set of states.

    `unscored` and `limits` are as in a Sample, by gate. Both are empty where the unscored rows are just the unanswered.
    """

    source: RunSetup
    rows: int
    fingerprint: str
    unanswered: dict[str, int]
    cells: Cells
    unscored: dict[str, int] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, outcomes: Outcomes, places: Mapping[str, Table] | None = None) -> "Counts":
        cells = Cells.of(outcomes, places or {name: places_of(outcomes, name) for name in outcomes.gate_names})
        unanswered = {name: int(outcomes.unanswered(name).sum()) for name in outcomes.gate_names}
        unusual = outcomes.source.acted_only or any(column.unasked is not None for column in outcomes.columns.values())
        samples = {name: outcomes.gated(name).sample for name in unanswered if unusual}
        unscored = {name: sample.unscored for name, sample in samples.items()}
        limits = {name: sample.limit for name, sample in samples.items()}
        return cls(outcomes.source, len(outcomes), outcomes.fingerprint, unanswered, cells, unscored, limits)

    @property
    def gate_names(self) -> list[str]:
        return list(self.unanswered)

    @property
    def acted_only(self) -> bool:
        """Say whether any row was left unlabeled because the live gate did not act on it."""
        return any(limit != NEVER for limit in self.limits.values())

    def of_gate(self, name: str) -> Cells:
        return Cells(*(table[table["gate"] == self.gate_names.index(name)] for table in self.cells))

    def sample(self, name: str) -> Sample:
        kind = self.source.questions[name]["type"] if name in self.source.questions else "composite"
        answers = self.of_gate(name).answers
        unscored = self.unscored.get(name, self.unanswered[name])
        fields = answers["confidence"], answers["miss"], answers["first"], answers["count"]
        return Sample(kind, *fields, unscored, self.limits.get(name, NEVER)).merged()

    def accuracy(self, name: str) -> Share:
        answers = self.of_gate(name).answers
        return share_of(answers, answers["miss"] == 0)

    def evidence(self) -> Evidence:
        """Return the merged evidence of rows whose `unscored` is empty."""
        gates = {name: self.sample(name) for name in self.gate_names}
        yes = {name: self._yes(name) for name, sample in gates.items() if sample.kind == "noul"}
        return Evidence(self.source, gates, yes, self.fingerprint)

    def _yes(self, qid: str) -> Sample:
        answers = self.of_gate(qid).answers
        miss = np.where(answers["outcome"], 0, WRONG).astype(np.uint8)
        return Sample("yes", answers["stated"], miss, answers["first"], answers["count"], self.unanswered[qid]).merged()


def places_of(outcomes: Outcomes, name: str) -> Table:
    """Return a place for each row. The places hold for as long as the same rows are scored, whatever their labels."""
    gated, places = outcomes.gated(name), np.zeros(len(outcomes), PLACE)
    places["first"][gated.index] = gated.sample.first
    if name in outcomes.columns:  # the composite is never recalibrated
        places["fold"][gated.index] = folds_of(len(gated.index))
    return places


def share_of(table: Table, hits: Mask, among: Mask | bool = True) -> Share:
    counts = table["count"] * among
    return Share.of(counts[hits].sum(), counts.sum())


def _counted(gate: int, **fields: NDArray[Any]) -> Table:
    layout = [("gate", np.int32), *((name, values.dtype) for name, values in fields.items()), ("count", np.int64)]
    table = np.ones(len(next(iter(fields.values()))), layout)
    for name, values in (fields | {"gate": gate}).items():
        table[name] = values
    return _merged(table)


def _merged(table: Table) -> Table:
    """Add up like lines, sort them by their fields, and drop the lines that come to nothing."""
    # A gate's confidence follows from what is stated.
    keys = [_codes(table[name]) for name in table.dtype.names or () if name not in ("count", "confidence")]
    cells, cell_of = np.unique(
        np.ravel_multi_index(keys, [int(key.max(initial=0)) + 1 for key in keys]), return_inverse=True
    )
    example = np.empty(len(cells), np.intp)
    example[cell_of] = np.arange(len(table))
    merged = table[example]
    merged["count"] = totals(cell_of, table["count"], len(cells))
    kept: Table = merged[merged["count"] != 0]
    return kept


def _codes(values: NDArray[Any]) -> Ints:
    return np.unique(values, return_inverse=True)[1] if values.dtype.kind == "f" else values.astype(np.int16)
