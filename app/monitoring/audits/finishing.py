"""Ending an audit: its decisions become rows of a dataset and a run, and evidence for the revisions that made them."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.audits import Audit, AuditOf
from app.core.db.tables.base import now
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import ItemStatus, Queue
from app.core.db.tables.runs import Run
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.core.kit.schedules import ticks_a_year
from app.data.datasets.rows import find_version
from app.monitoring.audits.plans import plan_of
from app.monitoring.audits.rows import Audited, add_decisions, read_audited, run_of_decisions
from app.monitoring.audits.weighing import Weighing
from app.monitoring.checks.audited import AuditRows, Decided, check_audit
from app.publishing.revisions.channels import find_revision
from app.runs.queues import finishing
from app.runs.queues.by_group import drawn_by, flaws_among
from app.runs.queues.schemas import Finished
from app.runs.queues.service import caveats_of, listed_items
from jevboard.evals.evidence import LEAST_LABELS
from jevboard.evals.questions import same_labels
from jevboard.evals.running import USUAL_CHECKS

_DATASETS_TRIED = 20  # of the latest audits, for one that has the same questions


def finish(session: Session, actor: Actor, queue: Queue, *, force: bool = False) -> tuple[Finished, bool]:
    """Finish a queue. For an audit, also record its check. The flag is false where it was finished already."""
    audit = session.scalar(select(Audit).where(Audit.queue_id == queue.id))
    if audit is None:
        return finishing.finish(session, actor, queue, force=force)
    lock(session, project_of(session, audit))  # before the queue, which is the order in which outcomes take them
    session.refresh(audit)
    finished, made = finishing.finish(session, actor, queue, force=force, score=_score)
    finished.check_id, finished.labeled = audit.check_id, audit.labeled
    return finished, made


def _score(session: Session, actor: Actor, queue: Queue) -> Run:
    audit, project = session.scalars(select(Audit).where(Audit.queue_id == queue.id)).one(), project_of(session, queue)
    audited, weighing = _kept_decisions(session, audit, queue)
    audit.labeled = sum(each.vote is not None for each in audited)
    if not audit.labeled:
        raise Conflict("None of the labeled decisions is kept any more.")
    caveats = caveats_of(queue, queue.size - audit.labeled)
    dataset = _dataset_for(session, audit, queue, shared=not caveats)
    version = add_decisions(session, actor, dataset, f"audit {audit.id}", audited, queue.questions)
    dataset.acted_only |= audit.sampled > audit.size
    if audit.strata:
        caveats.append(drawn_by(audit.strata["by"]))
        audit.strata = audit.strata | {"positions": [each.position for each in audited if each.id in weighing.uniform]}
    if caveats:
        dataset.caveats = [*dataset.caveats, [version.number, caveats, dict.fromkeys(queue.questions, audit.labeled)]]
    revision = find_revision(session, project, audit.revision)
    run = run_of_decisions(session, actor, revision, version, audited, name=queue.name, caveats=caveats)
    audit.dataset_id, audit.run_id = dataset.id, run.id
    audit.finished_at = now()  # before its checks, whose messages tell the project's health
    _check(session, project, audit, run, audited, weighing)
    return run


def _check(
    session: Session, project: Project, audit: Audit, run: Run, audited: Sequence[Audited], weighing: Weighing
) -> None:
    """Check each revision on the rows that it decided. That of the newest decision comes last, and is the audit's."""
    plan = plan_of(session, audit.project_id, audit.channel)
    audits_a_year = ticks_a_year(plan.cron, plan.timezone) if plan else USUAL_CHECKS
    newest_first = sorted(audited, key=lambda one: one.at, reverse=True)
    for number in reversed(dict.fromkeys(one.revision for one in newest_first)):
        rows = AuditRows(
            audit.id,
            audit.channel,
            {
                one.position: Decided(
                    one.at, one.model, one.acted, weighing.groups.get(one.id), one.id in weighing.uniform, one.paused
                )
                for one in audited
                if one.revision == number
            },
            every_row=audit.of is AuditOf.ALL,
            stands_for=weighing.stands_for,
            audits_a_year=audits_a_year,
            labels_a_year=audits_a_year * (audit.size if plan.by_group else plan.size) if plan else LEAST_LABELS,
            weights=weighing.weights,
            spoiled=weighing.spoiled(audit.queue.unreached if audit.queue else 0),
        )
        if check := check_audit(session, find_revision(session, project, number), run, rows):
            audit.check_id = check.id


def _kept_decisions(session: Session, audit: Audit, queue: Queue) -> tuple[list[Audited], Weighing]:
    """Read the labeled items, and as large a share of the other drawn decisions as those are of the items.

    An item without a label is left out, since no gate could be certified over it. Leaving out the same share of the
    others keeps the rows a uniform sample, so that a gate covers as much of them as of the traffic.
    """
    items = session.scalars(listed_items(queue, ItemStatus.LABELED))
    labeled = read_audited(session, {audit.drawn[item.subject]: item.outcome for item in items})
    weighing = Weighing(session, audit, {each.id for each in labeled})
    others = read_audited(session, dict.fromkeys(weighing.others_to_keep()))
    return sorted(labeled + others, key=lambda each: (each.at, each.id)), weighing


def _dataset_for(session: Session, audit: Audit, queue: Queue, *, shared: bool) -> Dataset:
    """Find the dataset that audits with these options share, in any wording. An unfair sample is kept apart."""
    earlier = select(Dataset).join(Audit, Audit.dataset_id == Dataset.id).where(Audit.project_id == audit.project_id)
    latest = session.scalars(earlier.order_by(Audit.finished_at.desc()).limit(_DATASETS_TRIED))
    for dataset in dict.fromkeys(latest) if shared else ():
        version = find_version(session, dataset)
        if same_labels(version.questions, queue.questions) and not flaws_among(version.caveats):
            return dataset
    name = f"Audits from revision {audit.revision}" if shared else f"Audit {audit.id}, with over a tenth skipped"
    session.add(dataset := Dataset(project_id=audit.project_id, name=name, version=0, acted_only=False))
    return dataset
