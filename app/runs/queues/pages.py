"""Starting a queue, following it, settling it, and the screen for labeling."""

from typing import Any

from fastapi import Request, Response, UploadFile
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.db.tables.queues import ItemStatus, Queue, QueueItem, QueuePurpose, QueueStatus
from app.core.db.tables.runs import Run, RunStatus
from app.core.kit import numbers, wording
from app.core.kit.access import Editor, Labeler, ViewerOrLabeler, page_router
from app.core.kit.actors import Actor
from app.core.kit.errors import Refusal
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Typed, parse, text_of, validate
from app.core.kit.lookup import Db, PathProject, project_of
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import redirect, render
from app.data.datasets.renamed_options import follow_renames
from app.data.datasets.rows import find_version
from app.runs.asking.lists import RunList, listed_runs
from app.runs.asking.service import rows_of
from app.runs.queues import items, service, sheets
from app.runs.queues.by_group import flaws_among
from app.runs.queues.lists import lines_of, listed_queues
from app.runs.queues.lookup import PathItem, PathQueue
from app.runs.queues.schemas import MOST_ITEMS, NewQueue, Vote
from jevboard.errors import InputError
from jevboard.evals.questions import NONE_OF_THESE, Question, golds_of, label_name

router = page_router()

_USUAL_SIZE = 400
_FIELDS = 50  # of a run's meta fields, that the form offers
_AT_ONCE = Window(20)


@router.get("/queues")
def all_queues_page(
    request: Request, actor: ViewerOrLabeler, session: Db, window: Paged, waiting: bool = True
) -> Response:
    return _list(request, actor, session, None, window, waiting)


@router.get("/projects/{slug}/queues")
def queues_page(request: Request, actor: ViewerOrLabeler, session: Db, project: PathProject, window: Paged) -> Response:
    return _list(request, actor, session, project, window)


@router.get("/projects/{slug}/queues/new")
def new_queue_page(request: Request, _: Editor, session: Db, project: PathProject) -> Response:
    return _new(request, session, project, request.query_params)


@router.post("/projects/{slug}/queues")
def create_queue(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        size = numbers.amount(text_of(form, "size"), "The number of rows", whole=True)
        second = numbers.share(text_of(form, "second_review").strip() or "0", "The second review", zero=True, one=0.01)
        new = parse(NewQueue, form, size=size, second_review=second, blind=not text_of(form, "sighted"))
        queue = service.create_queue(session, actor, project, new)
    except InputError as error:
        return _new(request, session, project, form, error)
    return redirect(f"/queues/{queue.id}")


@router.get("/queues/{queue_id}")
def queue_page(request: Request, actor: ViewerOrLabeler, session: Db, queue: PathQueue, window: Paged) -> Response:
    return render_queue(request, actor, session, queue, offset=window.offset)


@router.get("/queues/{queue_id}/label")
def labeling_page(request: Request, _: Labeler, queue: PathQueue) -> Response:
    if queue.status != QueueStatus.OPEN:
        return redirect(f"/queues/{queue.id}", "This queue is finished.")
    return render(request, "runs/queues/label.html", queue=queue, questions=_asked(queue))


@router.post("/queue-items/{item_id}/settle")
def settle_item(request: Request, actor: Editor, session: Db, item: PathItem, form: Typed) -> Response:
    queue = item.queue
    picked = {
        question["id"]: option["label"]
        for number, question in enumerate(_asked(queue))
        for index, option in enumerate(question["options"])
        if text_of(form, f"label{number}") == str(index)
    }
    try:
        vote = {"skip": "An editor could not settle it."} if text_of(form, "skip") else {"labels": picked}
        items.settle(session, actor, item, validate(Vote, vote), as_dispute=True)
    except InputError as error:
        return render_queue(request, actor, session, queue, error)
    return redirect(f"/queues/{queue.id}", f"Row {item.id} is settled.")


@router.post("/queues/{queue_id}/sheet", max_body_size=MAX_UPLOAD_BYTES)
def merge_sheet(
    request: Request, actor: Labeler, session: Db, queue: PathQueue, file: UploadFile | None = None
) -> Response:
    try:
        if file is None or not file.filename:
            raise Refusal("Choose the filled-in sheet.")
        merged = sheets.merge_sheet(session, actor, queue, file.file, file.filename)
    except InputError as error:
        return render_queue(request, actor, session, queue, error)
    rest = {"saved before": merged.unchanged, "blank": merged.blank, "taken by someone else": len(merged.taken)}
    others = ", ".join(f"{rows:,} {why}" for why, rows in rest.items() if rows)
    notice = f"Saved {wording.count(merged.saved, 'row')} from the sheet." + (f" The rest: {others}." * bool(others))
    return redirect(f"/queues/{queue.id}", notice)


@router.post("/queues/{queue_id}/delete")
def delete_queue(actor: Editor, session: Db, queue: PathQueue) -> Response:
    service.delete_queue(session, actor, queue)
    return redirect(f"/projects/{project_of(session, queue).slug}/queues", "The queue is deleted.")


def _list(
    request: Request, actor: Actor, session: Session, project: Project | None, window: Window, waiting: bool = False
) -> Response:
    page = page_of(session, listed_queues(actor, project, waiting=waiting), window)
    lines = lines_of(session, actor, page.items)
    return render(request, "runs/queues/list.html", page=page, window=window, lines=lines, waiting=waiting)


def _new(request: Request, session: Session, project: Project, typed: Any, error: InputError | None = None) -> Response:
    drawable = listed_runs(project, RunList.TO_DRAW_FROM).where(
        Run.status == RunStatus.DONE, Run.dataset_version_id.is_not(None)
    )
    runs = sorted(session.scalars(drawable.limit(100)), key=lambda run: run.purpose not in RunList.EXPERIMENTS.value)
    # A run that has been rescored, or an old one, is offered when its own page leads here.
    wanted = text_of(typed, "run_id")
    if wanted.isdecimal() and len(wanted) < 10 and int(wanted) not in [run.id for run in runs]:
        runs += session.scalars(listed_runs(project, RunList.ALL).where(Run.id == int(wanted)))
    chosen = next((run for run in runs if str(run.id) == wanted), runs[0] if runs else None)
    groupings = (by for run in runs for by in [*(f"meta.{each}" for each in run.meta_fields[:_FIELDS]), *run.questions])
    return render(
        request,
        "runs/queues/new.html",
        error,
        runs=runs,
        size=min(_USUAL_SIZE, chosen.rows if chosen else MOST_ITEMS),
        most=MOST_ITEMS,
        groupings=list(dict.fromkeys(groupings)),
        needs=[service.labels_needed(target) for target in (0.9, 0.95, 0.97, 0.98, 0.99)],
    )


def render_queue(
    request: Request, actor: Actor, session: Session, queue: Queue, error: InputError | None = None, offset: int = 0
) -> Response:
    """Show a queue's page. With an `error`, first undo what the refused request has changed."""
    window = Window(_AT_ONCE.limit, offset)
    if error:
        session.rollback()
    within = QueueItem.queue_id == queue.id
    shown: dict[str, Any] = {"disputes": [], "skips": [], "skipped": None}
    if actor.can("viewer"):
        disputed = page_of(session, service.listed_items(queue, ItemStatus.DISPUTED), _AT_ONCE)
        shown["skipped"] = page_of(session, service.listed_items(queue, ItemStatus.SKIPPED), window)
        shown["disputes"] = items.records_of(session, queue, disputed.items)
        shown["skips"] = items.records_of(session, queue, shown["skipped"].items)
    return render(
        request,
        "runs/queues/queue.html",
        error,
        queue=(summary := service.summary_of(session, queue)),
        flawed=bool(flaws_among(summary.warnings)),
        questions=_asked(queue),
        renamed=_renamed(session, queue),
        mine=session.scalar(select(exists().where(within, items.open_to(actor)))),
        window=window,
        name_of=label_name,
        **shown,
    )


def _renamed(session: Session, queue: Queue) -> list[str]:
    """List the questions of an open queue whose options have been renamed in its dataset."""
    if queue.purpose == QueuePurpose.AUDIT or queue.status != QueueStatus.OPEN:
        return []
    asked_of = rows_of(session.get_one(Run, queue.run_id))
    return list(follow_renames(session, queue.questions, asked_of, find_version(session, asked_of.dataset)).names)


def _asked(queue: Queue) -> list[dict[str, Any]]:
    """Describe the questions as people are shown them."""
    return [
        {
            "id": qid,
            "type": question["type"],
            "instructions": wording.text(question.get("instructions") or "", 2),
            "options": [_option(question, gold) for gold in golds_of(question)],
        }
        for qid, question in queue.questions.items()
    ]


def _option(question: Question, gold: Any) -> dict[str, Any]:
    described = question.get("criteria")
    about = described.get(str(gold).lower() if isinstance(gold, bool) else gold) if isinstance(described, dict) else ""
    return {"label": gold, "name": label_name(gold), "about": wording.text(about or ""), "none": gold == NONE_OF_THESE}
