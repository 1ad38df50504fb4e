"""Labeling in a spreadsheet: a queue's open items as CSV, and the filled-in sheet as one person's votes."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.queues import Queue, QueueItem
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.inputs import validate
from app.runs.queues.items import Ballot, cast, not_held_from, of_lost_rows, open_to
from app.runs.queues.schemas import SheetMerged, Vote
from app.runs.queues.service import hold_open, listed_items
from app.runs.queues.subjects import batches_of, subjects_of
from jevboard.errors import InputError
from jevboard.evals.questions import gold_names, label_name
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, listed, quoted
from jevboard.formats.readers.opening import open_layout
from jevboard.formats.rows import is_empty
from jevboard.formats.spelling import Names, fold, number_of, text_of
from jevboard.formats.spreadsheet import csv_lines, value_in

_ITEM, _SKIP = "item", "skip"
_REPEATED_CHARS = 200  # a longer list of options is in the first row alone


def sheet_of(session: Session, actor: Actor, queue: Queue) -> Iterator[str]:
    """Write as CSV the items that the caller could label now. They are not held, as a sheet may be away for days."""
    items = session.scalars(listed_items(queue).where(open_to(actor), not_held_from(actor))).all()
    lost = set(of_lost_rows(session, queue, items))
    items = [item for item in items if item not in lost]
    pages = batches_of(session, queue, items)
    options = [" | ".join(gold_names(question)) for question in queue.questions.values()]
    repeated = [names if len(names) <= _REPEATED_CHARS else None for names in options]
    shown = [] if queue.blind else list(queue.questions)

    def rows() -> Iterator[list[Any]]:
        for page in pages:
            with transaction() as own:
                subjects = subjects_of(own, queue, page)
            for item, subject in zip(page, subjects, strict=True):
                said = subject.suggestions(queue.questions)
                answers = [label_name(said[qid].label) if qid in said else None for qid in shown]
                blanks, offered = [None] * (len(queue.questions) + 1), options if item is items[0] else repeated
                yield [item.id, subject.state, *answers, *blanks, *offered, subject.meta or None]

    said_by_jev, to_choose_from = (f"jev.{qid}" for qid in shown), (f"options.{qid}" for qid in queue.questions)
    return csv_lines([_ITEM, "state", *said_by_jev, *_headings(queue), _SKIP, *to_choose_from, "meta"], rows())


def merge_sheet(session: Session, actor: Actor, queue: Queue, file: BinaryIO, filename: str) -> SheetMerged:
    """Save a filled-in sheet as the caller's votes. If any row is wrong, none is saved."""
    votes = _read(session, actor, queue, file, filename)
    hold_open(session, queue)
    merged = SheetMerged(blank=list(votes.values()).count(None))
    for item in session.scalars(listed_items(queue)).all():
        if vote := votes.get(item.id):
            try:
                changed = cast(item, vote)
            except Conflict:
                merged.taken.append(item.id)
            else:
                merged.saved += changed
                merged.unchanged += not changed
    return merged


def _headings(queue: Queue) -> dict[str, str]:
    return {f"labels.{qid}": qid for qid in queue.questions}


def _read(
    session: Session, actor: Actor, queue: Queue, file: BinaryIO, filename: str
) -> dict[int, dict[str, Any] | None]:
    """Read a sheet into checked votes by item id, with None for a row that was left blank."""
    headings, findings, ballot = _headings(queue), Findings(), Ballot(queue.questions)
    wanted = [_ITEM, *headings, _SKIP]
    layout, names = open_layout(file, Mapping(), filename, set(map(fold, wanted))), Names(wanted)
    columns = [names.find(heading) for heading in layout.header]
    if missing := [name for name in wanted[:-1] if name not in columns]:
        raise InputError(f"The sheet has no column {listed(missing)}. Keep the headings that it was downloaded with.")
    if doubled := [name for name in wanted if columns.count(name) > 1]:
        raise InputError(f"The sheet has more than one column {listed(doubled)}. Keep one.")
    ids = set(session.scalars(select(QueueItem.id).where(QueueItem.queue_id == queue.id)))
    votes: dict[int, dict[str, Any] | None] = {}
    for line, cells in layout.cells(findings):
        row = {name: cell for name, cell in zip(columns, cells, strict=False) if name and not is_empty(cell)}
        if not row:
            continue
        if (number := number_of(row.get(_ITEM, ""))) is None or number not in ids:
            findings.add(line, f"{quoted(row.get(_ITEM, ''))} is not an item of this queue.")
        elif int(number) in votes:
            findings.add(line, f"Item {int(number)} is in the sheet twice. Keep one row.")
        else:
            labels = {qid: _unguarded(row[heading]) for heading, qid in headings.items() if heading in row}
            typed = {"labels": labels or None, "skip": text_of(_unguarded(row[_SKIP])) if _SKIP in row else None}
            try:
                votes[int(number)] = ballot.checked(actor, validate(Vote, typed)) if any(typed.values()) else None
            except InputError as error:
                findings.add(line, error.detail)
    findings.raise_problems("The sheet")
    return votes


def _unguarded(cell: Any) -> Any:
    return value_in(cell) if isinstance(cell, str) else cell
