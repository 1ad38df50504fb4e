from typing import Annotated

from fastapi import Depends, Form, Query, Response
from sqlalchemy.orm import Session

from app.core.db.tables.jobs import Job
from app.core.jobs.waiting import WhenDone
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Name
from app.core.kit.lookup import Db, Id, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.responses import AsciiJson, verbatim
from app.data.imports.schemas import PreviewOut, SentFile
from app.data.imports.staging import start_unstaged
from app.experiments.baselines import service
from app.experiments.baselines.lookup import PathBaseline
from app.experiments.baselines.schemas import (
    BaselineChanges,
    BaselineOut,
    Case,
    CaseFilter,
    FileTrial,
    NewBaseline,
    RulesTried,
    Trial,
    VerdictOut,
)
from app.experiments.baselines.screening import screen
from app.experiments.baselines.service import find_baseline
from app.experiments.baselines.trials import preview_rules
from app.experiments.baselines.uploads import PredictionsOrder
from app.experiments.baselines.verdicts import Judgement, judge_run, list_cases
from app.runs.asking.lookup import PathRun

router = api_router("Baselines")


@router.post("/projects/{slug}/baselines", status_code=201)
def create_baseline(actor: Editor, session: Db, project: PathProject, new: NewBaseline) -> BaselineOut:
    """Write a baseline of keyword rules, look-ups and counts. It can never be changed."""
    return BaselineOut.model_validate(service.create_baseline(session, actor, project, new))


@router.post("/projects/{slug}/baselines/preview", response_model=RulesTried)
def preview_baseline(_: Viewer, session: Db, project: PathProject, trial: Trial) -> AsciiJson:
    """Try rules on a dataset's first 1,000 rows, without saving them."""
    return verbatim(preview_rules(session, project, trial))


@router.post(
    "/projects/{slug}/baselines/import", status_code=201, max_body_size=MAX_UPLOAD_BYTES, response_model=BaselineOut
)
def import_baseline(
    actor: Editor,
    session: Db,
    project: PathProject,
    sent: SentFile,
    name: Annotated[Name | None, Form()] = None,
    fallback: Annotated[bool, Form(description="A cascade's fallback judges a run only where it is named.")] = False,
) -> Response:
    """Make a baseline of your own code's predictions: a file shaped like a dataset, with them as its labels."""
    order = PredictionsOrder(**sent.reading(project), name=name, fallback=fallback)

    def answer(session: Session, job: Job) -> Response:
        return verbatim(BaselineOut.model_validate(find_baseline(session, job.result["baseline_id"], actor)), 201)

    return WhenDone(start_unstaged(session, actor, project, sent.file, order), answer)


@router.post("/projects/{slug}/baselines/import/preview", max_body_size=MAX_UPLOAD_BYTES, response_model=FileTrial)
def preview_predictions(_: Editor, session: Db, project: PathProject, sent: SentFile) -> AsciiJson:
    """See how a file of predictions would be read, and how its first rows meet the datasets. Nothing is stored."""
    data = sent.opened(project)
    questions = data.questions or service.likeliest_questions(session, project, data.roles.labels)
    screening = screen(session, project.id, data, questions) if questions and not data.asks else None
    return verbatim(FileTrial(PreviewOut.of(data), screening))


@router.get("/projects/{slug}/baselines")
def list_baselines(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[BaselineOut]:
    """List a project's baselines, newest first."""
    return page_of(session, service.listed_baselines(project.id), window).map(BaselineOut.model_validate)


@router.get("/baselines/{baseline_id}")
def read_baseline(_: Viewer, baseline: PathBaseline) -> BaselineOut:
    """Read a baseline."""
    return BaselineOut.model_validate(baseline)


@router.patch("/baselines/{baseline_id}")
def change_baseline(actor: Editor, session: Db, baseline: PathBaseline, changes: BaselineChanges) -> BaselineOut:
    """Retire a baseline, or bring it back."""
    service.retire(session, actor, baseline, changes.retired)
    return BaselineOut.model_validate(baseline)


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
