"""Ending a queue: its labels become one dataset version, and its rows a run."""

from collections.abc import Callable
from itertools import takewhile

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.datasets import LabelSource, over_a_tenth
from app.core.db.tables.erasures import Erasure
from app.core.db.tables.queues import BY_ERASURE, UNDECIDED, ItemStatus, Queue, QueueItem, QueueStatus
from app.core.db.tables.runs import Run, RunPurpose
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.data.datasets.corrections import NewLabel, note_caveats, set_labels
from app.data.datasets.renamed_options import follow_renames
from app.data.datasets.rows import find_version
from app.data.datasets.service import lock_dataset
from app.data.questions.service import question_set_with
from app.runs.asking.service import create_run, rows_of
from app.runs.queues.items import restate, withdraw_lost_rows
from app.runs.queues.schemas import Finished, Progress
from app.runs.queues.service import caveats_of, listed_items, progress_of
from app.runs.queues.skipped_groups import groups_by_position, spoiled_groups
from app.runs.rescoring.samples import run_of_sample

_LEFT = {
    ItemStatus.WAITING: "Nobody had labeled it when the queue was finished.",
    ItemStatus.DISPUTED: "It was still disputed when the queue was finished.",
}


def finish(
    session: Session,
    actor: Actor,
    queue: Queue,
    *,
    force: bool = False,
    score: Callable[[Session, Actor, Queue], Run] | None = None,
) -> tuple[Finished, bool]:
    """Finish a queue. Return the result, and whether this call finished it. `score` makes the run of an audit."""
    lock(session, queue)
    if made := queue.status == QueueStatus.OPEN:
        withdraw_lost_rows(session, queue)
        _require_ready(progress_of(session, queue), force)
        queue.unreached = _unreached(session, queue)
        for item in session.scalars(listed_items(queue, *UNDECIDED)).all():
            _give_up_on(item, actor)
        run = (score or _scored)(session, actor, queue)
        queue.status, queue.finished_at, queue.sample_run_id = QueueStatus.FINISHED, now(), run.id
        log_activity(session, actor, "queue.finished", f"Queue {queue.id}, {queue.name}", project_of(session, queue))
    if queue.sample_run_id is None:
        raise Conflict("The queue is finished, and its run has been deleted. Its labels are in the dataset.")
    run, progress = session.get_one(Run, queue.sample_run_id), progress_of(session, queue)
    where = {"run_id": run.id, "dataset_id": rows_of(run).dataset_id, "version": rows_of(run).number}
    counts = {"labeled": run.rows, "skipped": progress.skipped, "unreached": queue.unreached}
    return Finished(**where, **counts, warnings=run.caveats), made


def _require_ready(progress: Progress, force: bool) -> None:
    if not progress.labeled + progress.in_review:
        raise Conflict("No row has a label yet, so there is nothing to score.")
    if progress.undecided and not force:
        left = {"a label": progress.waiting, "a second person": progress.in_review, "an editor": progress.disputed}
        reasons = [f"Waiting for {what}: {count(items, 'row')}." for what, items in left.items() if items]
        raise Conflict("Some rows still wait. Deal with them, or confirm to skip them.", reasons, forceable=True)


def _unreached(session: Session, queue: Queue) -> int:
    """Count the items after the last one that anybody dealt with.

    Items are in the order drawn, so those before it are still a uniform sample. One that waits among them was passed
    over, perhaps for being hard, and counts as skipped.
    """

    def untouched(item: QueueItem) -> bool:
        return not item.votes and (item.ruling is None or item.ruling["who"] == BY_ERASURE)

    return len(list(takewhile(untouched, reversed(session.scalars(listed_items(queue)).all()))))


def _give_up_on(item: QueueItem, actor: Actor) -> None:
    if item.status == ItemStatus.IN_REVIEW:
        item.twice = False
    else:
        item.ruling = {"who": actor.key, "name": actor.name, "labels": None, "skip": _LEFT[item.status]}
    restate(item)


def _erased_before_the_draw(session: Session, queue: Queue, source: Run) -> list[str]:
    """Give a caveat if over a tenth of the source's rows could not be drawn, since their text had been erased."""
    erased = {at for start, stop in rows_of(source).dataset.erased for at in range(start, stop)}
    earlier = exists().where(Erasure.project_id == queue.project_id, Erasure.created_at < queue.created_at)
    if not erased or not session.scalar(select(earlier)):
        return []
    drawn = session.scalars(listed_items(queue).with_only_columns(QueueItem.subject))
    lost = len(erased.intersection(source.positions).difference(drawn))
    return [
        f"Over a tenth of the rows that queue {queue.id} was drawn from had been erased: {lost:,} of {source.rows:,}. "
        "The rest are no random sample."
    ] * over_a_tenth(lost, source.rows)


def _scored(session: Session, actor: Actor, queue: Queue) -> Run:
    """Put the labels in the dataset, under the names that its options have now, and make the run of their rows."""
    source = session.get_one(Run, queue.run_id)
    dataset = rows_of(source).dataset
    lock_dataset(session, dataset)
    latest = find_version(session, dataset)
    questions, names = follow_renames(session, queue.questions, rows_of(source), latest)
    items = session.scalars(listed_items(queue, ItemStatus.LABELED))
    outcomes = {item.subject: item.outcome for item in items if item.outcome}
    reason = f"Labeled in queue {queue.id}"
    origin = LabelSource.BLIND_QUEUE if queue.blind else LabelSource.SIGHTED_QUEUE
    labels = [
        NewLabel(position, qid, names[qid].get(gold, gold) if qid in names else gold, vote["name"], reason, origin)
        for position, vote in outcomes.items()
        for qid, gold in vote["labels"].items()
    ]
    change = f"Labeled {count(len(outcomes), 'row')} in queue {queue.id}"
    version = set_labels(session, actor, dataset, labels, change, questions)
    caveats = caveats_of(queue, queue.size - len(outcomes)) + _erased_before_the_draw(session, queue, source)
    if queue.by:
        reached = [item.subject for item in session.scalars(listed_items(queue))][: queue.size - queue.unreached]
        group_of = groups_by_position(session, source, queue.by).get
        caveats += [
            f"{group} If those are the hard ones, accuracy on the rest is too high."
            for group in spoiled_groups(map(group_of, outcomes), (group_of(at) for at in reached if at not in outcomes))
            if group.could_have_a_gate
        ]
    if version is not latest:
        note_caveats(session, version, caveats)
    caveats += dataset.picked
    if not names:
        return run_of_sample(session, actor, source, version, list(outcomes), name=queue.name, caveats=caveats)
    # The source's answers are to options that are gone, and say nothing of how Jev answers the new ones.
    asked = question_set_with(session, actor, project_of(session, queue), questions)
    run = create_run(
        session,
        actor.name,
        version,
        questions,
        source.model,
        connection=source.connection,
        name=queue.name,
        question_set_id=asked.id,
        max_cost=source.max_cost,
        purpose=RunPurpose.SAMPLE,
        positions=list(outcomes),
    )
    run.caveats = caveats
    return run
