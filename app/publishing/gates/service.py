"""A run's gates for one goal, and the file that they would make."""

from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunPurpose
from app.core.kit import wording
from app.publishing.gates.certifying import FOR_A_CANDIDATE, Conditions, conditions_of
from app.runs.asking.columns import evidence_of, outcomes_of, with_groups
from app.runs.asking.details import has_labels, lacks_labels
from app.runs.asking.models import is_demo
from app.runs.asking.notices import BIASED
from app.runs.queues.by_group import require_field
from app.runs.reports.relabels import Relabels, relabels_of
from jevboard.evals.applying import leading_first
from jevboard.evals.contract import Document, FileGate, build_document, gates_in, together
from jevboard.evals.escalating import gates_for
from jevboard.evals.goals import Goal
from jevboard.evals.questions import COMPOSITE
from jevboard.evals.recommend import Gate, GateStatus, limiting_question, recommend
from jevboard.evals.samples import Evidence
from jevboard.evals.scoring import substitute_warnings
from jevboard.jev.demo import DEMO_ALIAS

NO_GATES = "This goal has no gates: a yes precision is for yes/no questions, and this run has none."


@dataclass(frozen=True)
class Draft:
    run: Run
    goal: Goal
    evidence: Evidence
    gates: list[Gate]
    conditions: Conditions

    def document(self, revision: int) -> Document:
        return build_document(self.evidence, self.goal, self.gates, revision=revision)

    @cached_property
    def published(self) -> dict[str, FileGate]:
        """Its usable gates as the file would record them, which is how every page gives them."""
        usable = {part.name for gate in self.gates for part in gate.parts if part.usable}
        gates = [gate for gate in gates_in(self.document(0)) if gate.name in usable]
        groups = [gate for gate in gates if gate.values]
        return {gate.name: gate for gate in gates + ([together(groups)] if groups else [])}

    @property
    def promise(self) -> Gate | None:
        """The gate that a row follows under the goal's promises, if it has any."""
        return next((gate for gate in self.gates if gate.promise), None)

    @property
    def limiting_question(self) -> str | None:
        """The question that holds the composite back, once there are enough rows to say."""
        judged = any(gate.name == COMPOSITE and gate.status != GateStatus.REFUSED for gate in self.gates)
        return limiting_question(self.evidence, self.goal) if judged else None

    @property
    def refusals(self) -> list[str]:
        """Why this cannot be published, even by force."""
        reasons = run_refusals(self.run)
        if not self.gates:
            reasons.append(NO_GATES)
        elif self.conditions.obstacles and not any(part.by_hand for gate in self.gates for part in gate.parts):
            reasons += ["These rows cannot certify a gate. They give best estimates only.", *self.conditions.obstacles]
        elif (row := self.promise) and (unkept := [each for each in (row, *row.limits) if not each.usable]):
            reasons += ["No gate keeps every promise.", *dict.fromkeys(each.reason or "" for each in unkept)]
        elif not any(gate.usable for gate in self.gates):
            reasons.append("This goal gives no gate.")
            reasons += [f"{wording.gate_name(gate.name)}: {gate.reason}" for gate in self.gates]
        return reasons

    @property
    def warnings(self) -> list[str]:
        return self.run.caveats + [BIASED] * self.run.biased + substitute_warnings(self.evidence.source.substituted)

    @property
    def under_goal(self) -> list[str]:
        """Where the file's figures, as pages round them, fall short of the goal."""
        lines, limit = [], self.goal.max_escalation
        for gate in leading_first(gates_in(self.document(0))):
            name, escalated = f"{wording.gate_name(gate.name)} at {wording.cut(gate.threshold)}", 1 - gate.handled
            if gate.target and round(gate.accuracy, 3) < round(gate.target, 3):
                measured = f"{wording.percent(gate.accuracy)} {'precise' if gate.type == 'yes' else 'accurate'}"
                lines.append(f"{name} is {measured}, under the goal of {wording.target(gate.target)}.")
            elif not gate.target and limit is not None and round(escalated, 3) > round(limit, 3):
                over = f"over the limit of {wording.target(limit)}"
                lines.append(f"{name} escalates {wording.percent(escalated)}, {over}.")
            if self.goal.certify and gate.by_hand:
                lines.append(f"{name} was set by hand, so it is not certified.")
        return lines


def draft_of(session: Session, run: Run, goal: Goal) -> Draft:
    conditions = conditions_of(session, run, goal)
    tested, outcomes = goal.among(conditions.tries), conditions.relabels.before if conditions.relabels else None
    evidence = outcomes.evidence() if outcomes else evidence_of(session, run, merged=goal.guard != "holdout")
    evidence = _naming_the_demo(evidence)
    require_field(run, goal.by)
    if goal.escalate or goal.has_promises:
        gates = gates_for(with_groups(session, run, outcomes or outcomes_of(session, run), goal.by), tested, evidence)
    else:
        gates = recommend(evidence, tested)
    return Draft(run, goal, evidence, [conditions.applied(gate, goal) for gate in gates], conditions)


def without_relabels(session: Session, draft: Draft) -> tuple[Relabels | None, list[Gate]]:
    """Find the labels that were changed to agree with the model, and the gates that the goal picks without that."""
    if draft.goal.certify:
        return draft.conditions.relabels, draft.gates if draft.conditions.relabels else []
    relabels = relabels_of(session, draft.run)
    if not relabels:
        return None, []
    return relabels, gates_for(with_groups(session, draft.run, relabels.before, draft.goal.by), draft.goal)


def run_refusals(run: Run) -> list[str]:
    """List the reasons why nothing can be published from this run, whatever the goal."""
    reasons = []
    if run.status != "done":
        reasons.append(f"The run is unfinished: it is {run.status}, with {run.rows_done:,} of {run.rows:,} rows done.")
    if not has_labels(run):
        reasons.append(lacks_labels(run, "A gate"))
    if run.purpose == RunPurpose.TRIAL:
        reasons.append("The run tried a wording on picked rows. Run its wording on all of them, and publish that.")
    if run.purpose == RunPurpose.CANDIDATE:
        reasons.append(FOR_A_CANDIDATE)
    if len(run.answered_by) > 1:
        versions = ", ".join(map(str, run.answered_by))
        reasons.append(f"The run mixes model versions ({versions}). Ask it again under one version.")
    return reasons


def _naming_the_demo(evidence: Evidence) -> Evidence:
    """Name the demo model wherever it answered, so that gates measured on it never load as Jev's."""
    source = evidence.source
    if is_demo(source.model) or not any(map(is_demo, source.versions)):
        return evidence
    return replace(evidence, source=replace(source, model=DEMO_ALIAS))
