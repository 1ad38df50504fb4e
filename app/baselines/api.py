from typing import Annotated

from fastapi import Form

from app.baselines import service
from app.baselines.lookup import PathBaseline
from app.baselines.schemas import BaselineOut, NewBaseline, Trial, TrialResult
from app.baselines.trials import preview_rules
from app.baselines.uploads import import_predictions
from app.imports.schemas import SentFile
from app.kit.access import Editor, Viewer, api_router
from app.kit.inputs import MAX_UPLOAD_BYTES, Name
from app.kit.lookup import Db, PathProject
from app.kit.paging import Page, Paged, page_of
from app.kit.responses import AsciiJson, verbatim

router = api_router("Baselines")


@router.post("/projects/{slug}/baselines", status_code=201)
def create_baseline(actor: Editor, session: Db, project: PathProject, new: NewBaseline) -> BaselineOut:
    """Write a baseline of keyword rules, look-ups and counts. It can never be changed."""
    return BaselineOut.model_validate(service.create_baseline(session, actor, project, new))


@router.post("/projects/{slug}/baselines/preview", response_model=TrialResult)
def preview_baseline(_: Viewer, session: Db, project: PathProject, trial: Trial) -> AsciiJson:
    """Try rules on a dataset's first 1,000 rows, without saving them."""
    return verbatim(preview_rules(session, project, trial))


@router.post("/projects/{slug}/baselines/import", status_code=201, max_body_size=MAX_UPLOAD_BYTES)
def import_baseline(
    actor: Editor, session: Db, project: PathProject, sent: SentFile, name: Annotated[Name | None, Form()] = None
) -> BaselineOut:
    """Make a baseline of your own code's predictions: a file shaped like a dataset, with them as its labels."""
    return BaselineOut.model_validate(import_predictions(session, actor, project, sent.within(project), name))


@router.get("/projects/{slug}/baselines")
def list_baselines(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[BaselineOut]:
    """List a project's baselines, newest first."""
    return page_of(session, service.listed_baselines(project.id), window).map(BaselineOut.model_validate)


@router.get("/baselines/{baseline_id}")
def read_baseline(_: Viewer, baseline: PathBaseline) -> BaselineOut:
    """Read a baseline."""
    return BaselineOut.model_validate(baseline)
