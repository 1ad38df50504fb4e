"""Prometheus metrics. Requests are counted by each process; the rest is read from the database, and so is shared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, SupportsFloat

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.core.db.tables.audits import OPEN_AUDIT, Audit
from app.core.db.tables.base import now, storable
from app.core.db.tables.decisions import DailyTraffic, Stream
from app.core.db.tables.monitors import Alert
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import UNFINISHED, Run, RunStatus
from app.core.db.tables.thresholds import PRODUCTION, Channel
from app.core.db.tables.webhooks import Delivery
from app.core.jobs.status import worker_alive
from app.monitoring.alerts.health import ProjectHealth, health_of
from jevboard.evals.health_facts import HealthStatus
from jevboard.version import __version__

_process = CollectorRegistry()
ProcessCollector(registry=_process)
_requests = Counter("jevboard_requests", "HTTP requests answered.", ["method", "route", "status"], registry=_process)
_seconds = Histogram(
    "jevboard_request_seconds",
    "Time to answer an HTTP request.",
    ["route"],
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60),
    registry=_process,
)
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    """Count a request. `route` is a pattern and never a path, so that no caller can add labels without end."""
    _requests.labels(method if method in _METHODS else "other", route, status).inc()
    _seconds.labels(route).observe(seconds)


def exposition(session: Session) -> bytes:
    return generate_latest(_process) + generate_latest(_Stored(session))


class _Stored(Collector):
    def __init__(self, session: Session) -> None:
        self.session = session

    def collect(self) -> Iterator[Metric]:
        session = self.session
        yield _labelled("info", "The release.", "version", {__version__: 1})
        yield _gauge("worker_alive", "1 if a worker has been seen in the last 20 seconds.", worker_alive(session))
        runs = self._by_status(Run.status, *RunStatus, where=~Run.hidden)
        yield _labelled("runs", "Runs, by status.", "status", runs)
        waiting = session.scalar(select(func.sum(Run.rows - Run.rows_done)).where(Run.status.in_(UNFINISHED)))
        yield _gauge("rows_waiting", "Rows that queued and running runs have still to do.", waiting)
        calls, tokens, cost = session.execute(
            select(func.sum(Run.calls), func.sum(Run.input_tokens), func.sum(Run.input_tokens * Run.price / 1e6))
        ).one()
        yield _gauge("calls", "Calls made by the runs that exist.", calls)
        yield _gauge("input_tokens", "Input tokens paid for by the runs that exist.", tokens)
        yield _gauge("cost_dollars", "What the runs that exist cost.", cost)
        deliveries = self._by_status(Delivery.status, "pending", "delivered", "failed")
        yield _labelled("webhook_deliveries", "Webhook deliveries, by status.", "status", deliveries)
        unresolved = select(func.count(), func.count(Alert.acknowledged_at)).where(Alert.resolved_at.is_(None))
        alerts, seen = session.execute(unresolved).one()
        yield _labelled("alerts", "Unresolved alerts.", "status", {"open": alerts - seen, "acknowledged": seen})
        yield from self._production()
        yield from _health(health_of(session, session.scalars(select(Project).where(~Project.hidden)).all()))

    def _production(self) -> Iterator[Metric]:
        totals = select(
            Project.slug, DailyTraffic.channel, func.sum(DailyTraffic.decisions), func.sum(DailyTraffic.acted)
        ).join(Project)
        published = {*map(tuple, self.session.execute(select(Project.slug, Channel.name).join(Channel)))}
        counts: defaultdict[tuple[str, str, str], int] = defaultdict(int)
        for slug, channel, logged, acted in self.session.execute(totals.group_by(Project.slug, DailyTraffic.channel)):
            # Callers name channels freely, so those that serve no revision share one label.
            label = channel if channel == PRODUCTION or (slug, channel) in published else "(unpublished)"
            counts[slug, label, "true"] += acted
            counts[slug, label, "false"] += logged - acted
        decisions = CounterMetricFamily("jevboard_decisions", "Decisions logged.", labels=["project", "channel", "act"])
        for labels, count in counts.items():
            decisions.add_metric(labels, float(count))
        yield decisions
        latest = select(Project.slug, func.max(Stream.last_at)).join(Project).group_by(Project.slug)
        times = {slug: int(at.timestamp()) for slug, at in self.session.execute(latest) if at}
        yield _labelled("last_decision_timestamp_seconds", "The time of the newest decision.", "project", times)
        waiting = select(Project.slug, func.count()).select_from(Audit).join(Project).where(OPEN_AUDIT)
        audits = dict(self.session.execute(waiting.group_by(Project.slug)).all())
        yield _labelled("audits_open", "Audits that wait for their labels.", "project", audits)

    def _by_status(self, column: InstrumentedAttribute[str], *statuses: str, where: Any = True) -> dict[str, int]:
        counted = self.session.execute(select(column, func.count()).where(where).group_by(column))
        return dict.fromkeys(statuses, 0) | dict(counted.all())


def _health(healths: Sequence[ProjectHealth]) -> Iterable[Metric]:
    """Give every status a series, so that a rule sees a status end. Unknown evidence has none, and is never a zero."""

    def family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"jevboard_{name}", meaning, labels=["project", "channel", *labels])

    statuses = family("health", "1 for the channel's health, and 0 for every other status.", "status")
    promise = family("promise_ratio", "The accuracy that a gate promises.", "gate")
    accuracy = family("evidence_accuracy_ratio", "A gate's accuracy on recent labeled rows.", "gate")
    low = family("evidence_low_ratio", "The one-sided 95% lower bound of that accuracy.", "gate")
    high = family("evidence_high_ratio", "The one-sided 95% upper bound of that accuracy.", "gate")
    rows = family("evidence_rows", "The labeled rows behind that accuracy.", "gate")
    age = family("evidence_age_seconds", "The age of the newest labeled row for the channel's weakest promise.")
    for health in healths:
        slug = health.project.slug
        current = {each.channel.name: each.status for each in health.channels} or {PRODUCTION: health.status}
        for name, status in product(current, HealthStatus):
            statuses.add_metric([slug, name, status.value], status is current[name])
        for each in health.channels:
            if each.evidence_at:
                age.add_metric([slug, each.channel.name], max(0, round((now() - each.evidence_at).total_seconds())))
            for standing in each.promises:
                labels, evidence = [slug, each.channel.name, storable(standing.gate)], standing.evidence
                promise.add_metric(labels, standing.floor)
                rows.add_metric(labels, evidence.n if evidence else 0)
                if evidence:
                    accuracy.add_metric(labels, evidence.accuracy)
                    low.add_metric(labels, evidence.low)
                    high.add_metric(labels, evidence.high)
    return statuses, promise, accuracy, low, high, rows, age


def _gauge(name: str, meaning: str, value: SupportsFloat | None) -> Metric:
    return GaugeMetricFamily(f"jevboard_{name}", meaning, float(value or 0))


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(f"jevboard_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
