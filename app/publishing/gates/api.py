from typing import Any

from pydantic import BaseModel

from app.core.db.tables.runs import RunStatus
from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db, project_of
from app.publishing.gates.cascade import Whole, whole_of
from app.publishing.gates.explorer import Costs, Explorer, Focus, gate_named
from app.publishing.gates.service import draft_of
from app.publishing.revisions.channels import next_number
from app.runs.asking.lookup import PathRun
from jevboard.evals.curves import Point
from jevboard.evals.explorer import Group
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import Gate

router = api_router("Thresholds")


class RecommendationOut(BaseModel):
    """`document` is the file that publishing would write, and `refusals` say why it could not be published."""

    gates: list[Gate]
    limiting_question: str | None
    partial: bool
    refusals: list[str]
    warnings: list[str]
    document: dict[str, Any]


class Exploration(Focus, Goal):
    pass


class ExplorationOut(BaseModel):
    """All but `gate` is measured on all rows, with no guard. `goal` publishes the chosen threshold as that gate."""

    gate: Gate
    chosen: Point
    points: list[Point]
    by_option: list[Group]
    by_slice: list[Group]
    costs: Costs | None
    cascade: Whole | None
    goal: dict[str, Any] | None


@router.post("/runs/{run_id}/recommendations")
def recommend_gates(_: Viewer, session: Db, run: PathRun, goal: Goal) -> RecommendationOut:
    """Recommend gates for a goal. Nothing is stored or published."""
    draft = draft_of(session, run, goal)
    return RecommendationOut(
        gates=draft.gates,
        limiting_question=draft.limiting_question,
        partial=run.status != RunStatus.DONE,
        refusals=draft.refusals,
        warnings=draft.warnings,
        document=draft.document(next_number(session, project_of(session, run))),
    )


@router.post("/runs/{run_id}/explorer")
def explore_gate(_: Viewer, session: Db, run: PathRun, asked: Exploration) -> ExplorationOut:
    """Look at one of a goal's gates at any threshold: its curve, its accuracy by group, its cost and the cascade."""
    gate = gate_named(draft_of(session, run, asked).gates, asked.gate)
    explorer = Explorer(session, run, asked, gate, asked, [] if gate.threshold is None else [gate.threshold])
    return ExplorationOut(
        gate=gate,
        chosen=explorer.chosen,
        points=explorer.points,
        by_option=explorer.by_option,
        by_slice=explorer.by_slice,
        costs=explorer.costs,
        cascade=whole_of(explorer),
        goal=explorer.publishing_goal.stated() if explorer.publishing_goal else None,
    )
