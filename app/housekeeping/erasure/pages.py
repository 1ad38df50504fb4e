"""What is looked for is only ever posted, so that it is in no address, history or proxy's log."""

from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.core.db.tables.jobs import Job
from app.core.db.tables.projects import Project
from app.core.kit.access import Admin, page_router
from app.core.kit.errors import Conflict
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import redirect, render
from app.data.datasets.lookup import PathDataset
from app.housekeeping.erasure import expiry, service
from app.housekeeping.erasure.expiry import TextRetention
from app.housekeeping.erasure.lookup import PathErasure
from app.housekeeping.erasure.schemas import NewErasure, Preview
from jevboard.errors import InputError

router = page_router()


@router.get("/projects/{slug}/erasures")
def erasures_page(request: Request, _: Admin, session: Db, project: PathProject, window: Paged) -> Response:
    return _erasures(request, session, project, window)


@router.post("/projects/{slug}/erasures")
def erase(request: Request, actor: Admin, session: Db, project: PathProject, form: Typed) -> Response:
    """Show a preview, or start the erasure if the form has `at_most`, which only a preview's own button sends."""
    field, words = text_of(form, "field").strip(), text_of(form, "text")
    try:
        new = parse(NewErasure, form, **({"text": None, "meta": {field: words}} if field else {"text": words}))
    except InputError as error:
        return _erasures(request, session, project, Window(), error)
    stale = None
    try:
        if new.at_most is not None:
            return redirect(f"/erasures/{service.erase(session, actor, project, new).id}")
    except Conflict as error:
        stale = error
    return _erasures(request, session, project, Window(), stale, service.preview(session, actor, project, new))


@router.get("/erasures/{erasure_id}")
def erasure_page(request: Request, _: Admin, session: Db, erasure: PathErasure) -> Response:
    return render(request, "housekeeping/erasure/erasure.html", erasure=erasure, job=session.get(Job, erasure.job_id))


@router.post("/datasets/{dataset_id}/erasures")
def empty_dataset(actor: Admin, session: Db, dataset: PathDataset) -> Response:
    return redirect(f"/erasures/{service.empty(session, actor, dataset).id}")


@router.post("/projects/{slug}/text-retention")
def set_text_retention(request: Request, actor: Admin, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        new = parse(TextRetention, form, text_days=text_of(form, "text_days").strip() or None)
    except InputError as error:
        return _erasures(request, session, project, Window(), error)
    expiry.set_retention(session, actor, project, new)
    return redirect(f"/projects/{project.slug}/erasures", new.in_words())


def _erasures(
    request: Request,
    session: Session,
    project: Project,
    window: Window,
    error: InputError | None = None,
    found: Preview | None = None,
) -> Response:
    page = page_of(session, service.listed(project), window)
    return render(
        request,
        "housekeeping/erasure/list.html",
        error,
        page=page,
        window=window,
        found=found,
        retention=TextRetention.model_validate(project),
    )
