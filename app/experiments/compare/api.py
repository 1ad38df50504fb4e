from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db, project_of
from app.core.kit.paging import Page, Paged
from app.core.kit.responses import AsciiJson, verbatim
from app.experiments.compare.differences import wording_diff
from app.experiments.compare.schemas import ComparedRun, ComparisonOut, PairedRow, QueryTerms
from app.experiments.compare.service import RunPair
from jevboard.evals.compare import Change

router = api_router("Compare")

_OWN = ComparedRun.model_fields.keys() - {"project"}


@router.get("/compare")
def compare_runs(actor: Viewer, session: Db, terms: QueryTerms) -> ComparisonOut:
    """Compare two runs, paired on state and question id: what b fixes and breaks, and whether that is noise."""
    comparison = RunPair(session, actor, terms)
    a, b = (
        ComparedRun(project=project_of(session, run).slug, **{name: getattr(run, name) for name in _OWN})
        for run in comparison.runs
    )
    questions = comparison.questions
    return ComparisonOut(
        a=a,
        b=b,
        tolerance=terms.tolerance,
        repeat=comparison.is_repeat,
        questions=questions,
        wording={qid: wording_diff(*comparison.runs, qid) for qid, result in questions.items() if result.reworded},
        warnings=comparison.warnings(),
    )


@router.get("/compare/rows", response_model=Page[PairedRow])
def list_compared_rows(
    actor: Viewer, session: Db, terms: QueryTerms, window: Paged, question: str, change: Change = Change.FLIPPED
) -> AsciiJson:
    """List the rows behind one of a comparison's counts, with both runs' answers."""
    return verbatim(RunPair(session, actor, terms).rows(question, change, window))
