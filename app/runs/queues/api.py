from typing import Annotated

from fastapi import Query, Response, UploadFile

from app.core.db.tables.queues import ItemStatus
from app.core.kit.access import Editor, Labeler, Viewer, ViewerOrLabeler, api_router
from app.core.kit.inputs import MAX_UPLOAD_BYTES
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.responses import download, verbatim
from app.runs.queues import items, service, sheets
from app.runs.queues.lists import listed_queues
from app.runs.queues.lookup import PathItem, PathQueue
from app.runs.queues.schemas import (
    ItemOut,
    ItemRecord,
    LabelsNeeded,
    NewQueue,
    QueueOut,
    Settlement,
    SheetMerged,
    Target,
    Vote,
    Wanted,
)

router = api_router("Labeling queues")


@router.get("/labels-needed")
def estimate_labels_needed(_: Viewer, target_accuracy: Annotated[Target, Query()] = 0.95) -> LabelsNeeded:
    """About how many labels it takes to certify a target at the 95% level."""
    return service.labels_needed(target_accuracy)


@router.post("/projects/{slug}/queues", status_code=201)
def create_queue(actor: Editor, session: Db, project: PathProject, new: NewQueue) -> QueueOut:
    """Draw a uniform sample of a finished run's rows, for people to label."""
    return service.summary_of(session, service.create_queue(session, actor, project, new))


@router.get("/projects/{slug}/queues")
def list_queues(actor: ViewerOrLabeler, session: Db, project: PathProject, window: Paged) -> Page[QueueOut]:
    """List a project's queues, the open ones first."""
    page = page_of(session, listed_queues(actor, project), window)
    return Page(service.summaries_of(session, page.items), page.total)


@router.get("/queues")
def list_all_queues(actor: ViewerOrLabeler, session: Db, window: Paged, waiting: bool = False) -> Page[QueueOut]:
    """List every project's queues, the most urgent first. With `waiting`, only those that the caller can label now."""
    page = page_of(session, listed_queues(actor, waiting=waiting), window)
    return Page(service.summaries_of(session, page.items), page.total)


@router.get("/queues/{queue_id}")
def read_queue(_: ViewerOrLabeler, session: Db, queue: PathQueue) -> QueueOut:
    """Get a queue's progress, and how often two people agree."""
    return service.summary_of(session, queue)


@router.delete("/queues/{queue_id}", status_code=204)
def delete_queue(actor: Editor, session: Db, queue: PathQueue) -> None:
    """Delete a queue. An open one's labels are lost; a finished one's stay in the dataset, and its run stays too."""
    service.delete_queue(session, actor, queue)


@router.post("/queues/{queue_id}/next", response_model=ItemOut, responses={204: {"description": "None is left."}})
def take_next_item(actor: Labeler, session: Db, queue: PathQueue, wanted: Wanted | None = None) -> Response:
    """Get an item, held for the caller for ten minutes. Asking again before labeling it gives the same one."""
    item = items.hand_out(session, actor, queue, wanted.besides if wanted else ())
    return verbatim(items.shown_to(session, actor, item)) if item else Response(status_code=204)


@router.post("/queues/{queue_id}/release", status_code=204)
def release_items(actor: Labeler, session: Db, queue: PathQueue) -> None:
    """Give back the items that the caller holds."""
    items.release(session, actor, queue)


@router.get("/queues/{queue_id}/items", response_model=Page[ItemRecord])
def list_items(_: Viewer, session: Db, queue: PathQueue, window: Paged, status: ItemStatus | None = None) -> Response:
    """List a queue's items in the order drawn, with what each person said."""
    page = page_of(session, service.listed_items(queue, *filter(None, [status])), window)
    return verbatim(Page(items.records_of(session, queue, page.items), page.total))


@router.get("/queue-items/{item_id}", response_model=ItemOut)
def read_item(actor: ViewerOrLabeler, session: Db, item: PathItem) -> Response:
    """Get an item, with the caller's own labels."""
    return verbatim(items.shown_to(session, actor, item))


@router.put("/queue-items/{item_id}", response_model=ItemOut)
def label_item(actor: Labeler, session: Db, item: PathItem, vote: Vote) -> Response:
    """Label an item or skip it, or change what the caller said of it. 409 if it is someone else's by now."""
    items.save(session, actor, item, vote)
    return verbatim(items.shown_to(session, actor, item))


@router.post("/queue-items/{item_id}/undo", response_model=ItemOut)
def undo_item(actor: Labeler, session: Db, item: PathItem) -> Response:
    """Take back the caller's labels or skip, and hold the item for them again."""
    items.undo(session, actor, item)
    return verbatim(items.shown_to(session, actor, item))


@router.post("/queue-items/{item_id}/settle", response_model=ItemOut)
def settle_item(actor: Editor, session: Db, item: PathItem, ruling: Settlement) -> Response:
    """Decide an item's labels, or skip it, whatever labelers said. 409 if it has been settled otherwise."""
    items.settle(session, actor, item, ruling, force=ruling.force)
    return verbatim(items.shown_to(session, actor, item))


@router.get("/queues/{queue_id}/sheet.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def download_sheet(actor: ViewerOrLabeler, session: Db, queue: PathQueue) -> Response:
    """Download the items that the caller could label now, with empty columns for the labels."""
    return download(sheets.sheet_of(session, actor, queue), f"queue-{queue.id}.csv", "text/csv")


@router.post("/queues/{queue_id}/sheet", max_body_size=MAX_UPLOAD_BYTES)
def merge_sheet(actor: Labeler, session: Db, queue: PathQueue, file: UploadFile) -> SheetMerged:
    """Save a filled-in sheet as the caller's labels. If any row is wrong, none is saved."""
    return sheets.merge_sheet(session, actor, queue, file.file, file.filename or "")
