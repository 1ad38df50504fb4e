"""Two runs over the same states: what the second fixes and breaks, and whether that is more than noise."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property

import numpy as np

from jevboard.evals import guards
from jevboard.evals.arrays import Ints, Mask, unsigned
from jevboard.evals.calibration import calibration
from jevboard.evals.curves import Point
from jevboard.evals.intervals import Z95, Range, ratio, wilson
from jevboard.evals.outcomes import Gated, Outcomes
from jevboard.evals.samples import RunSetup, Sample
from jevboard.evals.significance import binomial_rise

SIGNIFICANCE = 0.05


class Finding(StrEnum):
    """What a comparison says of run b."""

    BETTER = auto()
    WORSE = auto()
    NOISE = auto()
    UNPAIRED = auto()


class Change(StrEnum):
    """The rows behind one of a comparison's counts."""

    FIXED = auto()
    BROKEN = auto()
    FLIPPED = auto()
    CROSSED = auto()
    FLIPPED_ACROSS = auto()
    FLIPPED_PAST_GATE = auto()
    BOTH_RIGHT = auto()
    BOTH_WRONG = auto()
    COVERED_A = auto()
    COVERED_B = auto()
    PAIRED = auto()
    UNPAIRED = auto()


@dataclass(frozen=True)
class QuestionComparison:
    """Pairs are (a, b). `gates` are each run's loosest at `target`, with no guard, on the states that both have.

    `flips` counts changed predictions. `crossings` counts rows on different sides of `gate`, `flips_across` those that
    did both, and `flips_past_gate` the flips that it lets through in either run. `relabeled` rows differ in their gold.
    `repeats` are each run's scored rows that are left out because an earlier row has the same state.
    """

    type: str
    paired: int
    unpaired: int
    reworded: bool
    accuracy: tuple[float | None, float | None]
    accuracy_range: tuple[Range, Range]
    ece: tuple[float | None, float | None]
    agreement: float | None
    both_right: int
    both_wrong: int
    fixes: int
    breaks: int
    p_value: float
    difference: float | None
    difference_range: Range
    verdict: Finding
    target: float
    gates: tuple[Point | None, Point | None]
    flips: int
    crossings: int
    flips_past_gate: int
    gate: float | None
    flips_across: int
    relabeled: int
    repeats: tuple[int, int]


def mcnemar(fixes: int, breaks: int) -> float:
    """Return the exact two-sided p-value that fixes and breaks are equally likely.

    >>> round(mcnemar(9, 1), 6)
    0.021484
    """
    return 1.0 if abs(fixes - breaks) <= 1 else 2 * binomial_rise(max(fixes, breaks), fixes + breaks, 0.5)


def difference_range(fixes: int, breaks: int, paired: int) -> Range:
    """Return the 95% range of a paired difference in accuracy (Agresti and Min, 2005)."""
    fixed, broken, n = fixes + 0.5, breaks + 0.5, paired + 2
    centre, half = (fixed - broken) / n, Z95 * math.sqrt(fixed + broken - (fixed - broken) ** 2 / n) / n
    return max(centre - half, -1.0), min(centre + half, 1.0)


def reworded(a: RunSetup, b: RunSetup, qid: str) -> bool:
    """Say whether the question differs, in its order of options too where both sides have kept that."""
    first, second = a.questions.get(qid), b.questions.get(qid)
    if first is None or first != second:
        return True
    ordered = a.as_sent and b.as_sent and first["type"] == "choice"
    return ordered and list(first["criteria"]) != list(b.questions[qid]["criteria"])


class Pairing:
    """The states that both runs scored on a question, each by its first row, in the first run's order.

    `index` has their rows in each run. Of the `paired` states, the second run `fixes` some and `breaks` some.
    """

    def __init__(
        self, a: Outcomes, b: Outcomes, qid: str, tolerance: int, target: float = 0.95, gate: float | None = None
    ) -> None:
        self._runs, self._qid, self._tolerance, self._target, self._given_gate = (a, b), qid, tolerance, target, gate
        self._scored = (index_a, sample_a), (index_b, sample_b) = _first_rows(a, qid), _first_rows(b, qid)
        states_a, states_b = unsigned(a.state[index_a]), unsigned(b.state[index_b])
        _, in_a, in_b = np.intersect1d(states_a, states_b, assume_unique=True, return_indices=True)
        self._shared = in_a, in_b = np.sort(in_a), in_b[np.argsort(in_a)]
        self.index = index_a[in_a], index_b[in_b]
        self._right = right_a, right_b = sample_a.correct(tolerance)[in_a], sample_b.correct(tolerance)[in_b]
        self.paired = len(in_a)
        self.fixes, self.breaks = int((right_b & ~right_a).sum()), int((right_a & ~right_b).sum())

    @cached_property
    def _measured(self) -> list[Gated]:
        """Each run's paired rows, and then those that only the other run left unanswered."""
        found = []
        for run, other, (index, sample), shared in zip(
            self._runs, self._runs[::-1], self._scored, self._shared, strict=True
        ):
            own = np.concatenate([shared, _unanswered_in(other, self._qid, unsigned(run.state[index]), shared)])
            found.append(Gated(index[own], _part(sample, own)))
        return found

    @property
    def samples(self) -> list[Sample]:
        """What each run's gate and coverage are measured on. A run's own unanswered rows count as escalated."""
        return [each.sample for each in self._measured]

    @cached_property
    def gates(self) -> tuple[Point | None, Point | None]:
        a, b = (guards.loosest_reaching(sample, self._target, self._tolerance) for sample in self.samples)
        return a, b

    @property
    def gate(self) -> float | None:
        """The gate that rows may cross, which is the first run's unless one was given."""
        return self._given_gate if self._given_gate is not None or not self.gates[0] else self.gates[0].cut

    @property
    def alone(self) -> list[Ints]:
        """Each run's rows that the other lacks."""
        return [np.delete(index, shared) for (index, _), shared in zip(self._scored, self._shared, strict=True)]

    @cached_property
    def changes(self) -> dict[Change, Mask]:
        (right_a, right_b), flipped = self._right, self._differ("predicted")
        own_a, own_b = (point.cut if point else None for point in self.gates)
        past_a, past_b = (_past(sample, self.gate)[: self.paired] for sample in self.samples)
        return {
            Change.FIXED: right_b & ~right_a,
            Change.BROKEN: right_a & ~right_b,
            Change.FLIPPED: flipped,
            Change.CROSSED: past_a != past_b,
            Change.FLIPPED_ACROSS: flipped & (past_a != past_b),
            Change.FLIPPED_PAST_GATE: flipped & (past_a | past_b),
            Change.BOTH_RIGHT: right_a & right_b,
            Change.BOTH_WRONG: ~right_a & ~right_b,
            Change.COVERED_A: _past(self.samples[0], own_a),
            Change.COVERED_B: _past(self.samples[1], own_b),
            Change.PAIRED: np.ones(self.paired, np.bool_),
        }

    def rows(self, change: Change) -> tuple[Ints, Ints]:
        """Return each run's rows behind a count, with -1 where a run has no scored row.

        Fixed and broken rows come with the most confident miss first.
        """
        if change == Change.UNPAIRED:
            only_a, only_b = self.alone
            return np.append(only_a, np.full(len(only_b), -1)), np.append(np.full(len(only_a), -1), only_b)
        found = np.flatnonzero(self.changes[change])
        if change in (Change.FIXED, Change.BROKEN):
            found = found[np.argsort(-self.samples[change == Change.BROKEN].confidence[found], kind="stable")]
        # A gate may also cover rows that come after the paired ones, and those are -1 in the other run.
        a, b = (np.append(index, -1).take(found, mode="clip") for index in self.index)
        if change == Change.COVERED_A:
            return self._measured[0].index[found], b
        return a, self._measured[1].index[found] if change == Change.COVERED_B else b

    def compared(self) -> QuestionComparison:
        (a, b), qid = self._runs, self._qid
        counts = {change: int(rows.sum()) for change, rows in self.changes.items()}
        paired, fixes, breaks = self.paired, self.fixes, self.breaks
        hits_a, hits_b = counts[Change.BOTH_RIGHT] + breaks, counts[Change.BOTH_RIGHT] + fixes
        return QuestionComparison(
            type=(a.source.questions | b.source.questions)[qid]["type"],
            paired=paired,
            unpaired=sum(map(len, self.alone)),
            reworded=reworded(a.source, b.source, qid),
            accuracy=(ratio(hits_a, paired), ratio(hits_b, paired)),
            accuracy_range=(wilson(hits_a, paired), wilson(hits_b, paired)),
            ece=(_ece(a, qid, self.index[0], self._right[0]), _ece(b, qid, self.index[1], self._right[1])),
            agreement=ratio(paired - counts[Change.FLIPPED], paired),
            both_right=counts[Change.BOTH_RIGHT],
            both_wrong=counts[Change.BOTH_WRONG],
            fixes=fixes,
            breaks=breaks,
            p_value=mcnemar(fixes, breaks),
            difference=ratio(fixes - breaks, paired),
            difference_range=difference_range(fixes, breaks, paired),
            verdict=finding_of(fixes, breaks) if paired else Finding.UNPAIRED,
            target=self._target,
            gates=self.gates,
            flips=counts[Change.FLIPPED],
            crossings=counts[Change.CROSSED],
            flips_past_gate=counts[Change.FLIPPED_PAST_GATE],
            gate=self.gate,
            flips_across=counts[Change.FLIPPED_ACROSS],
            relabeled=int(self._differ("gold").sum()),
            repeats=(_repeats(a, qid), _repeats(b, qid)),
        )

    def _differ(self, part: str) -> Mask:
        """Mark the paired rows whose gold or prediction differs.

        Labels are matched by name, since the runs may have other options, or have them in another order.
        """
        if not len(self.index[0]):
            return np.zeros(0, np.bool_)
        a, b = (run.columns[self._qid] for run in self._runs)
        as_b = np.array([b.names.index(name) if name in b.names else -2 for name in a.names])
        differ: Mask = as_b[getattr(a, part)[self.index[0]]] != getattr(b, part)[self.index[1]]
        return differ


def compare_runs(a: Outcomes, b: Outcomes, tolerance: int = 0, target: float = 0.95) -> dict[str, QuestionComparison]:
    """Compare every question of either run. A row that only one run scored is counted as unpaired, never dropped."""
    return {qid: Pairing(a, b, qid, tolerance, target).compared() for qid in sorted(a.columns | b.columns)}


def _past(sample: Sample, gate: float | None) -> Mask:
    """Mark the rows that pass a gate by a plain `>=`, as the readers of thresholds.json apply it."""
    return sample.confidence >= (math.inf if gate is None else gate)


def _first_rows(outcomes: Outcomes, qid: str) -> tuple[Ints, Sample]:
    if qid not in outcomes.columns:
        nothing = np.zeros(0, np.int64)
        return nothing, Sample("choice", np.zeros(0), nothing, np.zeros(0, np.bool_), nothing)
    gated = outcomes.gated(qid)
    return gated.index[gated.sample.first], _part(gated.sample, np.flatnonzero(gated.sample.first))


def _unanswered_in(other: Outcomes, qid: str, states: Ints, paired: Ints) -> Ints:
    """Return the places of those `states` that the other run has a label for and did not answer."""
    if qid not in other.columns:
        return paired[:0]
    unanswered = np.isin(states, unsigned(other.state[other.columns[qid].unanswered]))
    unanswered[paired] = False
    return np.flatnonzero(unanswered)


def _part(sample: Sample, index: Ints) -> Sample:
    """Return some of a sample's rows with their share of its unanswered ones, which a coverage counts as escalated."""
    return replace(sample.take(index), unscored=round(sample.unscored * len(index) / max(sample.rows, 1)))


def _repeats(outcomes: Outcomes, qid: str) -> int:
    return int((~outcomes.gated(qid).sample.first).sum()) if qid in outcomes.columns else 0


def _ece(outcomes: Outcomes, qid: str, index: Ints, right: Mask) -> float | None:
    if not len(index):
        return None
    column = outcomes.columns[qid]
    result = calibration(column.value[index], column.gold[index] == 1 if column.kind == "noul" else right)
    return result.ece if result else None


def finding_of(fixes: int, breaks: int) -> Finding:
    if mcnemar(fixes, breaks) >= SIGNIFICANCE:
        return Finding.NOISE
    return Finding.BETTER if fixes > breaks else Finding.WORSE
