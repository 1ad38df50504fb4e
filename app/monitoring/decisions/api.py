from collections.abc import AsyncIterator
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from fastapi import Depends, Query, Request, Response, UploadFile
from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION
from app.core.jobs.exports import download
from app.core.jobs.waiting import WhenDone
from app.core.kit import mirror
from app.core.kit.access import Service, Viewer, api_router
from app.core.kit.actors import Actor
from app.core.kit.errors import Refusal, refusal
from app.core.kit.inputs import MAX_UPLOAD_BYTES
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Paged
from app.core.kit.parsing import parse_json
from app.core.kit.responses import AsciiJson, verbatim
from app.monitoring.decisions import finding, logs, otlp, outcomes, service, slices, spans
from app.monitoring.decisions.schemas import (
    MAX_BATCH_BYTES,
    MOST_DECISIONS,
    DecisionFilter,
    DecisionPage,
    LogTaken,
    NewDecisions,
    NewOutcomes,
    OutcomesTaken,
    SlicesOut,
    Taken,
)
from app.projects.service import Slug

router = api_router("Decisions")

_MOST_DROPPED = 10**12


async def _body(request: Request) -> bytes:
    return await request.body()


async def _spooled_body(request: Request) -> AsyncIterator[IO[bytes]]:
    with SpooledTemporaryFile(2**20) as file:
        async for chunk in request.stream():
            file.write(chunk)
        yield file


Raw = Annotated[bytes, Depends(_body)]
Spooled = Annotated[IO[bytes], Depends(_spooled_body)]
SendersChannel = Annotated[
    Slug | None, Query(description="Whose `dropped` it is. The default is the first decision's.")
]
Wanted = Annotated[DecisionFilter, Query()]


def _described(model: type[BaseModel]) -> dict[str, Any]:
    """Describe, for the API's reference, a body that its route reads itself."""
    schema = model.model_json_schema()
    [item] = schema.pop("$defs").values()
    next(iter(schema["properties"].values()))["items"] = item
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _batch(body: bytes, name: str, *others: str) -> dict[str, Any]:
    try:
        batch = parse_json(body)
    except (ValueError, RecursionError):
        raise Refusal("The body is not valid JSON.") from None
    if not isinstance(batch, dict) or not isinstance(batch.get(name), list) or batch.keys() - {name, *others}:
        raise Refusal(f'The body must be an object such as {{"{name}": […]}}.')
    if len(batch[name]) > MOST_DECISIONS:
        raise refusal(413, f"A batch takes at most {MOST_DECISIONS:,} {name}, and this has {len(batch[name]):,}.")
    return batch


@router.post("/projects/{slug}/decisions", max_body_size=MAX_BATCH_BYTES, openapi_extra=_described(NewDecisions))
def log_decisions(
    request: Request, actor: Service, body: Raw, session: Db, project: PathProject, channel: SendersChannel = None
) -> Taken:
    """Log up to 1,000 of Jev's replies. Sending one again adds nothing, and a bad decision never loses its batch."""
    batch = _batch(body, "decisions", "dropped")
    if type(dropped := batch.get("dropped", 0)) is not int or not 0 <= dropped <= _MOST_DROPPED:
        raise Refusal("dropped must be a whole number of 0 or more.")
    mirror.left_alone(request.scope)
    return service.take_sent(session, project, batch["decisions"], dropped, actor, channel)


@router.post("/projects/{slug}/outcomes", max_body_size=MAX_BATCH_BYTES, openapi_extra=_described(NewOutcomes))
def report_outcomes(_: Service, body: Raw, session: Db, project: PathProject) -> OutcomesTaken:
    """Report the right answers of logged decisions. They fill in audits, and are otherwise never judged."""
    return outcomes.take_outcomes(session, project, _batch(body, "outcomes")["outcomes"])


@router.post("/projects/{slug}/decisions/import", max_body_size=MAX_UPLOAD_BYTES, response_model=LogTaken)
def import_log(actor: Service, session: Db, project: PathProject, file: UploadFile) -> WhenDone:
    """Take in a file of decisions, one on each line."""
    job = logs.start_import(session, actor, project, file.file, file.filename)
    return WhenDone(job, lambda _, done: AsciiJson(done.result))


@router.post("/projects/{slug}" + otlp.PATH, max_body_size=otlp.MAX_EXPORT_BYTES, response_class=Response)
def export_traces(
    request: Request, actor: Service, body: Spooled, session: Db, project: PathProject, channel: Slug = PRODUCTION
) -> Response:
    """Take the calls to Jev among OpenTelemetry spans as decisions: OTLP over HTTP, as protobuf or JSON."""
    form = otlp.media_type_of(request), request.headers.get("content-encoding", "").strip().lower()
    mirror.left_alone(request.scope)
    return otlp.answer(request, spans.take_export(session, actor, project, channel, body, *form))


@router.get("/projects/{slug}/decisions", response_model=DecisionPage)
def list_decisions(_: Viewer, session: Db, project: PathProject, wanted: Wanted, window: Paged) -> Response:
    """List decisions, newest first. If `more` is true, counting stopped at `total`."""
    wanted.count_all = wanted.count_all is not False
    return verbatim(finding.page_of_decisions(session, project, wanted, window))


@router.get("/projects/{slug}/decisions/slices", response_model=SlicesOut)
def slice_decisions(_: Viewer, session: Db, project: PathProject, wanted: Wanted) -> Response:
    """Count the decisions that pass the filters by the meta field in `slice`: all, or else the newest 10,000."""
    wanted.count_all = wanted.count_all is not False
    return verbatim(slices.slices_of(session, project, wanted))


@router.get("/projects/{slug}/decisions.jsonl", response_class=Response)
def download_decisions_as_jsonl(actor: Viewer, session: Db, project: PathProject, wanted: Wanted) -> Response:
    """Download every decision that passes the filters, newest first, with its outcome and its audit's labels."""
    return _download(session, actor, project, wanted, "jsonl")


@router.get("/projects/{slug}/decisions.csv", response_class=Response)
def download_decisions_as_csv(actor: Viewer, session: Db, project: PathProject, wanted: Wanted) -> Response:
    """Download the same as CSV, with columns for each question."""
    return _download(session, actor, project, wanted, "csv")


@router.get("/projects/{slug}/decisions.parquet", response_class=Response)
def download_decisions_as_parquet(actor: Viewer, session: Db, project: PathProject, wanted: Wanted) -> Response:
    """Download the same as Parquet, with the columns of the CSV."""
    return _download(session, actor, project, wanted, "parquet")


def _download(session: Session, actor: Actor, project: Project, wanted: DecisionFilter, suffix: str) -> Response:
    filters = wanted.model_dump(mode="json", exclude_none=True)
    return download(session, actor, "decisions", project, f"{project.slug}-decisions.{suffix}", 0, filters=filters)
