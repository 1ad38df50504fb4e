"""From a candidate's answers to a run that can be certified: fixing its loosest gate, and getting the labels."""

import random
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.selection import Selection
from app.core.db.tables.accounts import Role
from app.core.db.tables.candidates import Candidate
from app.core.db.tables.datasets import LabelSource, over_a_tenth
from app.core.db.tables.queues import Queue, QueuePurpose, QueueStatus
from app.core.db.tables.runs import Run, RunPurpose, RunStatus
from app.core.db.tables.wordings import Try
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.data.datasets.corrections import NewLabel, set_labels
from app.data.datasets.renamed_options import follow_renames, require_same_options
from app.data.datasets.rows import find_version
from app.monitoring.audits import finishing as audits
from app.monitoring.candidates.rows import Live, outcomes_now
from app.monitoring.candidates.schemas import CandidateStatus
from app.publishing.revisions.channels import find_revision
from app.runs.asking import lifecycle
from app.runs.asking.lists import line_of
from app.runs.asking.schemas import Resume
from app.runs.asking.service import rows_of
from app.runs.asking.tries import listed_tries
from app.runs.queues import finishing
from app.runs.queues.schemas import Finished
from app.runs.queues.service import listed_items, open_queue, seed_or_any
from app.runs.queues.skipped_groups import groups_by_position, spoiled_groups
from app.runs.rescoring.rescoring import rescore
from app.runs.rescoring.samples import run_of_sample
from jevboard.evals import candidates
from jevboard.evals.contract import grouped_by

_RENAMED = "Options were renamed while it waited for labels. Those are kept. Start a candidate with the new names."


@dataclass(frozen=True)
class Standing:
    """`asked` is the run that gets a candidate's answers, and `run` the one to publish from."""

    status: CandidateStatus
    error: str | None = None
    asked: Run | None = None
    run: Run | None = None


def standing_of(session: Session, candidate: Candidate) -> Standing:
    asked, run = shown_run(session, candidate.asked_run_id), shown_run(session, candidate.run_id)
    if run:
        return Standing(CandidateStatus.READY, None, asked, run)
    if candidate.error or asked is None:
        return Standing(CandidateStatus.FAILED, candidate.error or "Its run has been deleted.", asked)
    if candidate.reach is None:
        ended = asked.status in (RunStatus.FAILED, RunStatus.CANCELLED)
        why = {RunStatus.CANCELLED: "Its run was cancelled.", RunStatus.PAUSED: "Its run is paused."}.get(asked.status)
        return Standing(CandidateStatus.FAILED if ended else CandidateStatus.RUNNING, asked.error or why, asked)
    queue = session.get(Queue, candidate.queue_id) if candidate.queue_id else None
    if queue and queue.status is QueueStatus.OPEN:
        return Standing(CandidateStatus.NEEDS_LABELS, None, asked)
    gone = "queue" if candidate.labels_asked and queue is None else "run"
    return Standing(CandidateStatus.FAILED, f"Its {gone} has been deleted.", asked)


def shown_run(session: Session, run_id: int | None) -> Run | None:
    """Find a run that has not been deleted. Where a corrected label has rescored it, give the latest of its line."""
    if run_id is None or (run := session.get(Run, run_id)) is None:
        return None
    latest = select(Run).where(line_of(run), Run.status == RunStatus.DONE).order_by(Run.id.desc()).limit(1)
    return session.scalar(latest) or (None if run.hidden else run)


def live_of(session: Session, candidate: Candidate) -> Live:
    revision = find_revision(session, project_of(session, candidate), candidate.revision)
    return Live.of(session, candidate.channel, revision)


def on_the_same_rows(candidate: Candidate) -> ColumnElement[bool]:
    """Match the candidates whose decisions overlap this one's in time, and whose answers came in."""
    own = (Candidate.project_id == candidate.project_id) & (Candidate.channel == candidate.channel)
    overlap = (Candidate.last_at >= candidate.first_at) & (Candidate.first_at <= candidate.last_at)
    return own & overlap & Candidate.number.is_not(None)


def resume(session: Session, candidate: Candidate, changes: Resume) -> None:
    """Resume the run that gets a candidate's answers, as any run is."""
    if (asked := standing_of(session, candidate).asked) is None or asked.status is RunStatus.DONE:
        raise Conflict("The candidate has no run to resume.")
    lifecycle.resume(session, asked, **changes.model_dump(exclude_unset=True))


def fix_the_gate(session: Session, candidate: Candidate) -> None:
    """Fix the loosest gate of a candidate whose answers are in, and queue the rows that need a label.

    The rows that the live gate acts on are labeled too, or its accuracy would be of those that the candidate likes.
    """
    asked, live = session.get_one(Run, candidate.asked_run_id), live_of(session, candidate)
    if len(asked.answered_by) > 1:
        raise Conflict(f"{' and '.join(asked.answered_by)} both answered its rows. Start it again under one version.")
    require_same_options(session, asked.questions, rows_of(asked), find_version(session, rows_of(asked).dataset))
    document, logged_run = live.revision.document, shown_run(session, candidate.live_run_id)
    answers = outcomes_now(session, live, [(asked, list(asked.positions))])
    logged = outcomes_now(session, live, [(logged_run, list(logged_run.positions))] if logged_run else [])
    assert answers is not None
    reach = wanted = candidates.reach_of(document, logged, answers, candidate.coverage)
    if logged and logged_run and logged_run.dataset_id == asked.dataset_id:
        wanted = reach | answers.at(logged.position[candidates.acted_on(document, logged)])
    unlabeled = answers.position[candidates.rows_to_label(document, answers, wanted, candidate.added_options)].tolist()

    project, actor = project_of(session, candidate), Actor(candidate.author, Role.EDITOR)
    lock(session, project)
    candidate.number = 1 + _tried_before(session, candidate, asked)
    candidate.reach, candidate.labels_asked = Selection.of(answers.position[reach].tolist()), len(unlabeled)
    if not unlabeled:
        _make_runs(session, actor, candidate, asked)
        return
    queue = Queue(purpose=QueuePurpose.CANDIDATE, run_id=asked.id, questions=asked.questions, seed=seed_or_any(None))
    queue.name, queue.blind, queue.second_review = f"Labels for candidate {candidate.id}", True, 0
    random.Random(queue.seed).shuffle(unlabeled)
    candidate.queue_id = open_queue(session, actor, project, queue, unlabeled).id


def finish(session: Session, actor: Actor, queue: Queue, *, force: bool = False) -> tuple[Finished, bool]:
    """Finish any queue. A candidate's makes it ready. The flag is false where the queue was finished already."""
    candidate = session.scalar(select(Candidate).where(Candidate.queue_id == queue.id))
    if candidate is None:
        return audits.finish(session, actor, queue, force=force)
    lock(session, project_of(session, queue))
    asked = session.get_one(Run, queue.run_id)
    latest = find_version(session, rows_of(asked).dataset)
    if queue.status is QueueStatus.OPEN and follow_renames(session, asked.questions, rows_of(asked), latest).names:
        candidate.error = _RENAMED
    finished, made = finishing.finish(session, actor, queue, force=force, score=None if candidate.error else _score)
    finished.candidate_id = candidate.id
    finished.labeled = queue.size - finished.skipped
    return finished, made


def _tried_before(session: Session, candidate: Candidate, asked: Run) -> int:
    """Count the earlier candidates on the same rows, and the other wordings and models that were run on them."""
    earlier = session.scalar(select(func.count()).where(on_the_same_rows(candidate), Candidate.id != candidate.id)) or 0
    by_candidates = select(Run.id).where(Run.id == Try.run_id, Run.purpose == RunPurpose.CANDIDATE).exists()
    runs = ~by_candidates, Try.picked.is_(None), ~Try.opening, Try.created_at >= candidate.first_at
    datasets = {asked.dataset_id, *(run.dataset_id for run in [shown_run(session, candidate.live_run_id)] if run)}
    tries = (one for dataset_id in datasets for one in session.scalars(listed_tries(dataset_id, *runs)))
    return earlier + len({(one.wording, one.model) for one in tries})


def _score(session: Session, actor: Actor, queue: Queue) -> Run:
    """Put a candidate's new labels in its dataset, where later candidates find them, and make its runs."""
    candidate = session.scalars(select(Candidate).where(Candidate.queue_id == queue.id)).one()
    asked, items = session.get_one(Run, queue.run_id), session.scalars(listed_items(queue)).all()
    votes = {item.subject: item.outcome for item in items if item.outcome and item.outcome["labels"]}
    labels = [
        NewLabel(position, qid, gold, vote["name"], f"Labeled in queue {queue.id}", LabelSource.BLIND_QUEUE)
        for position, vote in votes.items()
        for qid, gold in vote["labels"].items()
    ]
    set_labels(
        session, actor, rows_of(asked).dataset, labels, f"Labeled {count(len(votes), 'row')} in queue {queue.id}"
    )
    # Rows that nobody reached stay, and the gate stops above them. Without them, the audits' rows would outweigh
    # those that the live gate escalates, which are the ones in doubt.
    reached = len(items) - queue.unreached
    assert candidate.reach is not None
    candidate.reach = candidate.reach.without([item.subject for item in items[reached:]])
    skipped = [item.subject for item in items[:reached] if item.subject not in votes]
    if by := grouped_by(live_of(session, candidate).revision.document):
        # So do those of a group that lost over a tenth, as when the labelers cannot read one language.
        group_of = groups_by_position(session, asked, by).get
        spoiled = {group.name for group in spoiled_groups(map(group_of, votes), map(group_of, skipped))}
        skipped = [at for at in skipped if group_of(at) not in spoiled]
    asked_of_people = (candidate.labels_asked or 0) - queue.unreached
    caveats = []
    if over_a_tenth(lost := asked_of_people - len(votes), asked_of_people):
        caveats.append(
            f"Over a tenth of queue {queue.id} was skipped or erased: {lost:,} of {count(asked_of_people, 'row')}. "
            "If those are the hard ones, accuracy on the rest is too high."
        )
    return _make_runs(session, actor, candidate, asked, skipped, caveats)


def _make_runs(
    session: Session,
    actor: Actor,
    candidate: Candidate,
    asked: Run,
    skipped: Collection[int] = (),
    caveats: Collection[str] = (),
) -> Run:
    """Score the candidate's answers and the live revision's against the latest labels, with no call."""
    version = find_version(session, rows_of(asked).dataset)
    gone = {*skipped, *version.textless_in(asked.selection.span)}
    own: dict[str, Any] = {"reach": candidate.reach, "candidate_number": candidate.number, "unlabeled": True}
    own |= {"name": f"Candidate {candidate.id}: {candidate.name}", "caveats": [*asked.caveats, *caveats]}
    run = run_of_sample(session, actor, asked, version, [at for at in asked.positions if at not in gone], **own)
    logged = shown_run(session, candidate.live_run_id)
    if logged and logged.dataset_id == version.dataset_id and logged.dataset_version_id != version.id:
        rescore(session, actor, logged, version)
    candidate.run_id = run.id
    return run
