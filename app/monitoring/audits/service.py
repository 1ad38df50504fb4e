"""Drawing an audit, and saying how it stands."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.audits import STANDING_AUDIT, Audit
from app.core.db.tables.decisions import Decision
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import Queue, QueuePurpose
from app.core.db.tables.thresholds import Channel, Revision
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.paging import Page
from app.core.kit.wording import count
from app.data.datasets.admission import questions_of
from app.data.datasets.rows import ERASED_JSON
from app.monitoring.audits.plans import due_date, plan_of
from app.monitoring.audits.sampling import UNLABELED_FOR_EACH, groups_to_fill, items_under, sample_decisions
from app.monitoring.audits.schemas import AuditOut, AuditStatus, NewAudit
from app.monitoring.decisions.finding import with_ids
from app.monitoring.decisions.outcomes import fill_items
from app.monitoring.evidence.audited import figures_of_audits
from app.projects.webhooks.events import EventType, emit
from app.publishing.revisions.channels import channel_named, find_revision, listed_revisions
from app.runs.queues.service import open_queue, progress_of, seed_or_any
from jevboard.evals.applying import Rules
from jevboard.evals.contract import gates_in
from jevboard.evals.proof import Estimate
from jevboard.formats.hashes import to_json

_LOOKED_AT = 20  # of a channel's newest decisions, to see whether they come with their text
_TIME_TO_AUDIT_DAYS = 62  # a month until a decision is drawn, and another until it is labeled


class TooLittleTraffic(Conflict):
    """Too few decisions have come in since the last audit for another. That is no fault of a plan's."""


def draw(session: Session, actor: Actor, project: Project, new: NewAudit, *, planned: bool = False) -> Audit:
    """Draw an audit from the decisions since the last one, and open its queue.

    The project is locked only once the sample has been chosen, so that decisions go on coming in meanwhile.
    """
    after = _audited_up_to(session, project, new.channel)
    own = (Decision.project_id == project.id) & (Decision.channel == new.channel)
    ordinals = _ordinals_after(session, own, after)
    if not ordinals:
        raise TooLittleTraffic(f"No decision has come in on {new.channel}, under a revision, since the last audit.")
    live = channel_named(session, project, new.channel)
    revision, alike = _wording_to_audit(session, project, live, own & (Decision.ordinal > after))
    questions = questions_of(session, revision)
    if any(qid not in questions for gate in gates_in(revision.document) for qid in gate.questions):
        raise Conflict(f"Revision {revision.number} does not record its questions, so nobody could label them.")

    seed, rules = seed_or_any(new.seed), {each.number: Rules(each.document) for each in alike}
    # A straggler under an earlier revision must not decide how the live one is audited.
    document = (live.revision if live and live.revision in alike else revision).document
    of, groups = items_under(document, new.of), groups_to_fill(document, new)
    sample = sample_decisions(session, own & Decision.revision.in_(rules), ordinals, rules, new.size, of, seed, groups)
    if not sample.items:
        if live and live.pause:
            raise TooLittleTraffic(
                f"{new.channel} is paused, so nothing was handled. Audit all decisions to judge its gate anyway."
            )
        raise (TooLittleTraffic if sample.population < new.size else Conflict)(
            f"The service handled none of the {count(len(sample.others), 'decision')} drawn on {new.channel}. "
            "Audit all decisions to label them anyway."
        )

    lock(session, project)
    if _audited_up_to(session, project, new.channel) != after:
        raise TooLittleTraffic(f"Another audit of {new.channel} was drawn just now.")
    drawn = sample.items + sample.others[: UNLABELED_FOR_EACH * len(sample.items)]
    first, last = session.execute(select(func.min(Decision.at), func.max(Decision.at)).where(with_ids(drawn))).one()
    if first is None:
        raise TooLittleTraffic("The decisions that were drawn have been pruned just now.")
    queue = Queue(name=f"Audit of {new.channel}, {first:%Y-%m-%d} to {last:%Y-%m-%d}", questions=questions, seed=seed)
    queue.purpose, queue.blind, queue.second_review = QueuePurpose.AUDIT, True, 0
    if plan := plan_of(session, project.id, new.channel):
        plan.problem = None
    audit = Audit(
        project_id=project.id,
        channel=new.channel,
        author=actor.name,
        planned=planned,
        revision=revision.number,
        of=of,
        strata=sample.strata and sample.strata._asdict(),
        population=sample.population,
        sampled=len(sample.items) + len(sample.others),
        size=len(sample.items),
        up_to=ordinals[-1],
        drawn=drawn,
        first_at=first,
        last_at=last,
        due_at=due_date(plan),
        queue=open_queue(session, actor, project, queue, range(len(sample.items))),
    )
    session.add(audit)
    session.flush()
    fill_items(session, project, audit)
    _announce(session, project, audit, queue)
    return audit


def listed_audits(project: Project) -> Select[Audit]:
    return select(Audit).where(Audit.project_id == project.id).order_by(Audit.id.desc())


def summaries_of(session: Session, audits: Page[Audit]) -> Page[AuditOut]:
    """Say how each audit of a page stands. The finished ones take one query between them."""
    figures = figures_of_audits(session, [audit.id for audit in audits.items])
    return audits.map(lambda audit: _summary(session, audit, figures[audit.id].accuracy))


def summary_of(session: Session, audit: Audit) -> AuditOut:
    return _summary(session, audit, figures_of_audits(session, [audit.id])[audit.id].accuracy)


def _summary(session: Session, audit: Audit, accuracy: Estimate | None) -> AuditOut:
    queue = None if audit.finished_at else audit.queue
    status = AuditStatus.FINISHED if audit.finished_at else AuditStatus.OPEN if queue else AuditStatus.VOID
    figures = {
        "status": status,
        "without_text": _without_text(session, audit) if queue else 0,
        "labeled": progress_of(session, queue).labeled if queue else audit.labeled,
        "acted": accuracy.n if accuracy else 0,
        "accuracy": accuracy and accuracy.accuracy,
        "accuracy_range": accuracy and (accuracy.low, accuracy.high),
    }
    return AuditOut(**{name: getattr(audit, name) for name in AuditOut.model_fields.keys() - figures.keys()} | figures)


def text_warning(session: Session, project: Project, channels: Iterable[str]) -> str | None:
    """Say why the labelers of these channels' next audits may have no text to read, if there is a reason."""
    only_ids = "Labelers will see only each decision's id, and must look its text up in your own system."
    if project.text_days == 0:
        return f"This project never stores the text of decisions. {only_ids}"
    for channel in channels:
        newest = select(Decision.state.is_(None)).filter_by(project_id=project.id, channel=channel)
        newest = newest.where(Decision.ordinal > 0).order_by(Decision.ordinal.desc()).limit(_LOOKED_AT)
        if (missing := session.scalars(newest).all()) and sum(missing) * 2 > len(missing):
            return f"Most of the newest decisions on {channel} have no text. {only_ids}"
    if project.text_days is not None and project.text_days < _TIME_TO_AUDIT_DAYS:
        kept = count(project.text_days, "day")
        return f"This project keeps the text of decisions for {kept}. For older ones, labelers will see only the id."
    return None


def _audited_up_to(session: Session, project: Project, channel: str) -> int:
    audits = select(func.max(Audit.up_to)).filter_by(project_id=project.id, channel=channel)
    return session.scalar(audits.where(STANDING_AUDIT)) or 0


def _ordinals_after(session: Session, own: ColumnElement[bool], after: int) -> range:
    ordinals = select(Decision.ordinal).where(own, Decision.ordinal > after).limit(1)
    first, last = (session.scalar(ordinals.order_by(order)) for order in (Decision.ordinal, Decision.ordinal.desc()))
    return range(first, last + 1) if first and last else range(0)


def _wording_to_audit(
    session: Session, project: Project, live: Channel | None, unaudited: ColumnElement[bool]
) -> tuple[Revision, list[Revision]]:
    """Choose the revision whose questions people will answer, and list all that asked the same model and wording.

    The live wording comes first, so that a straggler or a backfilled log does not turn the audit to an old one.
    """
    revisions = session.scalars(listed_revisions(project)).all()
    asked = {each.number: to_json([each.document["model"], each.document.get("definitions")]) for each in revisions}

    def like(number: int) -> list[Revision]:
        return [each for each in revisions if asked[each.number] == asked[number]]

    newest = select(Decision.revision).where(unaudited).order_by(Decision.ordinal.desc()).limit(1)
    number = session.scalar(newest) or 0
    if live and asked.get(number) != asked.get(live.revision.number):
        as_live = Decision.revision.in_([each.number for each in like(live.revision.number)])
        number = session.scalar(newest.where(as_live)) or number
    return find_revision(session, project, number), like(number)


def _without_text(session: Session, audit: Audit) -> int:
    with_text = select(func.count()).where(with_ids(audit.drawn[: audit.size]), Decision.state != ERASED_JSON)
    return audit.size - (session.scalar(with_text) or 0)


def _announce(session: Session, project: Project, audit: Audit, queue: Queue) -> None:
    waiting = progress_of(session, queue).waiting
    lines = [f"It drew {count(audit.size, 'row')} from {count(audit.population, 'decision')}."]
    if filled := audit.size - waiting:
        lines.append(f"Independent outcomes filled in {filled:,}.")
    if textless := waiting and _without_text(session, audit):
        lines.append(f"Labelers will see only the decision's id for {textless:,}, whose text is not kept.")
    emit(
        session,
        project,
        EventType.AUDIT_DUE,
        title=f"An audit of {audit.channel} " + (f"needs {count(waiting, 'label')}" if waiting else "was drawn"),
        lines=lines,
        path=f"/queues/{queue.id}",
        data={
            "audit_id": audit.id,
            "queue_id": queue.id,
            "channel": audit.channel,
            "size": queue.size,
            "waiting": waiting,
        },
    )
