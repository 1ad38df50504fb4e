"""The part of a report that needs no labels, for a run that asked every row."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import PRODUCTION, Channel
from app.core.kit.lists import lists_as_typed
from app.runs.asking.columns import outcomes_of, with_groups
from jevboard.evals.applying import leading_first
from jevboard.evals.contract import gates_in, grouped_by
from jevboard.evals.drift import unlike_published
from jevboard.evals.mix import GateCoverage, QuestionMix, gate_coverages, question_mix
from jevboard.evals.questions import COMPOSITE, gated_ids


@dataclass(frozen=True)
class Mix:
    """`gates` are those of the `revision` that is live in production. `warnings` say where it asked something else."""

    questions: dict[str, QuestionMix]
    composite: QuestionMix | None
    revision: int | None
    gates: list[GateCoverage]
    warnings: list[str]

    def of(self, name: str) -> QuestionMix:
        return self.composite if name == COMPOSITE and self.composite else self.questions[name]


def mix_of(session: Session, run: Run) -> Mix | None:
    if not run.unlabeled:
        return None
    outcomes = outcomes_of(session, run)
    mixes = {name: question_mix(outcomes, name) for name in outcomes.gate_names}
    composite = mixes.pop(COMPOSITE, None)
    live = session.scalar(select(Channel).where(Channel.project_id == run.project_id, Channel.name == PRODUCTION))
    if live is None:
        return Mix(mixes, composite, None, [], [])
    document = live.revision.document
    gates = gate_coverages(with_groups(session, run, outcomes, grouped_by(document)), leading_first(gates_in(document)))
    return Mix(mixes, composite, live.revision.number, gates, unlike_published(document, outcomes) if gates else [])


def covered_rows(run: Run, gate: GateCoverage) -> dict[str, Any] | None:
    """Return the filters for the rows that pass a gate, or None for a group or a composite of other questions."""
    if gate.by:
        return None
    if gate.type == "yes":
        return {"question": gate.questions[0], "min_yes": gate.cut}
    if gate.type == "composite" and (len(gate.questions) < 2 or sorted(gate.questions) != gated_ids(run.questions)):
        return None
    return {"question": gate.name, "min_confidence": gate.cut, "without": lists_as_typed(gate.escalate)}
