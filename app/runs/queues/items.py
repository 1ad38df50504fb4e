"""Handing out items, and taking people's labels. Every change holds the queue, so none can cross another."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.queues import UNDECIDED, ItemStatus, Queue, QueueItem, QueuePurpose
from app.core.db.tables.runs import Run
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.data.datasets.rows import find_version
from app.runs.asking.service import rows_of
from app.runs.queues.schemas import ItemRecord, Vote
from app.runs.queues.service import hold_open, listed_items, progress_of
from app.runs.queues.subjects import subjects_of
from jevboard.errors import InputError
from jevboard.evals.questions import Questions, label_name
from jevboard.formats.census import Census
from jevboard.formats.json_values import flaw
from jevboard.formats.labels import Fit
from jevboard.formats.problems import listed, quoted, suggestion
from jevboard.formats.spelling import Names

HOLD = timedelta(minutes=10)


class Ballot:
    """Checks votes on a queue's questions, and spells their labels as the questions do."""

    def __init__(self, questions: Questions) -> None:
        self._questions, self._ids, self._fit = questions, Names(questions), Fit(Census(), questions)

    def checked(self, actor: Actor, vote: Vote) -> dict[str, Any]:
        labels = None if vote.labels is None else self._labels(vote.labels)
        return {"who": actor.key, "name": actor.name, "labels": labels, "skip": vote.skip}

    def spelled(self, typed: dict[str, Any]) -> dict[str, Any]:
        """Check labels for any of the questions, and spell them as the questions do."""
        if problem := flaw(typed):
            raise InputError(f"A label {problem}.")
        for key in typed:
            if self._ids.find(key) is None:
                known = self._questions
                raise InputError(f"{quoted(key)} is not one of {listed(known)}.{suggestion(key, known)}")
        if misfits := self._fit.misfits(typed):
            raise InputError(" ".join(misfits))
        return self._fit.apply(typed)

    def _labels(self, typed: dict[str, Any]) -> dict[str, Any]:
        gold = self.spelled(typed)
        if missing := [qid for qid in self._questions if qid not in gold]:
            raise InputError(f"Give a label for {listed(missing)} too, or skip the row with a reason.")
        return {qid: gold[qid] for qid in self._questions}


def open_to(actor: Actor) -> ColumnElement[bool]:
    """Match the items that lack a vote which this person could give."""
    reviewable = (QueueItem.status == ItemStatus.IN_REVIEW) & (QueueItem.first_by != actor.key)
    return (QueueItem.status == ItemStatus.WAITING) | reviewable


def not_held_from(actor: Actor) -> ColumnElement[bool]:
    return QueueItem.held_by.is_(None) | (QueueItem.held_by == actor.key) | (QueueItem.held_until < now())


def hand_out(session: Session, actor: Actor, queue: Queue, besides: Collection[int] = ()) -> QueueItem | None:
    """Hold an item for the caller. An item that they hold already comes first, so that a lost reply strands none."""
    lock(session, queue)
    possible = listed_items(queue, ItemStatus.WAITING, ItemStatus.IN_REVIEW)
    possible = possible.where(open_to(actor), QueueItem.id.not_in(besides)).limit(1)
    item = session.scalar(possible.where(QueueItem.held_by == actor.key))
    if item := item or session.scalar(possible.where(not_held_from(actor))):
        if of_lost_rows(session, queue, [item]):
            withdraw_lost_rows(session, queue)
            return hand_out(session, actor, queue, besides)
        item.held_by, item.held_until = actor.key, now() + HOLD
    return item


def of_lost_rows(session: Session, queue: Queue, items: Sequence[QueueItem]) -> list[QueueItem]:
    """Find the items whose rows have been removed or erased since they were drawn."""
    if queue.purpose == QueuePurpose.AUDIT:
        return []
    latest = find_version(session, rows_of(session.get_one(Run, queue.run_id)).dataset)
    return [item for item in items if latest.textless_in(range(item.subject, item.subject + 1))]


def withdraw_lost_rows(session: Session, queue: Queue) -> None:
    """Take out of the queue the undecided items whose rows are gone. The queue must be held.

    Nobody skipped them, and the others are still a uniform sample of the rows that are left.
    """
    for item in of_lost_rows(session, queue, session.scalars(listed_items(queue, *UNDECIDED)).all()):
        session.delete(item)
        queue.size -= 1
    session.flush()


def release(session: Session, actor: Actor, queue: Queue) -> None:
    held = update(QueueItem).where(QueueItem.queue_id == queue.id, QueueItem.held_by == actor.key)
    session.execute(held.values(held_by=None, held_until=None))


def save(session: Session, actor: Actor, item: QueueItem, vote: Vote) -> None:
    checked = Ballot(item.queue.questions).checked(actor, vote)
    _hold(session, item)
    cast(item, checked)


def cast(item: QueueItem, vote: dict[str, Any]) -> bool:
    """Add a checked vote, or change its maker's own. Returns whether anything changed. The queue must be held."""
    who = vote["who"]
    if vote in item.votes:
        return False
    _require_unsettled(item)
    if any(one["who"] == who for one in item.votes):
        item.votes = [vote if one["who"] == who else one for one in item.votes]
    elif item.status not in (ItemStatus.WAITING, ItemStatus.IN_REVIEW):
        raise Conflict("Someone else has dealt with this row meanwhile.")
    elif _held_by_another(item, who) and (item.votes or not item.twice):
        raise Conflict("Someone else is labeling this row now.")
    else:
        item.votes = [*item.votes, vote]
    if item.held_by == who:
        item.held_by = item.held_until = None
    restate(item)
    return True


def undo(session: Session, actor: Actor, item: QueueItem) -> None:
    """Take back the caller's vote, and hold the item for them again. Doing it twice does no harm."""
    _hold(session, item)
    _require_unsettled(item)
    others = [vote for vote in item.votes if vote["who"] != actor.key]
    if others != item.votes:
        item.votes, item.held_by, item.held_until = others, actor.key, now() + HOLD
        restate(item)
    elif item.held_by != actor.key:
        raise Conflict("You have not labeled or skipped this row.")


def settle(
    session: Session, actor: Actor, item: QueueItem, vote: Vote, *, force: bool = False, as_dispute: bool = False
) -> None:
    """Rule on an item. Replacing another ruling takes `force`. `as_dispute` refuses an item that is no longer one."""
    ruling = Ballot(item.queue.questions).checked(actor, vote)
    _hold(session, item)
    if item.ruling and not force:
        if (item.ruling["labels"], item.ruling["skip"]) == (ruling["labels"], ruling["skip"]):
            return
        detail = f"{item.ruling['name']} has settled this row meanwhile, and nothing was changed."
        raise Conflict(detail, [f"{item.ruling['name']} {_said(item.ruling)}"], forceable=True)
    if as_dispute and item.status != ItemStatus.DISPUTED:
        reasons = [f"{one['name']} {_said(one)}" for one in item.votes]
        raise Conflict("This row is no longer disputed, and nothing was changed.", reasons)
    item.ruling = ruling
    restate(item)


def _said(vote: dict[str, Any]) -> str:
    if vote["labels"] is None:
        return f"skipped it: {vote['skip']}"
    return "chose " + ", ".join(f"{qid}: {label_name(gold)}" for qid, gold in vote["labels"].items()) + "."


def restate(item: QueueItem) -> None:
    """Work out an item's status and first voter from its votes and its ruling."""
    item.first_by = item.votes[0]["who"] if item.votes else None
    counting = [vote["labels"] for vote in ([item.ruling] if item.ruling else item.votes)]
    if not counting:
        item.status = ItemStatus.WAITING
    elif counting[0] != counting[-1]:
        item.status = ItemStatus.DISPUTED
    elif counting[0] is None:
        item.status = ItemStatus.SKIPPED
    elif item.twice and len(counting) == 1 and not item.ruling:
        item.status = ItemStatus.IN_REVIEW
    else:
        item.status = ItemStatus.LABELED


def shown_to(session: Session, actor: Actor, item: QueueItem) -> dict[str, Any]:
    """Describe an item as an ItemOut, without other people's labels, since a second opinion must be independent."""
    queue = item.queue
    (subject,) = subjects_of(session, queue, [item])
    own: dict[str, Any] = next((one for one in (item.ruling, *item.votes) if one and one["who"] == actor.key), {})
    # It is no ItemOut itself, since Pydantic refuses a key with half a surrogate pair, which these may have.
    shown = {
        "id": item.id,
        "queue_id": queue.id,
        "status": item.status,
        "state": subject.state,
        "meta": subject.meta,
        "questions": queue.questions,
        "labels": own.get("labels"),
        "skip": own.get("skip"),
        "progress": progress_of(session, queue),
    }
    if not queue.blind:
        shown |= {"answers": subject.answers, "suggestions": subject.suggestions(queue.questions)}
    return shown


def records_of(session: Session, queue: Queue, items: Sequence[QueueItem]) -> list[ItemRecord]:
    return [
        ItemRecord.model_validate(
            {"id": item.id, "position": item.subject, "status": item.status, "state": subject.state}
            | {"votes": item.votes, "outcome": item.outcome}
        )
        for item, subject in zip(items, subjects_of(session, queue, items), strict=True)
    ]


def _hold(session: Session, item: QueueItem) -> None:
    hold_open(session, item.queue)
    session.refresh(item)


def _held_by_another(item: QueueItem, who: str) -> bool:
    return item.held_by != who and item.held_until is not None and item.held_until >= now()


def _require_unsettled(item: QueueItem) -> None:
    if item.ruling:
        raise Conflict(f"{item.ruling['name']} has settled this row.")
