"""Whether a published thresholds.json still holds on other rows. Every gate is applied as it is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np

from jevboard.evals import drift_rules, running, significance
from jevboard.evals.applying import leading_first, on_its_measures
from jevboard.evals.arrays import Ints, some, unsigned
from jevboard.evals.compare import reworded
from jevboard.evals.contract import Document, FileGate, asks_same_model, gates_in, grouped_by, source_of
from jevboard.evals.drift_rules import MIN_COVERED, Finding, GateCounts, Side
from jevboard.evals.evidence import (
    NOT_COVERED,
    WRONG,
    Batch,
    first_seen,
    grouping_of,
    labeled_for,
    mark_all,
    mark_rows,
    rows_for,
)
from jevboard.evals.groups import NO_GROUP, subject_of
from jevboard.evals.health_words import missed_in_words
from jevboard.evals.house_rule import cases
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import COMPOSITE
from jevboard.evals.versions import versions_differ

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

COVERAGE_LEVEL = 0.01
COVERAGE_KEPT = 0.9
MOST_UNANSWERED = 0.1
_NAMED = 5  # of the promises that could not be judged
_UNCOUNTED = (
    "These gates do not record their row counts, so those were worked out from the share handled. "
    "False alarms may be more common than 5%."
)


@dataclass(frozen=True)
class GateCheck:
    """`now` counts every row; the exact rule tests each state once.

    `detectable_drop` is the smallest fall in accuracy that this many rows would show four times in five.
    `above_target` is `yes` or `no` where the whole range of the accuracy says so, else `unclear`.
    Under the running rule, `evidence` is what all counted rows say against its `floor`; at `alarm` it has drifted.

    A `promise` is one that a policy keeps. That of a group (`by`) is counted on the group's rows. A limit on misses
    has its question and answer in `missed`: it covers the rows that truly have the answer, and a miss is a wrong row.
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
    promise: bool = False
    by: str | None = None
    missed: tuple[str, str] | None = None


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


def check(
    document: Document,
    outcomes: Outcomes,
    rule: Rule = "exact",
    picked_on: Ints | None = None,
    *,
    counts: Sequence[GateCounts] | None = None,
    required: Collection[str] = (),
    batches: Sequence[Batch] | None = None,
    checks_a_year: int = running.USUAL_CHECKS,
) -> Check:
    """Apply a file to labeled rows. `picked_on` holds the states that it was measured on, where they are known.

    The gates are counted on all the rows, unless the caller has its own `counts`. The running rule weighs `batches`,
    which are the revision's so far, or else these rows alone. The check is `ok` only if the gates named in `required`
    and a policy's promises were judged, and no other went without for lack of labels. A file with a gate for each
    value of a meta field needs that field in `outcomes.meta`.
    """
    counts = count_gates(document, outcomes) if counts is None else counts
    if repeats := rule == "running":  # it expects many checks in a year, and allows for chance in all of them
        alarms = running.weigh(document, [_only_batch(document, outcomes, picked_on)] if batches is None else batches)
        findings = {count.gate.name: drift_rules.running(count, alarms.get(count.gate.name)) for count in counts}
    elif rule == "exact":
        findings = drift_rules.exact(counts)
    else:
        findings = {count.gate.name: drift_rules.classic(count) for count in counts}
    chance = COVERAGE_LEVEL / (checks_a_year if repeats else 1)
    gates = [_gate_check(count, findings[count.gate.name], chance / len(counts)) for count in counts]

    # Wherever one reason is quoted, it is that of the gate which rows follow.
    reasons = [_describe(gate) for gate in leading_first(gates) if gate.status in FALLEN]
    asked = {qid for gate in gates for qid in gate.questions}
    reasons += _unanswered(on_its_measures(document, outcomes), asked, chance if repeats else 1)
    unlike, seen = unlike_published(document, outcomes), _seen(document, outcomes, picked_on)
    warnings = [*unlike, *_new_version(document, outcomes), *seen, *_ungrouped(document, outcomes)]
    if rule == "exact" and not all(count.gate.counted for count in counts):
        warnings.append(_UNCOUNTED)
    doubts = _doubts(gates, required, len(outcomes))
    doubts += [_suspicion(gate) for gate in leading_first(gates) if findings[gate.name].looks_under]
    status = CheckStatus.FAILED if reasons else CheckStatus.INCONCLUSIVE if doubts else CheckStatus.OK
    return Check(status, rule, reasons or doubts, warnings, gates, as_published=not unlike, same_rows=bool(seen))


def count_gates(document: Document, outcomes: Outcomes) -> list[GateCounts]:
    """Count each gate on the rows that are labeled for it. An unanswered row is one that it does not cover."""
    counts = []
    for gate in gates_in(document):
        index = np.flatnonzero(labeled_for(outcomes, gate))
        marks = mark_rows(document, outcomes, gate)[index]
        first = marks[outcomes.first_of_each_state(index)]
        counts.append(GateCounts(gate, Side.published(gate), side_of(marks, len(marks)), side_of(first, len(first))))
    return counts


def coverage_of(document: Document, gate: FileGate, drawn: Outcomes) -> tuple[int, int]:
    """Count the rows that a gate covers, with a label or without, and the rows that it is for."""
    as_answered = drawn.relabeled(np.stack([column.predicted for column in drawn.columns.values()]))
    return int((mark_rows(document, as_answered, gate) != NOT_COVERED).sum()), int(rows_for(drawn, gate).sum())


def count_sample(gate: FileGate, marks: Ints | None, coverage: tuple[int, int]) -> GateCounts:
    """Count a gate on an audit, which may have labels for only some of the rows that it drew.

    `marks` are of the labeled rows. `coverage` needs no label, so it is of all the drawn rows, and `n` is as many of
    those as the labeled ones stand for.
    """
    if marks is None:
        return GateCounts(gate, Side.published(gate), Side.of(0, 0, 0), Side.of(0, 0, 0))
    (hits, drawn), covered = coverage, int((marks != NOT_COVERED).sum())
    now = side_of(marks, covered if gate.missed else round(covered * drawn / hits) if hits else max(drawn, covered))
    return GateCounts(gate, Side.published(gate), now, now)


def side_of(marks: Ints, rows: int) -> Side:
    return Side.of(rows, int((marks != NOT_COVERED).sum()), int((marks == WRONG).sum()))


def can_be_evidence(document: Document, outcomes: Outcomes) -> bool:
    """Say whether rows were asked as the file's were, and are not the very rows that it was picked on."""
    return not (_are_its_own_rows(document, outcomes) or unlike_published(document, outcomes))


def _only_batch(document: Document, outcomes: Outcomes, picked_on: Ints | None) -> Batch:
    counted = first_seen(outcomes, [] if picked_on is None else [picked_on]) & can_be_evidence(document, outcomes)
    return Batch(np.zeros(len(outcomes), np.int64), mark_all(document, outcomes), counted)


def _gate_check(count: GateCounts, finding: Finding, chance: float) -> GateCheck:
    gate, now, alarm = count.gate, count.now, finding.alarm
    if finding.drifted:
        status = DriftStatus.DRIFTED
    elif not gate.missed and _lost_coverage(count.then, count.states, chance):
        status = DriftStatus.COVERAGE_DROPPED
    elif finding.rows < MIN_COVERED:
        status = DriftStatus.TOO_FEW_ROWS if now.covered else DriftStatus.NO_DATA
    else:
        status = DriftStatus.WATCH if finding.watched else DriftStatus.HOLDS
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
        p_value=finding.p_value,
        detectable_drop=finding.detectable_drop,
        target=gate.target,
        above_target=_above(count.states, gate.target) if gate.target and now.covered else None,
        floor=alarm.floor if alarm else None,
        evidence=alarm.evidence if alarm else None,
        alarm=alarm.level if alarm else None,
        promise=gate.promise,
        by=gate.by,
        missed=gate.missed,
    )


def _suspicion(gate: GateCheck) -> str:
    found = f"is at {gate.accuracy:.1%} on these {gate.covered:,} rows, under its promise of {gate.floor:.1%}"
    if gate.missed:
        found = f"is {1 - (gate.floor or 0):.1%}, and {_misses(gate)}"
    return f"{_subject(gate)} {found}. That is not yet enough for an alarm: more labels will tell."


def _misses(gate: GateCheck) -> str:
    share = gate.now.wrong / gate.covered
    return f"{gate.now.wrong:,} of these {gate.covered:,} such rows ({share:.1%}) were handled as something else"


def _doubts(gates: list[GateCheck], required: Collection[str], rows: int) -> list[str]:
    unjudged = [gate for gate in leading_first(gates) if gate.status not in STANDING]
    if len(unjudged) == len(gates):
        return [f"No gate could be judged: each needs {MIN_COVERED} labeled rows that it handles."]
    own = [gate for gate in unjudged if gate.by or gate.missed]
    named = ", ".join(f"{gate.name} ({gate.covered:,})" for gate in own[:_NAMED])
    more = f" and {len(own) - _NAMED:,} more" * (len(own) > _NAMED)
    lacking = f"Each promise needs {MIN_COVERED} different labeled rows to be judged. Too few count for {named}{more}."
    return [lacking] * bool(own) + [
        f"{_subject(gate)} could not be judged: {gate.now.n:,} of the {rows:,} rows are labeled and answered for it, "
        f"and it needs {MIN_COVERED} different ones that it handles."
        for gate in unjudged
        if gate not in own and (gate.promise or gate.name in required or gate.now.n < MIN_COVERED)
    ]


def _subject(gate: GateCheck) -> str:
    if gate.missed:
        return f"The limit on misses of {missed_in_words(*gate.missed)}"
    if gate.by:
        return f"The gate for {gate.name}"
    return "The gate of the whole row" if gate.name == COMPOSITE else f"The gate {gate.name}"


def _describe(gate: GateCheck) -> str:
    """Say which gate fell, how far, and on how many rows."""
    name = _subject(gate)
    if gate.status == DriftStatus.COVERAGE_DROPPED:
        return f"{name} handles {gate.coverage:.1%} of {gate.now.n:,} rows, down from {gate.then.coverage:.1%}."
    if gate.missed and gate.floor is not None:
        return f"{name}, {1 - gate.floor:.1%}, is broken{f': {_misses(gate)}' if gate.covered else ''}."
    if gate.missed:
        return f"{name} is at risk: {_misses(gate)}, up from {1 - gate.recorded:.1%}."
    measure = "precision" if gate.type == "yes" else "accuracy"
    if gate.floor is not None:
        here = f", and is at {gate.accuracy:.1%} on these {gate.covered:,} rows" if gate.covered else ""
        return f"{name} has fallen under its promise of {gate.floor:.1%} {measure}{here}."
    points = (gate.recorded - (gate.accuracy or 0)) * 100
    fall = f"from {gate.recorded:.1%} to {gate.accuracy:.1%}"
    return f"{name} fell {points:.1f} points in {measure}, {fall}, on {gate.covered:,} rows."


def _lost_coverage(then: Side, now: Side, level: float) -> bool:
    if now.coverage is None or now.coverage * then.n >= COVERAGE_KEPT * then.covered:
        return False
    return significance.fisher_rise(then.n - then.covered, then.n, now.n - now.covered, now.n) <= level


def _above(now: Side, target: float) -> Literal["yes", "no", "unclear"]:
    low, high = now.accuracy_range
    return "yes" if low >= target else "no" if high < target else "unclear"


def _unanswered(outcomes: Outcomes, ids: set[str], chance: float) -> list[str]:
    if not (columns := [column for qid, column in outcomes.columns.items() if qid in ids]):
        return []
    labeled = int(some(column.labeled for column in columns).sum())
    unanswered = int(some(column.unanswered for column in columns).sum())
    if (
        unanswered <= MOST_UNANSWERED * labeled
        or significance.binomial_rise(unanswered, labeled, MOST_UNANSWERED) > chance
    ):
        return []
    return [f"{unanswered:,} of {labeled:,} labeled rows went unanswered, more than {MOST_UNANSWERED:.0%}."]


def _ungrouped(document: Document, outcomes: Outcomes) -> list[str]:
    """Say so where rows have no group, since every gate's figures pass over them."""
    if (by := grouped_by(document)) is None:
        return []
    known = {value for group in document["policy"]["groups"] for value in group["values"]}
    name, grouping, labeled = subject_of(by), grouping_of(outcomes, by), cases(outcomes)
    if (grouping.codes == NO_GROUP).all():
        return [f"The gates go by {name}, which none of these rows has."]
    if (strays := int((labeled & ~grouping.among(known)).sum())) <= MOST_UNANSWERED * labeled.sum():
        return []
    return [f"{strays:,} of {int(labeled.sum()):,} labeled rows have a missing or unknown {name}, and so escalate."]


def unlike_published(document: Document, outcomes: Outcomes) -> list[str]:
    then, now = source_of(document), outcomes.source
    model = f"The gates were measured on the model {then.model}, and these rows on {now.model}."
    return [model] * (not asks_same_model(document, now.model)) + [
        f"{qid} was reworded since the gates were measured."
        for qid in then.questions
        if qid in now.questions and reworded(then, now, qid)
    ]


def _new_version(document: Document, outcomes: Outcomes) -> list[str]:
    then, now = source_of(document).versions, outcomes.source.versions
    if versions_differ(then, now):
        return [f"The answering model changed from {', '.join(then)} to {', '.join(now)}."]
    return []


def labeled_states(outcomes: Outcomes) -> Ints:
    """Give the states of the labeled rows. No gate is picked or judged on the others."""
    return outcomes.state[cases(outcomes)]


def _are_its_own_rows(document: Document, outcomes: Outcomes) -> bool:
    return bool(document.get("provenance", {}).get("states") == outcomes.fingerprint)


def _seen(document: Document, outcomes: Outcomes, picked_on: Ints | None) -> list[str]:
    states = labeled_states(outcomes)
    seen = len(states) if _are_its_own_rows(document, outcomes) else 0
    if picked_on is not None:
        seen = int(np.isin(unsigned(states), unsigned(picked_on)).sum())
    if seen * 2 <= len(states):
        return []
    which = "These rows are" if seen == len(states) else f"{seen:,} of these {len(states):,} rows are"
    return [
        f"{which} the same rows that the gates were picked on: good for noticing a model change, "
        "but no proof of today's traffic."
    ]
