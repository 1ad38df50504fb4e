from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db, project_of
from app.publishing.gates.cascade import whole_of
from app.publishing.gates.explorer import Explorer, gate_named
from app.publishing.gates.schemas import Exploration, ExplorationOut, RecommendationOut
from app.publishing.gates.service import draft_of
from app.publishing.revisions.channels import next_number
from app.runs.asking.lookup import PathRun
from jevboard.evals.goals import Goal

router = api_router("Thresholds")


@router.post("/runs/{run_id}/recommendations")
def recommend_gates(_: Viewer, session: Db, run: PathRun, goal: Goal) -> RecommendationOut:
    """Recommend gates for a goal. Nothing is stored or published."""
    draft = draft_of(session, run, goal)
    return RecommendationOut(
        gates=draft.gates,
        limiting_question=draft.limiting_question,
        partial=run.status != "done",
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
