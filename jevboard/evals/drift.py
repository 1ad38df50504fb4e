"""Whether a published thresholds.json still holds on other rows. Every gate is applied as it is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Literal

import numpy as np

from jevboard.evals import running, significance
from jevboard.evals.applying import leading_first
from jevboard.evals.arrays import Ints, unsigned
from jevboard.evals.compare import reworded
from jevboard.evals.contract import Document, FileGate, gates_in, source_of
from jevboard.evals.house_rule import cases
from jevboard.evals.intervals import Range, Share, clearly_under, ratio, wilson
from jevboard.evals.outcomes import Gated, Outcomes
from jevboard.evals.questions import COMPOSITE

Rule = Literal["exact", "classic", "running"]


class CheckStatus(StrEnum):
    OK = "ok"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"


class DriftStatus(StrEnum):
    HOLDS = "holds"
    WATCH = "watch"
    DRIFTED = "drifted"
    COVERAGE_DROPPED = "coverage dropped"
    TOO_FEW_ROWS = "too few rows"
    NO_DATA = "no data"


STANDING = (DriftStatus.HOLDS, DriftStatus.WATCH)
FALLEN = (DriftStatus.DRIFTED, DriftStatus.COVERAGE_DROPPED)

MIN_COVERED = 30
# The two share a 5% chance of a false alarm for the whole file.
ACCURACY_LEVEL = 0.04
COVERAGE_LEVEL = 0.01
COVERAGE_KEPT = 0.9
MOST_UNANSWERED = 0.1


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
        """The accuracy is the file's own. The counts, which are what is tested, are those behind its threshold."""
        wrong = round(gate.covered * (1 - gate.accuracy))
        return cls(
            gate.rows, gate.covered, wrong, gate.accuracy, gate.accuracy_range, gate.handled, gate.coverage_range
        )


@dataclass(frozen=True)
class GateCheck:
    """`now` counts every row; the exact rule tests each state once.

    `detectable_drop` is the smallest fall in accuracy that this many rows would show four times in five.
    `above_target` is `yes` or `no` where the whole range of the accuracy says so, else `unclear`.
    Under the running rule, `evidence` is what all counted rows say against its `floor`; at `alarm` it has drifted.
    """

    name: str
    type: str
    questions: list[str]
    status: DriftStatus
    threshold: float
    recorded: float
    accuracy: float | None
    coverage: float | None
    covered: int
    then: Side
    now: Side
    p_value: float | None
    detectable_drop: float | None
    target: float | None
    above_target: Literal["yes", "no", "unclear"] | None
    floor: float | None = None
    evidence: float | None = None
    alarm: float | None = None


@dataclass(frozen=True)
class Check:
    """`as_published`: the run asked the file's own model and wording. `same_rows`: mostly those it was picked on."""

    status: CheckStatus
    rule: Rule
    reasons: list[str]
    warnings: list[str]
    gates: list[GateCheck]
    as_published: bool
    same_rows: bool


@dataclass(frozen=True)
class _Counts:
    gate: FileGate
    then: Side
    now: Side
    states: Side

    def p_value(self, wrong: int) -> float:
        return significance.fisher_rise(self.then.wrong, self.then.covered, wrong, self.states.covered)


def gate_rows(outcomes: Outcomes, gate: FileGate) -> Gated | None:
    """The rows that a file's gate applies to, or None where the run lacks its questions."""
    if not gate.applies_to({qid: column.question for qid, column in outcomes.columns.items()}):
        return None
    if gate.type == "yes":
        return outcomes.yes(gate.questions[0])
    gated = outcomes.composite(gate.questions) if gate.type == "composite" else outcomes.gated(gate.name)
    return outcomes.escalating(gated, gate.escalate)


def check(
    document: Document,
    outcomes: Outcomes,
    rule: Rule = "exact",
    picked_on: Ints | None = None,
    required: Collection[str] = (),
    batches: Sequence[running.Batch] | None = None,
    checks_a_year: int = running.USUAL_CHECKS,
) -> Check:
    """`picked_on` holds the states that the file was measured on, where they are known.

    The running rule weighs `batches`, which are the revision's so far, or else these rows alone.

    It is `ok` only if the gates named in `required` were judged, and no other went without for lack of labels.
    """
    counts = [_count(gate, outcomes, document.get("tolerance", 0)) for gate in gates_in(document)]
    p_values = {
        count.gate.name: count.p_value(count.states.wrong) for count in counts if count.states.covered >= MIN_COVERED
    }
    drifted = significance.holm(p_values, ACCURACY_LEVEL)
    chance = COVERAGE_LEVEL / (checks_a_year if rule == "running" else 1)
    gates = [_judge(count, rule, p_values, drifted, chance / len(counts)) for count in counts]
    if rule == "running":
        if batches is None:
            batches = [batch_of(document, outcomes.take(new_rows(document, outcomes, picked_on)))]
        weights = running.weigh(gates_in(document), batches)
        gates = [_weighed(gate, weights.get(gate.name)) for gate in gates]

    # Wherever one reason is quoted, it is that of the gate which rows follow.
    reasons = [_describe(gate) for gate in leading_first(gates) if gate.status in FALLEN]
    reasons += _unanswered(
        outcomes, {qid for gate in gates for qid in gate.questions}, chance if rule == "running" else 1
    )
    unlike, seen = unlike_published(document, outcomes), _seen(document, outcomes, picked_on)
    warnings = [*unlike, *_new_version(document, outcomes), *seen]
    if rule == "exact" and not all(count.gate.counted for count in counts):
        warnings.append(
            "The file does not record its row counts, so they were worked out from n and the coverage. "
            "False alarms may be more common than 5%."
        )
    doubts = [] if reasons else _doubts(gates, required, len(outcomes))
    if rule == "running" and not reasons:
        doubts += [_suspicion(gate) for gate in leading_first(gates) if _looks_under(gate, gate.floor)]
    status = CheckStatus.FAILED if reasons else CheckStatus.INCONCLUSIVE if doubts else CheckStatus.OK
    return Check(status, rule, reasons + doubts, warnings, gates, as_published=not unlike, same_rows=bool(seen))


def new_rows(document: Document, outcomes: Outcomes, counted: Ints | None) -> Ints:
    """The labeled rows that can count as evidence: each state once, and none that is `counted` or was picked on."""
    index = np.flatnonzero(cases(outcomes))
    index = index[outcomes.first_of_each_state(index)]
    if document.get("provenance", {}).get("states") == outcomes.fingerprint or unlike_published(document, outcomes):
        return index[:0]
    return index if counted is None else index[~np.isin(unsigned(outcomes.state[index]), unsigned(counted))]


def batch_of(document: Document, outcomes: Outcomes, labels_a_year: int = running.LEAST_LABELS) -> running.Batch:
    """Of all these rows, in their order."""
    wrong = {}
    for gate in gates_in(document):
        if gated := gate_rows(outcomes, gate):
            right = gated.sample.correct(document.get("tolerance", 0))[gated.sample.confidence >= gate.threshold]
            wrong[gate.name] = np.where(right, ord("0"), ord("1")).astype(np.uint8).tobytes().decode()
    return running.Batch(wrong, max(labels_a_year, len(outcomes)))


def _weighed(gate: GateCheck, weight: running.Weight | None) -> GateCheck:
    if weight and weight.drifted:
        status = DriftStatus.DRIFTED
    elif gate.status == DriftStatus.COVERAGE_DROPPED:
        status = gate.status
    elif weight is None or weight.rows < MIN_COVERED:
        status = DriftStatus.TOO_FEW_ROWS if gate.covered else DriftStatus.NO_DATA
    else:
        status = DriftStatus.WATCH if weight.evidence >= 1 or _looks_under(gate, weight.floor) else DriftStatus.HOLDS
    figures: dict[str, Any] = (
        {"floor": weight.floor, "evidence": weight.evidence, "alarm": weight.level} if weight else {}
    )
    return replace(gate, status=status, detectable_drop=None, **figures)


def _looks_under(gate: GateCheck, floor: float | None) -> bool:
    """On these rows alone. That raises no alarm, but it is no pass either."""
    return clearly_under(Share.of(gate.covered - gate.now.wrong, gate.covered), floor or 0)


def _suspicion(gate: GateCheck) -> str:
    return (
        f"{_subject(gate)} is at {gate.accuracy:.1%} on these {gate.covered:,} rows, under its floor of "
        f"{gate.floor:.1%}. The evidence has yet to reach the alarm: more labels will tell."
    )


def _doubts(gates: list[GateCheck], required: Collection[str], rows: int) -> list[str]:
    unjudged = [gate for gate in leading_first(gates) if gate.status not in STANDING]
    if len(unjudged) == len(gates):
        return [f"No gate could be judged: each needs {MIN_COVERED} labeled rows at or above its threshold."]
    return [
        f"{_subject(gate)} could not be judged: {gate.now.n:,} of the {rows:,} rows are labeled and answered for it, "
        f"and it needs {MIN_COVERED} different ones at or above its threshold."
        for gate in unjudged
        if gate.name in required or gate.now.n < MIN_COVERED
    ]


def _subject(gate: GateCheck) -> str:
    return "The composite gate" if gate.name == COMPOSITE else f"The gate {gate.name}"


def _describe(gate: GateCheck) -> str:
    """Which gate fell, how far, and on how many rows."""
    name = _subject(gate)
    if gate.status == DriftStatus.COVERAGE_DROPPED:
        return f"{name} covers {gate.coverage:.1%} of {gate.now.n:,} rows, down from {gate.then.coverage:.1%}."
    measure = "precision" if gate.type == "yes" else "accuracy"
    if gate.floor is not None:
        here = f", and is at {gate.accuracy:.1%} on these {gate.covered:,} rows" if gate.covered else ""
        return f"{name} has fallen under its floor of {gate.floor:.1%} {measure}{here}."
    points = (gate.recorded - (gate.accuracy or 0)) * 100
    fall = f"from {gate.recorded:.1%} to {gate.accuracy:.1%}"
    return f"{name} fell {points:.1f} points in {measure}, {fall}, on {gate.covered:,} rows."


def _count(gate: FileGate, outcomes: Outcomes, tolerance: int) -> _Counts:
    then = Side.published(gate)
    gated = gate_rows(outcomes, gate)
    if gated is None:
        return _Counts(gate, then, Side.of(0, 0, 0), Side.of(0, 0, 0))
    sample = gated.sample
    covered = sample.confidence >= gate.threshold
    wrong = covered & ~sample.correct(tolerance)
    now = Side.of(sample.rows, int(covered.sum()), int(wrong.sum()))
    states = Side.of(sample.states, int(covered[sample.first].sum()), int(wrong[sample.first].sum()))
    return _Counts(gate, then, now, states)


def _judge(count: _Counts, rule: Rule, p_values: dict[str, float], drifted: set[str], chance: float) -> GateCheck:
    gate, now = count.gate, count.now
    covered = now.covered if rule == "classic" else count.states.covered

    def alarms(wrong: int) -> bool:
        if rule == "classic":
            return significance.classic_drift(gate.accuracy, wrong, covered)
        return count.p_value(wrong) <= ACCURACY_LEVEL / len(p_values)

    judged = covered >= MIN_COVERED
    flagged = judged and significance.classic_drift(gate.accuracy, now.wrong, now.covered)
    if (rule == "classic" and flagged) or (rule == "exact" and gate.name in drifted):
        status = DriftStatus.DRIFTED
    elif _lost_coverage(count.then, count.states, chance):
        status = DriftStatus.COVERAGE_DROPPED
    elif not judged:
        status = DriftStatus.TOO_FEW_ROWS if covered else DriftStatus.NO_DATA
    else:
        status = DriftStatus.WATCH if flagged else DriftStatus.HOLDS
    return GateCheck(
        gate.name,
        gate.type,
        gate.questions,
        status,
        gate.threshold,
        recorded=gate.accuracy,
        accuracy=now.accuracy,
        coverage=now.coverage,
        covered=now.covered,
        then=count.then,
        now=now,
        p_value=p_values.get(gate.name) if rule == "exact" else None,
        detectable_drop=significance.detectable_drop(gate.accuracy, covered, alarms) if judged else None,
        target=gate.target,
        above_target=_above(count.states, gate.target) if gate.target and now.covered else None,
    )


def _lost_coverage(then: Side, now: Side, level: float) -> bool:
    if now.coverage is None or now.coverage * then.n >= COVERAGE_KEPT * then.covered:
        return False
    return significance.fisher_rise(then.n - then.covered, then.n, now.n - now.covered, now.n) <= level


def _above(now: Side, target: float) -> Literal["yes", "no", "unclear"]:
    low, high = now.accuracy_range
    return "yes" if low >= target else "no" if high < target else "unclear"


def _unanswered(outcomes: Outcomes, ids: set[str], chance: float) -> list[str]:
    columns = [column for qid, column in outcomes.columns.items() if qid in ids]
    labeled = int(np.logical_or.reduce([column.labeled for column in columns]).sum())
    unanswered = int(np.logical_or.reduce([column.unanswered for column in columns]).sum())
    if (
        unanswered <= MOST_UNANSWERED * labeled
        or significance.binomial_rise(unanswered, labeled, MOST_UNANSWERED) > chance
    ):
        return []
    return [f"{unanswered:,} of {labeled:,} labeled rows went unanswered, more than {MOST_UNANSWERED:.0%}."]


def unlike_published(document: Document, outcomes: Outcomes) -> list[str]:
    then, now = source_of(document), outcomes.source
    model = f"The thresholds were measured on the model {then.model}, and these rows on {now.model}."
    return [model] * (then.model != now.model) + [
        f"{qid} was reworded since the thresholds were measured."
        for qid in then.questions
        if qid in now.questions and reworded(then, now, qid)
    ]


def _new_version(document: Document, outcomes: Outcomes) -> list[str]:
    then, now = source_of(document).versions, outcomes.source.versions
    if then and now and set(then) != set(now):
        return [f"The answering model changed from {', '.join(then)} to {', '.join(now)}."]
    return []


def labeled_states(outcomes: Outcomes) -> Ints:
    """No gate is picked or judged on the others."""
    return outcomes.state[cases(outcomes)]


def _seen(document: Document, outcomes: Outcomes, picked_on: Ints | None) -> list[str]:
    states = labeled_states(outcomes)
    seen = len(states) if document.get("provenance", {}).get("states") == outcomes.fingerprint else 0
    if picked_on is not None:
        seen = int(np.isin(unsigned(states), unsigned(picked_on)).sum())
    if seen * 2 <= len(states):
        return []
    which = "These rows are" if seen == len(states) else f"{seen:,} of these {len(states):,} rows are"
    return [
        f"{which} the same rows that the gates were picked on: good for noticing a model change, "
        "but no evidence about today's traffic."
    ]
