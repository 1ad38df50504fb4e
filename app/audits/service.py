"""Drawing an audit, and saying how it stands."""

import random
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.audits.plans import due_date, plan_of
from app.audits.schemas import AuditOut, AuditStatus, NewAudit
from app.datasets.admission import questions_of
from app.db.engine import among, lock
from app.db.tables.audits import STANDING_AUDIT, Audit
from app.db.tables.decisions import Decision
from app.db.tables.projects import Project
from app.db.tables.queues import Queue
from app.decisions.outcomes import fill_in
from app.kit.actors import Actor
from app.kit.errors import Conflict
from app.kit.wording import count
from app.queues.service import open_queue, progress_of, seed_or_any
from app.thresholds.channels import find_revision, listed_revisions
from app.webhooks.events import EventType, emit
from jevboard.evals.contract import gates_in
from jevboard.evals.intervals import Share
from jevboard.formats.hashes import to_json

_AT_ONCE = 1000


def draw(session: Session, actor: Actor, project: Project, new: NewAudit, *, planned: bool = False) -> Audit:
    """Uniformly, from the decisions since the last audit that asked what the newest one did. It reads no others."""
    lock(session, project)
    own = Decision.project_id == project.id, Decision.channel == new.channel
    audits = select(func.max(Audit.up_to)).filter_by(project_id=project.id, channel=new.channel)
    since = select(Decision.ordinal, Decision.revision).where(
        *own, Decision.ordinal > (session.scalar(audits.where(STANDING_AUDIT)) or 0)
    )
    if (oldest := session.execute(since.order_by(Decision.ordinal).limit(1)).first()) is None:
        raise Conflict(f"No decision has come in on {new.channel}, under a revision, since the last audit.")
    newest = session.execute(since.order_by(Decision.ordinal.desc()).limit(1)).one()
    revision = find_revision(session, project, newest.revision)
    questions = questions_of(session, revision)
    if any(qid not in questions for gate in gates_in(revision.document) for qid in gate.questions):
        raise Conflict(f"Revision {revision.number} does not record its questions, so nobody could label them.")

    asked = to_json([revision.document["model"], revision.document.get("definitions")])
    alike = [
        each.number
        for each in session.scalars(listed_revisions(project))
        if to_json([each.document["model"], each.document.get("definitions")]) == asked
    ]
    seed, population = seed_or_any(new.seed), range(oldest.ordinal, newest.ordinal + 1)
    wanted = select(Decision.ordinal, Decision.id, Decision.at, Decision.outcome).where(
        *own, Decision.revision.in_(alike)
    )
    drawn = list(islice(_found(session, wanted, _shuffled(population, random.Random(seed)), new.size), new.size))
    moments: list[datetime] = [each.at for each in drawn]
    first, last = min(moments), max(moments)
    queue = Queue(name=f"Audit of {new.channel}, {first:%Y-%m-%d} to {last:%Y-%m-%d}", questions=questions, seed=seed)
    queue.blind, queue.second_review = True, 0
    if plan := plan_of(session, project.id, new.channel):
        plan.problem = None
    audit = Audit(
        project_id=project.id,
        channel=new.channel,
        author=actor.name,
        planned=planned,
        revision=revision.number,
        population=len(population),
        up_to=newest.ordinal,
        drawn=[each.id for each in drawn],
        first_at=first,
        last_at=last,
        due_at=due_date(plan),
        queue=open_queue(session, actor, project, queue, range(len(drawn))),
    )
    session.add(audit)
    session.flush()
    fill_in(session, audit, {each.id: each.outcome for each in drawn if each.outcome})
    _announce(session, project, audit, queue)
    return audit


def listed_audits(project: Project) -> Select[Audit]:
    return select(Audit).where(Audit.project_id == project.id).order_by(Audit.id.desc())


def accuracy_of(rows: Iterable[list[Any]]) -> Share:
    """Of the audited rows that were acted on."""
    marks = [right for *_, right in rows if right is not None]
    return Share.of(sum(marks), len(marks))


def summary_of(session: Session, audit: Audit) -> AuditOut:
    status = AuditStatus.FINISHED if audit.finished_at else AuditStatus.OPEN if audit.queue else AuditStatus.VOID
    accuracy = accuracy_of(audit.rows)
    figures = {
        "status": status,
        "size": len(audit.drawn),
        "labeled": progress_of(session, audit.queue).labeled if audit.queue else len(audit.rows),
        "acted": accuracy.n,
        "accuracy": accuracy.value,
        "accuracy_range": accuracy.range if accuracy.n else None,
    }
    return AuditOut(**{name: getattr(audit, name) for name in AuditOut.model_fields.keys() - figures.keys()} | figures)


def _shuffled(population: range, chance: random.Random) -> Iterator[int]:
    """Fisher and Yates's shuffle, which keeps only the places that it has disturbed."""
    moved: dict[int, int] = {}
    for place in range(len(population)):
        other = chance.randrange(place, len(population))
        yield population[moved.get(other, other)]
        moved[other] = moved.pop(place, place)


def _found(session: Session, wanted: Select[*tuple[Any, ...]], ordinals: Iterator[int], size: int) -> Iterator[Any]:
    """In the order given. Some are passed over: they were pruned, or asked another wording."""
    while page := list(islice(ordinals, min(size, _AT_ONCE))):
        rows = {row.ordinal: row for row in session.execute(wanted.where(among(Decision.ordinal.expression, page)))}
        yield from (rows[ordinal] for ordinal in page if ordinal in rows)
        size *= 2


def _announce(session: Session, project: Project, audit: Audit, queue: Queue) -> None:
    waiting = progress_of(session, queue).waiting
    drew = f"It drew {queue.size:,} of {count(audit.population, 'decision')}."
    emit(
        session,
        project,
        EventType.AUDIT_DUE,
        title=f"An audit of {audit.channel} " + (f"needs {count(waiting, 'label')}" if waiting else "was drawn"),
        lines=[f"{drew} Outcomes filled in {queue.size - waiting:,}."],
        path=f"/queues/{queue.id}",
        data={
            "audit_id": audit.id,
            "queue_id": queue.id,
            "channel": audit.channel,
            "size": queue.size,
            "waiting": waiting,
        },
    )
