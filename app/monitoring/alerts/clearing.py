"""What clears a failed check: a later pass that meets every one of `CONDITIONS`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session

from app.core.db.tables.monitors import UNRESOLVED, Alert, Check, Monitor, Watch
from jevboard.evals.drift import COVERAGE_KEPT, FALLEN, STANDING, CheckStatus, DriftStatus
from jevboard.evals.drift_rules import MIN_COVERED

UNCLEARED = (Check.status == CheckStatus.FAILED) & Check.error.is_(None) & Check.cleared_by.is_(None)


@dataclass(frozen=True)
class Pair:
    """A pass, and a failure that it may clear. `watching` has the monitors of the channels that the pass was for."""

    passed: Check
    failure: Check
    watching: Collection[int]

    @property
    def same_revision(self) -> bool:
        return self.passed.revision == self.failure.revision

    @property
    def same_alarm(self) -> bool:
        """Say whether both weighed the same line of evidence."""
        running = self.passed.rule == self.failure.rule == "running"
        return running and self.same_revision and self.passed.audited == self.failure.audited

    @property
    def experiment(self) -> bool:
        """Say whether the failure was under another model or wording. Any newer pass clears such a failure."""
        return not self.failure.as_published


def asked_as_published(pair: Pair) -> bool:
    return pair.passed.as_published


def has_newer_answers(pair: Pair) -> bool:
    """Require later answers, or the same ones with corrected labels. An audit's are as old as its decisions."""
    passed, failure = ((check.asked_at, check.run_id or 0) for check in (pair.passed, pair.failure))
    return passed > failure


def has_rows_that_bear_on_it(pair: Pair) -> bool:
    """Require rows that are no older than those that failed, and that the gates were not picked on."""
    passed, failure = pair.passed, pair.failure
    if pair.experiment:
        return True
    # A dataset that has grown still holds the rows that failed. Of another dataset, most rows must be newer.
    same_dataset = passed.run and failure.run and passed.run.dataset_id == failure.run.dataset_id
    rows_at = passed.rows_at if same_dataset else passed.most_rows_at
    if rows_at and failure.rows_at and rows_at < failure.rows_at:
        return False
    # A monitor of all rows has no others, once new gates have been picked on its dataset.
    return not passed.same_rows or (failure.same_rows if pair.same_revision else passed.watch == Watch.MONITOR)


def comes_from_the_same_watch(pair: Pair) -> bool:
    """Require the watch that failed, unless that will not look again. A channel's audits have no stand-in."""
    passed, failure = pair.passed, pair.failure
    if pair.experiment or pair.same_alarm:
        return True
    if failure.audited:
        return passed.audited == failure.audited
    if failure.watch == Watch.HAND:
        return (passed.watch == Watch.HAND and failure.rule != "running") or not pair.same_revision
    return passed.monitor_id == failure.monitor_id or failure.monitor_id not in pair.watching


def shows_that_each_fall_is_over(pair: Pair) -> bool:
    """Require each gate that fell to stand. If the failure names none, the gate that rows follow must."""
    fallen = fallen_in(pair.failure, [gate["name"] for gate in pair.passed.gates if gate.get("by")])
    fallen = fallen or {gate["name"]: None for gate in pair.passed.gates_in_order[:1]}
    return all(_stands(gate, fallen[gate["name"]], pair) for gate in pair.passed.gates if gate["name"] in fallen)


CONDITIONS: tuple[Callable[[Pair], bool], ...] = (
    asked_as_published,
    has_newer_answers,
    has_rows_that_bear_on_it,
    comes_from_the_same_watch,
    shows_that_each_fall_is_over,
)


def fallen_in(failure: Check, groups: Collection[str]) -> dict[str, DriftStatus | None]:
    """Name the gates that fell, with how. A failure by outcomes or by skipped items names one of `groups` in words."""
    said = " ".join(failure.reasons[:1])
    said = said.replace(" acted on", " handled")  # as older checks put it
    named = (name for name in groups if f" of {name} handled" in said or f" of {name} that were handled" in said)
    return dict.fromkeys(named) | {gate["name"]: gate["status"] for gate in failure.gates if gate["status"] in FALLEN}


def uncleared_failures(project_id: int, revision: int | None) -> Select[Check]:
    return select(Check).filter_by(project_id=project_id, revision=revision).where(UNCLEARED).order_by(Check.id)


def suspect_gates(session: Session, project_id: int, revision: int, monitor_id: int | None) -> set[str]:
    """Name the gates that this watch saw fall. It cannot pass again without judging them."""
    alerted = select(Alert.revision).where(Alert.project_id == project_id, UNRESOLVED)
    failures = select(Check).filter_by(project_id=project_id, monitor_id=monitor_id).where(UNCLEARED)
    bearing = session.scalars(failures.where(or_(Check.revision == revision, Check.revision.in_(alerted))))
    return {gate["name"] for failure in bearing for gate in failure.gates if gate["status"] in FALLEN}


def clear_failures(session: Session, passed: Check, alerts: Collection[Alert]) -> list[Alert]:
    """Mark the failures that a pass clears, and return those of the alerts that then have none left.

    A revision's failures are not cleared by its successor's passes, so it is still failing if it is served again.
    """
    monitors = select(Monitor.id).where(Monitor.project_id == passed.project_id, Monitor.channel.in_(passed.channels))
    watching = set(session.scalars(monitors))

    @cache
    def failures_of(revision: int | None) -> list[Check]:
        return list(session.scalars(uncleared_failures(passed.project_id, revision)))

    def clears(check: Check, failure: Check) -> bool:
        return all(condition(Pair(check, failure, watching)) for condition in CONDITIONS)

    for failure in failures_of(passed.revision):
        if clears(passed, failure):
            failure.cleared_by = passed.id
    if not alerts:
        return []
    latest = select(func.max(Check.id)).filter_by(project_id=passed.project_id, revision=passed.revision)
    latest = latest.filter_by(status=CheckStatus.OK).group_by(Check.monitor_id, Check.audited)
    passes = session.scalars(select(Check).where(Check.id.in_(latest))).all()

    def standing(revision: int | None, channel: str) -> list[Check]:
        return [each for each in failures_of(revision) if each.cleared_by is None and each.bears_on(channel)]

    def is_over(alert: Alert) -> bool:
        if standing(passed.revision, alert.channel):
            return False
        left = standing(alert.revision, alert.channel)
        return all(any(clears(each, failure) for each in passes) for failure in left)

    return list(filter(is_over, alerts))


def take_back(session: Session, recheck: Check, alerts: Collection[Alert]) -> list[Alert]:
    """Clear the alarms that corrected labels have undone, and return the alerts that then have no failure left."""
    for failure in session.scalars(uncleared_failures(recheck.project_id, recheck.revision)).all():
        fallen = {gate["status"] for gate in failure.gates if gate["status"] in FALLEN}
        if fallen == {DriftStatus.DRIFTED} and Pair(recheck, failure, ()).same_alarm:
            failure.cleared_by = recheck.id
    return without_a_failure(session, recheck, alerts)


def without_a_failure(session: Session, check: Check, alerts: Collection[Alert]) -> list[Alert]:
    """Keep those of the alerts that are for a check's revision, and have no failure left standing."""
    left = session.scalars(uncleared_failures(check.project_id, check.revision)).all()
    own = (alert for alert in alerts if alert.revision == check.revision)
    return [alert for alert in own if not any(failure.bears_on(alert.channel) for failure in left)]


def _stands(gate: dict[str, Any], fell_by: DriftStatus | None, pair: Pair) -> bool:
    """Say whether a gate of the pass shows that its fall is over."""
    if gate["status"] not in STANDING:
        return False
    if fell_by == DriftStatus.COVERAGE_DROPPED:
        return bool(gate["covered"] >= MIN_COVERED and gate["coverage"] >= COVERAGE_KEPT * gate["then"]["coverage"])
    # Under the running rule, a gate is watched while its evidence is 1 or more, or these rows are under its floor.
    if gate["evidence"] is not None and gate["status"] == DriftStatus.WATCH:
        return False
    # An alarm adds rows up, so it can end on a few. Anything else needs enough rows of its own.
    return bool(gate["covered"] >= MIN_COVERED or (fell_by and pair.same_alarm))
