"""Drawing a queue, and saying how it stands."""

import math
import random
import secrets
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import insert_many, lock
from app.core.db.tables.datasets import over_a_tenth
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import ItemStatus, Queue, QueueItem, QueuePurpose, QueueStatus
from app.core.db.tables.runs import Run
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict, Refusal
from app.core.kit.lookup import find, project_of
from app.core.kit.wording import count, percent
from app.data.datasets.meaning import questions_after, refuse_former_options
from app.data.datasets.renamed_options import require_same_options
from app.data.datasets.rows import find_version
from app.runs.asking.service import rows_of
from app.runs.queues.by_group import draw_by_group, drawn_by
from app.runs.queues.schemas import Agreement, LabelsNeeded, NewQueue, Progress, QueueFacts, QueueOut
from app.runs.queues.subjects import population_of
from jevboard.evals import sample_size
from jevboard.evals.intervals import wilson
from jevboard.evals.questions import labels_of
from jevboard.formats.census import Census
from jevboard.formats.rows import LabeledRow


def create_queue(session: Session, actor: Actor, project: Project, new: NewQueue) -> Queue:
    run = find(session, Run, new.run_id, project)
    population = population_of(session, run)
    if new.size > len(population) and not new.by:
        raise Refusal(f"The run has {count(len(population), 'row')} to draw from, so the size can be at most that.")
    _require_usable_labels(session, run)
    name, seed = new.name or f"Sample of {run.name}"[:200], seed_or_any(new.seed)
    queue = Queue(purpose=QueuePurpose.SAMPLE, run_id=run.id, name=name, questions=run.questions, seed=seed)
    queue.blind, queue.second_review, queue.by = new.blind, new.second_review, new.by
    chance = random.Random(seed)
    drawn = (
        draw_by_group(session, run, population, new.by, new.size, chance)
        if new.by
        else chance.sample(population, new.size)
    )
    twice = set(chance.sample(drawn, math.ceil(round(len(drawn) * new.second_review, 6))))
    return open_queue(session, actor, project, queue, drawn, twice)


def _require_usable_labels(session: Session, run: Run) -> None:
    """Refuse now, and not after people's work, if the dataset could not take labels for the run's questions."""
    latest = find_version(session, rows_of(run).dataset)
    require_same_options(session, run.questions, rows_of(run), latest)
    possible = Census.of(LabeledRow("", {qid: gold}) for qid, one in run.questions.items() for gold in labels_of(one))
    refuse_former_options(session, latest, run.questions, possible)
    questions_after(latest, run.questions, possible, preferred=False)


def seed_or_any(seed: int | None) -> int:
    return secrets.randbelow(10**6) if seed is None else seed


def open_queue(
    session: Session, actor: Actor, project: Project, queue: Queue, drawn: Sequence[int], twice: Container[int] = ()
) -> Queue:
    """Store a new queue with an item for each subject."""
    queue.project_id, queue.author, queue.size = project.id, actor.name, len(drawn)
    session.add(queue)
    session.flush()
    within = {"project_id": project.id, "queue_id": queue.id}
    insert_many(session, QueueItem, [within | {"subject": subject, "twice": subject in twice} for subject in drawn])
    log_activity(session, actor, "queue.created", f"Queue {queue.id}, {queue.name}: seed {queue.seed}", project)
    return queue


def delete_queue(session: Session, actor: Actor, queue: Queue) -> None:
    detail = f"Queue {queue.id}, {queue.name}: {queue.status}, {progress_of(session, queue).labeled:,} labeled"
    log_activity(session, actor, "queue.deleted", detail, project_of(session, queue))
    session.execute(delete(Queue).where(Queue.id == queue.id))


def hold_open(session: Session, queue: Queue) -> None:
    """Lock an open queue, so that nobody else takes or labels an item, or finishes it, until the commit."""
    lock(session, queue)
    if queue.status != QueueStatus.OPEN:
        raise Conflict("The queue is finished. Its labels are in the dataset, where an editor can correct them.")


def listed_items(queue: Queue, *statuses: ItemStatus) -> Select[QueueItem]:
    query = select(QueueItem).where(QueueItem.queue_id == queue.id).order_by(QueueItem.id)
    return query.where(QueueItem.status.in_(statuses)) if statuses else query


def progress_of(session: Session, queue: Queue) -> Progress:
    return progress_by_id(session, [queue])[queue.id]


def progress_by_id(session: Session, queues: Sequence[Queue]) -> dict[int, Progress]:
    counts: dict[int, dict[str, int]] = {queue.id: {} for queue in queues}
    by = QueueItem.queue_id, QueueItem.status
    for queue_id, status, items in session.execute(
        select(*by, func.count()).where(QueueItem.queue_id.in_(counts)).group_by(*by)
    ):
        counts[queue_id][status.value] = items
    return {queue_id: Progress(**own) for queue_id, own in counts.items()}


def summary_of(session: Session, queue: Queue) -> QueueOut:
    return summaries_of(session, [queue])[0]


def summaries_of(session: Session, queues: Sequence[Queue]) -> list[QueueOut]:
    """Describe any number of queues in two statements."""
    progress, pairs = progress_by_id(session, queues), defaultdict(list)
    reviewed = select(QueueItem.queue_id, QueueItem.votes).where(QueueItem.queue_id.in_(progress), QueueItem.twice)
    for queue_id, votes in session.execute(reviewed):
        if len(votes) == 2 and all(vote["labels"] for vote in votes):
            pairs[queue_id].append([vote["labels"] for vote in votes])
    return [
        QueueOut(
            **dict(QueueFacts.model_validate(queue)),
            **dict(progress[queue.id]),
            agreement={qid: _agreement(pairs[queue.id], qid) for qid in queue.questions if pairs[queue.id]},
            warnings=caveats_of(queue, progress[queue.id].skipped),
        )
        for queue in queues
    ]


def caveats_of(queue: Queue, unlabeled: int) -> list[str]:
    """Say why the queue's labels are no blind, uniform sample, if so, given how many items ended with no label."""
    found, skipped, reached = [], unlabeled - queue.unreached, queue.size - queue.unreached
    if not queue.blind:
        found.append(
            f"The labels of queue {queue.id} were typed with Jev's answer in view. People tend to agree with what they "
            "are shown, so accuracy on them is likely too high."
        )
    if over_a_tenth(skipped, reached):
        found.append(
            f"Over a tenth of queue {queue.id} was skipped: {skipped:,} of {count(reached, 'row')} "
            f"({percent(skipped / reached)}). If those are the hard ones, accuracy on the rest is too high."
        )
    return found + ([drawn_by(queue.by)] if queue.by else [])


def labels_needed(target: float) -> LabelsNeeded:
    cases = sample_size.labels_needed(target)
    assumed = {"coverage": sample_size.COVERAGE, "chance": sample_size.CHANCE}
    return LabelsNeeded(target_accuracy=target, about=cases[1].labels, cases=cases, **assumed)


def _agreement(pairs: list[list[dict[str, Any]]], qid: str) -> Agreement:
    """Count how often two people gave a question the same label."""
    agreed = sum(first[qid] == second[qid] for first, second in pairs)
    return Agreement(compared=len(pairs), agreed=agreed, share=agreed / len(pairs), range=wilson(agreed, len(pairs)))
