"""The three rules by which a check says that a gate's accuracy has fallen. Each turns counts into findings."""

from collections.abc import Sequence
from dataclasses import dataclass

from jevboard.evals import significance
from jevboard.evals.contract import FileGate
from jevboard.evals.intervals import Range, Share, clearly_under, ratio, wilson
from jevboard.evals.running import Alarm

MIN_COVERED = 30
ACCURACY_LEVEL = 0.04  # of the 5% chance of a false alarm for the whole file. Coverage has the rest.


@dataclass(frozen=True)
class Side:
    """A gate on one set of rows: `covered` of `n`, and `wrong` of those."""

    n: int
    covered: int
    wrong: int
    accuracy: float | None
    accuracy_range: Range
    coverage: float | None
    coverage_range: Range

    @classmethod
    def of(cls, n: int, covered: int, wrong: int) -> "Side":
        right = covered - wrong
        return cls(
            n, covered, wrong, ratio(right, covered), wilson(right, covered), ratio(covered, n), wilson(covered, n)
        )

    @classmethod
    def published(cls, gate: FileGate) -> "Side":
        """Read a gate's side from its file: its own accuracy, and the counts behind its threshold, which are tested."""
        wrong = round(gate.covered * (1 - gate.accuracy))
        return cls(
            gate.rows, gate.covered, wrong, gate.accuracy, gate.accuracy_range, gate.handled, gate.coverage_range
        )


@dataclass(frozen=True)
class GateCounts:
    """A gate when it was published, `now` on every row, and on the first row of each of their `states`."""

    gate: FileGate
    then: Side
    now: Side
    states: Side


@dataclass(frozen=True)
class Finding:
    """What a rule makes of one gate, from `rows` covered rows.

    A gate that is `watched` is suspect but has not drifted. One that `looks_under` its floor cannot pass.
    """

    rows: int
    drifted: bool = False
    watched: bool = False
    looks_under: bool = False
    p_value: float | None = None
    detectable_drop: float | None = None
    alarm: Alarm | None = None


def classic(count: GateCounts) -> Finding:
    """Take the recorded accuracy as exact, and test the gate alone, as jev-eval does."""
    recorded, covered = count.gate.accuracy, count.now.covered
    if covered < MIN_COVERED:
        return Finding(covered)
    drop = significance.detectable_drop(
        recorded, covered, lambda wrong: significance.classic_drift(recorded, wrong, covered)
    )
    return Finding(covered, drifted=_classic_flags(count), detectable_drop=drop)


def exact(counts: Sequence[GateCounts]) -> dict[str, Finding]:
    """Compare the two samples by Fisher's test, with Holm's correction over the gates."""

    def p_value(count: GateCounts, wrong: int) -> float:
        return significance.fisher_rise(count.then.wrong, count.then.covered, wrong, count.states.covered)

    judged = [count for count in counts if count.states.covered >= MIN_COVERED]
    p_values = {count.gate.name: p_value(count, count.states.wrong) for count in judged}
    drifted = significance.holm(p_values, ACCURACY_LEVEL)

    def finding(count: GateCounts) -> Finding:
        name, covered = count.gate.name, count.states.covered
        if name not in p_values:
            return Finding(covered)
        drop = significance.detectable_drop(
            count.gate.accuracy, covered, lambda wrong: p_value(count, wrong) <= ACCURACY_LEVEL / len(p_values)
        )
        return Finding(covered, name in drifted, _classic_flags(count), p_value=p_values[name], detectable_drop=drop)

    return {count.gate.name: finding(count) for count in counts}


def running(count: GateCounts, alarm: Alarm | None) -> Finding:
    """Judge a gate by its alarm, which weighs all the rows that have been counted for its revision."""
    if alarm is None:
        return Finding(min(count.now.covered, MIN_COVERED - 1))
    under = clearly_under(Share.of(count.now.covered - count.now.wrong, count.now.covered), alarm.floor)
    watched = alarm.evidence >= 1 or (count.now.accuracy is not None and count.now.accuracy < alarm.floor)
    return Finding(alarm.rows, alarm.drifted, watched, under, alarm=alarm)


def _classic_flags(count: GateCounts) -> bool:
    return significance.classic_drift(count.gate.accuracy, count.now.wrong, count.now.covered)
