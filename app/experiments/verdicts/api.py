from typing import Annotated

from fastapi import Depends, Query

from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db, Id
from app.core.kit.paging import Page, Paged
from app.core.kit.responses import AsciiJson, verbatim
from app.experiments.baselines.service import find_baseline
from app.experiments.verdicts.schemas import Case, CaseFilter, VerdictOut
from app.experiments.verdicts.service import Judgement, judge_run, list_cases
from app.runs.asking.lookup import PathRun

router = api_router("Baselines")


def _judged(
    session: Db,
    run: PathRun,
    baseline_id: Annotated[Id | None, Query(description="Without one, the most common label.")] = None,
) -> Judgement:
    return judge_run(session, run, None if baseline_id is None else find_baseline(session, baseline_id, run.project_id))


Judged = Annotated[Judgement, Depends(_judged)]


@router.get("/runs/{run_id}/verdict")
def read_verdict(_: Viewer, judged: Judged) -> VerdictOut:
    """Judge a finished run against a baseline under the house rule, with no partial credit."""
    return VerdictOut(
        **vars(judged.result),
        baseline_id=judged.baseline.id if judged.baseline else None,
        baseline=judged.baseline_name,
        written_after_run=judged.written_after_run,
        before_relabels=judged.before_relabels,
        warnings=judged.warnings,
    )


@router.get("/runs/{run_id}/verdict/cases", response_model=Page[Case])
def read_cases(
    _: Viewer, session: Db, judged: Judged, window: Paged, which: Annotated[CaseFilter, Depends()]
) -> AsciiJson:
    """List the cases behind a verdict, by which side got the whole row, or one question, right."""
    return verbatim(list_cases(session, judged, window, which))
