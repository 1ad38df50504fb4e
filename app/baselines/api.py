from datetime import datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Form
from pydantic import BaseModel

from app.baselines import service
from app.baselines.lookup import PathBaseline
from app.baselines.preview import Preview, Trial, preview_rules
from app.baselines.uploads import import_predictions
from app.datasets.schemas import SentFile
from app.db.tables.baselines import Baseline
from app.kit.access import Editor, Viewer, api_router
from app.kit.inputs import MAX_UPLOAD_BYTES, Name
from app.kit.lookup import Db, PathProject
from app.kit.paging import Page, Paged, page_of
from app.kit.responses import AsciiJson, verbatim

router = api_router("Baselines")


class BaselineOut(BaseModel):
    """`questions` holds the rules, where it has any, and `rows` is the size of an uploaded file."""

    id: int
    name: str
    kind: Literal["rules", "predictions"]
    question_ids: list[str]
    questions: dict[str, Any] | None
    rows: int | None
    warnings: list[str]
    author: str
    created_at: datetime

    @classmethod
    def of(cls, baseline: Baseline) -> Self:
        return cls(
            id=baseline.id,
            name=baseline.name,
            kind="rules" if baseline.census is None else "predictions",
            question_ids=service.answered_ids(baseline),
            questions=baseline.rules,
            rows=baseline.census["rows"] if baseline.census else None,
            warnings=baseline.warnings,
            author=baseline.author,
            created_at=baseline.created_at,
        )


@router.post("/projects/{slug}/baselines", status_code=201)
def create_baseline(actor: Editor, session: Db, project: PathProject, new: service.NewBaseline) -> BaselineOut:
    """Write a baseline of keyword rules, look-ups and counts. It can never be changed."""
    return BaselineOut.of(service.create_baseline(session, actor, project, new))


@router.post("/projects/{slug}/baselines/preview", response_model=Preview)
def preview_baseline(_: Viewer, session: Db, project: PathProject, trial: Trial) -> AsciiJson:
    """Try rules on a dataset's first 1,000 rows, without saving them."""
    return verbatim(preview_rules(session, project, trial))


@router.post("/projects/{slug}/baselines/import", status_code=201, max_body_size=MAX_UPLOAD_BYTES)
def import_baseline(
    actor: Editor, session: Db, project: PathProject, sent: SentFile, name: Annotated[Name | None, Form()] = None
) -> BaselineOut:
    """Make a baseline of your own code's predictions: a file shaped like a dataset, with them as its labels."""
    return BaselineOut.of(import_predictions(session, actor, project, sent.within(project), name))


@router.get("/projects/{slug}/baselines")
def list_baselines(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[BaselineOut]:
    """List a project's baselines, newest first."""
    return page_of(session, service.listed_baselines(project.id), window).map(BaselineOut.of)


@router.get("/baselines/{baseline_id}")
def read_baseline(_: Viewer, baseline: PathBaseline) -> BaselineOut:
    """Read a baseline."""
    return BaselineOut.of(baseline)
