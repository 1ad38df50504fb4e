"""What is looked for is only ever posted, so that it is in no address, history or proxy's log."""

from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.datasets.lookup import PathDataset
from app.db.tables.jobs import Job
from app.db.tables.projects import Project
from app.erasure import expiry, service
from app.erasure.expiry import TextRetention
from app.erasure.lookup import PathErasure
from app.erasure.schemas import NewErasure, Preview
from app.kit.access import Admin, page_router
from app.kit.errors import Conflict
from app.kit.inputs import Typed, parse, text_of
from app.kit.lookup import Db, PathProject
from app.kit.paging import Paged, Window, page_of
from app.kit.render import redirect, render
from jevboard.errors import InputError

router = page_router()


@router.get("/projects/{slug}/erasures")
def erasures_page(request: Request, _: Admin, session: Db, project: PathProject, window: Paged) -> Response:
    return _erasures(request, session, project, window)


@router.post("/projects/{slug}/erasures")
def erase(request: Request, actor: Admin, session: Db, project: PathProject, form: Typed) -> Response:
    """Only a preview's own button sends `at_most`."""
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
    return render(request, "erasure/erasure.html", erasure=erasure, job=session.get(Job, erasure.job_id))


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
        "erasure/list.html",
        error,
        page=page,
        window=window,
        found=found,
        retention=TextRetention.model_validate(project),
    )
