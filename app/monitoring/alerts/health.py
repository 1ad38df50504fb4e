"""Gathering the facts that `jevboard.evals.health` judges. Every page and message takes its health from here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, exists, func, or_, select, true, tuple_
from sqlalchemy.orm import Session, aliased

from app.core.db.tables.audits import OPEN_AUDIT, Audit, AuditPlan
from app.core.db.tables.base import now
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.decisions import Stream
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.monitors import UNRESOLVED, Alert, AlertKind, Check, Monitor
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION, Channel, ChannelMove, MoveKind, Revision
from app.core.db.tables.webhooks import Webhook
from app.core.kit.schedules import period_of
from app.monitoring.alerts.clearing import UNCLEARED, fallen_in
from app.monitoring.alerts.model_changes import Moved, moved_models
from app.monitoring.evidence.audited import within
from app.monitoring.evidence.service import batch_of, since_recovery
from app.projects.webhooks.service import failing_webhooks
from jevboard.evals.contract import Document, measured_versions
from jevboard.evals.drift import CheckStatus, DriftStatus
from jevboard.evals.evidence import promised_gates
from jevboard.evals.health import FRESH_FOR, NO_ADVICE, WINDOW, judge
from jevboard.evals.health_facts import Facts, Health, HealthStatus
from jevboard.evals.versions import is_another_version

_LATE = timedelta(days=1)  # for a tick or a draw, which means that no worker takes it

# A channel in one of these states needs someone, and speaks for its project.
TROUBLE = tuple(status for status in HealthStatus if status.rank <= HealthStatus.STALE.rank)

FIRST_STEP = "Publish a first gate."

LineKey = tuple[int, int, str | None]  # a project, a revision, and the audited channel if any


@dataclass(frozen=True)
class ChannelHealth(Health):
    """`check` is the failure that stands, or else the newest check that bears on the status.

    `last_check` is the revision's latest, which may be another. Where decisions are `logged`, audits give the evidence.
    """

    channel: Channel
    logged: bool
    check: Check | None
    last_check: Check | None


@dataclass(frozen=True)
class ProjectHealth:
    """`channels` has production first. `alerts` are unresolved, and `waiting` has the audits that are open."""

    project: Project
    channels: list[ChannelHealth] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    moved: list[Moved] = field(default_factory=list)
    monitors: list[Monitor] = field(default_factory=list)
    plans: list[AuditPlan] = field(default_factory=list)
    waiting: list[Audit] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)
    failing_webhooks: list[Webhook] = field(default_factory=list)

    @property
    def deciding(self) -> ChannelHealth | None:
        """Find the channel in the worst trouble, or else the first."""
        troubled = (each for status in TROUBLE for each in self.channels if each.status == status)
        return next(troubled, self.channels[0] if self.channels else None)

    @property
    def status(self) -> HealthStatus:
        return self.deciding.status if self.deciding else HealthStatus.NOTHING_LIVE

    @property
    def summary(self) -> str:
        if (deciding := self.deciding) is None:
            return f"Nothing is published. {FIRST_STEP}"
        name = deciding.channel.name
        return deciding.summary if name == PRODUCTION else f"On {name}: {deciding.summary}"

    @property
    def overdue(self) -> list[Audit]:
        return [audit for audit in self.waiting if audit.due_at < now()]

    @property
    def stuck_plans(self) -> list[AuditPlan]:
        return [plan for plan in self.plans if plan.problem or plan.next_at < now() - _LATE]

    @property
    def needs_attention(self) -> bool:
        return bool(self.alerts or self.failing_webhooks) or self.status in TROUBLE

    def of_channel(self, name: str) -> ChannelHealth | None:
        return next((each for each in self.channels if each.channel.name == name), None)


@dataclass(frozen=True)
class _Checks:
    """A live revision's checks. For each watch: its newest standing failure, its newest fair check, and its last."""

    failures: list[Check]
    newest: list[Check]
    latest: list[Check]


class _Evidence(NamedTuple):
    """A line's recent batches, the time of its newest row, and whether corrected labels are left uncounted."""

    recent: list[EvidenceBatch]
    newest_at: datetime | None
    recount_failed: bool


def health_of(session: Session, projects: Sequence[Project]) -> list[ProjectHealth]:
    """Give each project's health. Any number of projects takes the same few queries."""
    healths = {project.id: ProjectHealth(project) for project in projects}
    lists: dict[str, tuple[Any, Any]] = {
        "alerts": (Alert, select(Alert).where(UNRESOLVED)),
        "monitors": (Monitor, select(Monitor)),
        "plans": (AuditPlan, select(AuditPlan)),
        "waiting": (Audit, select(Audit).where(OPEN_AUDIT)),
        "streams": (Stream, select(Stream).where(Stream.last_at.is_not(None))),
    }
    for name, (table, query) in lists.items():
        for record in session.scalars(query.where(table.project_id.in_(healths)).order_by(table.id)):
            getattr(healths[record.project_id], name).append(record)
    failing = session.scalars(failing_webhooks()).all()
    for project_id, health in healths.items():
        health.failing_webhooks.extend(each for each in failing if each.project_id in (None, project_id))
    in_order = select(Channel).order_by(Channel.name != PRODUCTION, Channel.name)
    channels = session.scalars(in_order.where(Channel.project_id.in_(healths))).all()
    for moved in moved_models(session, projects, channels):
        healths[moved.project_id].moved.append(moved)
    failures = _of_each_watch(session, channels, UNCLEARED, Check.asked_at.desc())
    newest = _of_each_watch(session, channels, Check.as_published & ~Check.biased, Check.asked_at.desc())
    latest = _of_each_watch(session, channels, true(), Check.id.desc())
    recent, newest_evidence = _evidence(session, channels)
    uncounted = _lines_not_recounted(session, list(healths))
    for channel in channels:
        health, live = healths[channel.project_id], (channel.project_id, channel.revision.number)
        own = ([each for each in checks[live] if each.bears_on(channel.name)] for checks in (failures, newest, latest))
        stream = next((each for each in health.streams if each.channel == channel.name), None)
        # Checks speak again for a channel that has logged nothing for as long as evidence lasts.
        if stream and stream.last_at and stream.last_at < now() - WINDOW and recent[*live, None]:
            stream = None
        line = *live, channel.name if stream else None
        evidence = _Evidence(recent[line], newest_evidence.get(line), line in uncounted)
        health.channels.append(_judge(health, channel, stream, _Checks(*own), evidence))
    return list(healths.values())


def project_health(session: Session, project: Project) -> ProjectHealth:
    return health_of(session, [project])[0]


def health_of_period(session: Session, project: Project, channel: str, start: datetime, end: datetime) -> Health | None:
    """Give the health of a period. One that is over is judged as at its end, on its own decisions, with no next step.

    It is None where the channel served nothing.
    """
    if end > now():
        return project_health(session, project).of_channel(channel)
    moves = select(ChannelMove).filter_by(project_id=project.id, channel=channel).where(ChannelMove.created_at < end)
    move = session.scalar(moves.order_by(ChannelMove.id.desc()).limit(1))
    if move is None or move.action is MoveKind.REMOVE:
        return None
    own = {"project_id": project.id, "revision": move.revision}
    revision = session.scalars(select(Revision).filter_by(project_id=project.id, number=move.revision)).one()
    stored = select(EvidenceBatch).filter_by(**own, channel=channel)
    stored = stored.where(EvidenceBatch.proves, EvidenceBatch.last_at >= start, EvidenceBatch.first_at < end)
    batches = [batch.take(within(batch.at, start, end)) for batch in map(batch_of, session.scalars(stored))]
    clearing = aliased(Check)
    cleared = exists().where(clearing.id == Check.cleared_by, clearing.asked_at < end)
    failed = select(Check).filter_by(**own, status=CheckStatus.FAILED, error=None).where(Check.asked_at < end)
    failed = failed.where(or_(Check.audited.is_(None), Check.audited == channel))
    failures, document = session.scalars(failed.where(~cleared)).all(), revision.document
    facts = Facts(end, promised_gates(document), batches, alarm_open=bool(failures), fallen=_fallen(failures, document))
    return replace(judge(facts), advice=NO_ADVICE)


def version_in_traffic(stream: Stream | None, revision: Revision) -> str | None:
    """Name the version that answers a channel's decisions under a revision, where they are logged and name one."""
    if stream is None or stream.model is None:
        return None
    if stream.revision == revision.number and stream.other_model:
        return stream.other_model
    measured = measured_versions(revision.document)
    # Decisions under an earlier revision may have asked for the version that it was measured on.
    return measured[-1] if is_another_version(stream.model, measured) else stream.model


def _of_each_watch(
    session: Session, channels: Sequence[Channel], which: ColumnElement[bool], order: ColumnElement[Any]
) -> dict[tuple[int, int | None], list[Check]]:
    """Find each watch's first check in that order, by project and live revision. They come in the order made."""
    live = (
        Check.project_id.in_({channel.project_id for channel in channels}),
        Check.revision.in_({channel.revision.number for channel in channels}),
    )
    watch = Check.project_id, Check.revision, Check.monitor_id, Check.audited, Check.watch
    place = func.row_number().over(partition_by=watch, order_by=(order, Check.id.desc()))
    ranked = select(Check.id, place.label("place")).where(*live, Check.error.is_(None), which).subquery()
    found = defaultdict(list)
    first = select(ranked.c.id).where(ranked.c.place == 1)
    for check in session.scalars(select(Check).where(Check.id.in_(first)).order_by(Check.id)):
        found[check.project_id, check.revision].append(check)
    return found


def _evidence(
    session: Session, channels: Sequence[Channel]
) -> tuple[dict[LineKey, list[EvidenceBatch]], dict[LineKey, datetime]]:
    """Read the recent batches of each live revision's lines of evidence, and the time of each line's newest row."""
    live = {(channel.project_id, channel.revision.number) for channel in channels}
    own = tuple_(EvidenceBatch.project_id, EvidenceBatch.revision).in_(live)
    indexed = EvidenceBatch.project_id.in_({project_id for project_id, _ in live})  # SQLite scans for pairs alone
    wanted = select(EvidenceBatch).where(indexed, own, EvidenceBatch.proves)
    recent = defaultdict(list)
    for each in session.scalars(wanted.where(EvidenceBatch.last_at >= now() - WINDOW).order_by(EvidenceBatch.id)):
        recent[each.project_id, each.revision, each.channel].append(each)
    line = EvidenceBatch.project_id, EvidenceBatch.revision, EvidenceBatch.channel
    newest = session.execute(wanted.with_only_columns(*line, func.max(EvidenceBatch.last_at)).group_by(*line))
    return recent, {(id_, number, name): at for id_, number, name, at in newest}


def _lines_not_recounted(session: Session, project_ids: list[int]) -> set[LineKey]:
    """Find the lines of evidence that are behind their labels, and were so already when a recount was given up."""
    line = EvidenceBatch.project_id, EvidenceBatch.revision, EvidenceBatch.channel
    following = (DatasetVersion.dataset_id == EvidenceBatch.dataset_id) & (
        DatasetVersion.number == EvidenceBatch.version + 1
    )
    gave_up = (
        Job.project_id == EvidenceBatch.project_id,
        Job.kind == JobKind.RECOUNT,
        Job.finished_at > DatasetVersion.created_at,
    )
    behind = select(*line).join(DatasetVersion, following).where(EvidenceBatch.project_id.in_(project_ids))
    return {(id_, number, name) for id_, number, name in session.execute(behind.where(exists().where(*gave_up)))}


def _judge(
    health: ProjectHealth, channel: Channel, stream: Stream | None, checks: _Checks, evidence: _Evidence
) -> ChannelHealth:
    recent, newest_at, recount_failed = evidence
    name, document = channel.name, channel.revision.document
    alerts = {alert.kind for alert in health.alerts if alert.channel == name}
    monitors = {each.id: each for each in health.monitors if each.channel == name and not each.paused}
    check = _deciding_check(checks, name if stream else None, set(monitors))
    moved = next((each.after for each in health.moved if each.channel == name), None)
    # While production's own decisions name their version, an alias that has moved elsewhere is only a notice.
    version = version_in_traffic(stream, channel.revision) or moved or next(reversed(measured_versions(document)), None)
    schedules = [plan for plan in health.plans if plan.channel == name] if stream else list(monitors.values())
    old = newest_at is not None and now() - newest_at > FRESH_FOR / 2  # or the schedule need not be read
    facts = Facts(
        now(),
        promised_gates(document),
        since_recovery(recent),
        newest_at,
        logged=stream is not None,
        version=version,
        new_version=is_another_version(version, measured_versions(document)),
        period=min((period_of(each.cron, each.timezone) for each in schedules), default=None) if old else None,
        alarm_open=bool(checks.failures),
        other_failure=_other_failure(check, document) if check and checks.failures else None,
        paused=channel.pause is not None,
        fallen=_fallen(checks.failures, document),
        monitor_down=AlertKind.MONITOR in alerts or any(map(_is_stuck, monitors.values())),
        traffic_shifted=AlertKind.TRAFFIC in alerts,
        traffic_stopped=bool(stream and stream.silent_after and stream.silent_after < now()),
        audit_waiting=any(each.channel == name for each in health.waiting),
        unwatched=not schedules,
        webhook_failing=bool(health.failing_webhooks),
        audit_overdue=name in {each.channel for each in health.overdue} | {each.channel for each in health.stuck_plans},
        recount_failed=recount_failed,
        checked=bool(checks.newest),
        inconclusive=bool(check and check.status == CheckStatus.INCONCLUSIVE),
        earlier_alarm_open=AlertKind.DRIFT in alerts,
    )
    last = checks.latest[-1] if checks.latest else None
    return ChannelHealth(**vars(judge(facts)), channel=channel, logged=facts.logged, check=check, last_check=last)


def _deciding_check(checks: _Checks, audited: str | None, monitors: set[int]) -> Check | None:
    """Choose the check behind a channel's status: a standing failure, or else the newest of its own line.

    An inconclusive monitor comes between the two, since one monitor's pass does not settle what another could not tell.
    """
    unsure = [each for each in checks.newest if each.monitor_id in monitors and each.status == CheckStatus.INCONCLUSIVE]
    own = [each for each in checks.newest if each.audited == audited and each.status != CheckStatus.FAILED]
    return max(checks.failures or unsure or own, key=lambda check: (check.asked_at, check.id), default=None)


def _other_failure(failure: Check, document: Document) -> str | None:
    """Give a failure's first reason, unless it is that a gate of the promise has drifted."""
    drifted = {gate["name"] for gate in failure.gates if gate["status"] == DriftStatus.DRIFTED}
    return None if drifted & {gate.name for gate in promised_gates(document)} else failure.reasons[0]


def _fallen(failures: Sequence[Check], document: Document) -> set[str]:
    groups = [gate.name for gate in promised_gates(document) if gate.by] if failures else []
    return {name for failure in failures for name in fallen_in(failure, groups)}


def _is_stuck(monitor: Monitor) -> bool:
    return monitor.dataset_id is None or (monitor.next_tick_at is not None and monitor.next_tick_at < now() - _LATE)
