"""Whether a second run is really worse than the first, with one chance of a false alarm for all that is tested."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jevboard.evals.arrays import Ints, Mask, unsigned
from jevboard.evals.compare import SIGNIFICANCE, Finding, Pairing, QuestionComparison, finding_of, mcnemar
from jevboard.evals.contract import Document, FileGate, gates_in
from jevboard.evals.drift import COVERAGE_KEPT, COVERAGE_LEVEL, MOST_UNANSWERED
from jevboard.evals.drift_rules import ACCURACY_LEVEL
from jevboard.evals.evidence import labeled_for, passing
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.significance import holm


@dataclass(frozen=True)
class GateChange:
    """A published gate on the `paired` states that both runs have labels for. `covered` is (a, b)."""

    name: str
    threshold: float
    paired: int
    covered: tuple[int, int]
    p_value: float
    dropped: bool


@dataclass(frozen=True)
class Regression:
    """`worse` are the questions that are so beyond chance. `doubts` say why finding nothing would mean nothing."""

    worse: list[str]
    gates: list[GateChange]
    doubts: list[str]
    warnings: list[str]

    @property
    def found(self) -> bool:
        return bool(self.worse) or any(gate.dropped for gate in self.gates)


def beyond_chance(questions: Mapping[str, QuestionComparison | Pairing], finding: Finding) -> list[str]:
    """Name the questions whose verdict is this finding, even under Holm's correction over all of them.

    One with too few changed rows for any verdict cannot raise a false alarm, so it takes no share.
    """
    p_values = {
        qid: mcnemar(found.fixes, found.breaks) / 2 if finding_of(found.fixes, found.breaks) == finding else 1.0
        for qid, found in questions.items()
        if mcnemar(0, found.fixes + found.breaks) < SIGNIFICANCE
    }
    return sorted(holm(p_values, ACCURACY_LEVEL))


def overall(questions: Mapping[str, QuestionComparison | Pairing]) -> Finding:
    """Give one verdict on run b. A question that is worse outweighs any that is better."""
    if not any(found.paired for found in questions.values()):
        return Finding.UNPAIRED
    return next((way for way in (Finding.WORSE, Finding.BETTER) if beyond_chance(questions, way)), Finding.NOISE)


def regression(
    a: Outcomes, b: Outcomes, questions: Mapping[str, QuestionComparison | Pairing], document: Document | None = None
) -> Regression:
    """Test whether run b is worse. As in a drift check, accuracy is tested at 4% and the gates' coverage at 1%."""
    live = [gate for gate in gates_in(document) if not gate.missed] if document else []
    changes = {gate.name: _change(a, b, gate, COVERAGE_LEVEL / len(live)) for gate in live}
    gates = [change for change in changes.values() if change]
    doubts = [f"B left {why}." for qid in a.columns if qid in b.columns and (why := _unanswered(a, b, qid))]
    if overall(questions) == Finding.UNPAIRED:
        doubts.append("No text was scored on the same question in both runs.")
    elif document and not gates:
        doubts.append("None of the file's gates is for a question that A has labels for.")
    warnings = [
        f"{qid} was not compared: no text was scored on it in both runs."
        for qid in questions
        if not questions[qid].paired
    ]
    warnings += [f"The gate {name} was not compared: A has no rows for it." for name in changes if not changes[name]]
    return Regression(beyond_chance(questions, Finding.WORSE), gates, doubts, warnings)


def _change(a: Outcomes, b: Outcomes, gate: FileGate, level: float) -> GateChange | None:
    """Compare a gate's coverage in two runs.

    An unanswered row is not covered, and a run that lacks the gate's question covers no row.
    """
    if (first := _covered(a, gate)) is None:
        return None
    states, before = first
    after = np.zeros_like(before)
    if second := _covered(b, gate):
        _, in_a, in_b = np.intersect1d(states, second[0], assume_unique=True, return_indices=True)
        before, after = before[in_a], second[1][in_b]
    if not len(before):
        return None
    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    p_value = mcnemar(gained, lost) / 2 if lost > gained else 1.0
    covered = int(before.sum()), int(after.sum())
    dropped = covered[1] < COVERAGE_KEPT * covered[0] and p_value <= level
    return GateChange(gate.name, gate.threshold, len(before), covered, p_value, dropped)


def _covered(outcomes: Outcomes, gate: FileGate) -> tuple[Ints, Mask] | None:
    """Return the states that are labeled for the gate, and whether the gate covers the first row of each."""
    if not gate.applies_to(outcomes.source.questions):
        return None
    index = np.flatnonzero(labeled_for(outcomes, gate))
    index = index[outcomes.first_of_each_state(index)]
    return unsigned(outcomes.state[index]), passing(outcomes, gate)[index]


def _unanswered(a: Outcomes, b: Outcomes, qid: str) -> str | None:
    """Say so if b left too many of a's states unanswered.

    Pairing passes over those rows, so a wording that Jev rejects would otherwise look as good as ever.
    """
    scored = np.unique(unsigned(a.state[a.columns[qid].scored]))
    lost = int(np.isin(scored, unsigned(b.state[b.columns[qid].unanswered])).sum())
    if lost <= MOST_UNANSWERED * len(scored):
        return None
    return f"{qid} unanswered on {lost:,} of the {len(scored):,} texts that A scored"
