"""What a monitor's next tick would ask, and whether that is worth paying for yet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.monitors import UNDER_WAY, Alert, Monitor, Tick, TickStatus
from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Revision
from app.core.kit.errors import Conflict, NotFound
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.data.datasets.admission import questions_of
from app.data.datasets.rows import PAGE_ROWS, find_version, label_fit, read_range
from app.data.datasets.sealed import UNOPENED_SEALS, hidden_positions, shown_rows
from app.monitoring.alerts.service import OUTAGES
from app.publishing.revisions.channels import find_channel
from app.publishing.revisions.connections import connection_of
from app.runs.asking.models import find_connection
from jevboard.errors import InputError, Problem
from jevboard.evals.applying import leading_gates
from jevboard.evals.contract import gates_in
from jevboard.evals.drift_rules import MIN_COVERED
from jevboard.evals.questions import Questions

# Past this many new rows a tick runs whatever they hold, and its check says what is wrong with them.
_PLENTY = 10 * PAGE_ROWS


class MonitorStatus(StrEnum):
    ACTIVE = "active"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    CANNOT_RUN = "cannot run"
    COULD_NOT_RUN = "could not run"


@dataclass(frozen=True)
class NextTick:
    """`span` holds the rows' positions and holes. `waiting` says why a scheduled tick would not ask them yet."""

    revision: Revision
    connection: str
    elsewhere: bool  # the revision was measured on another connection
    questions: Questions
    source: Run | None  # the run that the revision was published from
    version: DatasetVersion
    span: range
    rows: int
    waiting: str | None


@dataclass(frozen=True)
class Standing:
    """How a monitor is doing. `note` says what it is waiting for, or what stops it. `run` is the one under way."""

    status: MonitorStatus
    note: str | None = None
    plan: NextTick | None = None
    run: Run | None = None


def plan_of(session: Session, monitor: Monitor, revision: Revision | None = None) -> NextTick:
    """Plan a monitor's next tick. Where it cannot run, raise an InputError that says what to do.

    A caller that has the `revision` which the monitor's channel serves passes it.
    """
    if monitor.dataset is None:
        raise Conflict("The monitor's dataset was deleted. Edit the monitor and choose another.")
    try:
        revision = revision or find_channel(session, project_of(session, monitor), monitor.channel).revision
    except NotFound:
        raise Conflict(f"The channel {monitor.channel} serves no revision. Publish one to it.") from None
    source = session.get(Run, revision.run_id) if revision.run_id else None
    questions = questions_of(session, revision)
    if not questions or any(qid not in questions for gate in gates_in(revision.document) for qid in gate.questions):
        raise Conflict(
            f"Revision {revision.number} does not record the wording of its questions, so they cannot be asked. "
            "Publish a revision from a run, or import a file that has them."
        )
    measured_on = connection_of(session, revision)
    connection = find_connection(monitor.connection or measured_on).name
    version = find_version(session, monitor.dataset)
    span = range(version.stop)
    if monitor.rows == "new":
        judged = ticks_on_its_dataset(monitor).filter_by(status=TickStatus.JUDGED).order_by(None)
        judged_up_to = session.scalar(judged.with_only_columns(func.max(Tick.first_row + Tick.rows + Tick.holes))) or 0
        span = range(max(judged_up_to, _picked_up_to(source, version)), version.stop)
    rows = _rows_in(session, version, span)
    waiting = _waiting(session, monitor, revision, questions, version, span, rows) if monitor.rows == "new" else None
    return NextTick(revision, connection, connection != measured_on, questions, source, version, span, rows, waiting)


def standings_of(session: Session, monitors: Sequence[Monitor]) -> list[Standing]:
    """Say how each of one project's monitors is doing. What they share is read once."""
    ids, served = [monitor.id for monitor in monitors], dict[str, Revision]()
    under_way = select(Tick).where(Tick.monitor_id.in_(ids), UNDER_WAY)
    ticks = {tick.monitor_id: tick for tick in session.scalars(under_way)}
    outages = {alert.monitor_id: alert for alert in session.scalars(OUTAGES.where(Alert.monitor_id.in_(ids)))}
    UNOPENED_SEALS.read_ahead(session, [(monitor.dataset_id,) for monitor in monitors])

    def standing(monitor: Monitor) -> Standing:
        if tick := ticks.get(monitor.id):
            return Standing(MonitorStatus.RUNNING, run=tick.run)
        try:
            plan = plan_of(session, monitor, served.get(monitor.channel))
        except InputError as error:
            return Standing(MonitorStatus.PAUSED if monitor.paused else MonitorStatus.CANNOT_RUN, in_one_line(error))
        served[monitor.channel] = plan.revision
        if monitor.paused:
            return Standing(MonitorStatus.PAUSED, None, plan)
        if outage := outages.get(monitor.id):
            return Standing(MonitorStatus.COULD_NOT_RUN, " ".join(outage.reasons), plan)
        return Standing(MonitorStatus.WAITING if plan.waiting else MonitorStatus.ACTIVE, plan.waiting, plan)

    return list(map(standing, monitors))


def standing_of(session: Session, monitor: Monitor) -> Standing:
    return standings_of(session, [monitor])[0]


def ticks_on_its_dataset(monitor: Monitor) -> Select[Tick]:
    """Select the monitor's ticks that had a run on its present dataset, newest first."""
    return select(Tick).filter_by(monitor_id=monitor.id, dataset_id=monitor.dataset_id).order_by(Tick.id.desc())


def unused_runs(session: Session, monitor: Monitor) -> list[int]:
    """List the runs that paid for answers on which no verdict was reached. The next tick takes them over."""
    ticks = ticks_on_its_dataset(monitor)
    # A monitor of all rows is there to ask them again, whatever its last check could tell.
    spent = [TickStatus.JUDGED] if monitor.rows == "new" else [TickStatus.JUDGED, TickStatus.INCONCLUSIVE]
    since = session.scalar(ticks.where(Tick.status.in_(spent)).with_only_columns(Tick.id).limit(1)) or 0
    return list(session.scalars(ticks.join(Tick.run).where(Tick.id > since, Run.calls > 0).with_only_columns(Run.id)))


def in_one_line(error: InputError) -> str:
    first = [f"Line {problem.line}: {problem.message}" if problem.line else str(problem) for problem in error.problems]
    return " ".join([error.detail, *first[:1]])


def _picked_up_to(source: Run | None, version: DatasetVersion) -> int:
    """Give the position after the rows that the gates were picked on, since those are not new."""
    if source and source.dataset_version and source.dataset_version.dataset_id == version.dataset_id:
        return source.positions[-1] + 1
    return 0


def _waiting(
    session: Session,
    monitor: Monitor,
    revision: Revision,
    questions: Questions,
    version: DatasetVersion,
    span: range,
    rows: int,
) -> str | None:
    """Say why a monitor of new rows should not pay for these yet, if it should not."""
    needed = _rows_needed(revision)
    if not rows:
        return f"Waiting for new rows. It takes about {needed:,} labeled ones to judge the gates."
    labeled = _labeled_states(session, questions, version, span, needed)
    if labeled < needed and rows < _PLENTY:
        return (
            f"Waiting for about {count(needed - labeled, 'more labeled row')}: it takes about {needed:,} different "
            f"ones to judge the gates, and there are {labeled:,} of {count(rows, 'new row')}."
        )
    last = session.scalar(ticks_on_its_dataset(monitor).limit(1))
    same = TickStatus.INCONCLUSIVE, revision.number, version.number
    if last and (last.status, last.revision, last.version) == same:
        return f"Waiting for more rows or labels: the last check could not tell from these {count(last.rows, 'row')}."
    return None


def _rows_in(session: Session, version: DatasetVersion, span: range) -> int:
    hidden = (position for position in hidden_positions(session, version) if position in span)
    return len(span) - len({*version.textless_in(span), *hidden})


def _rows_needed(revision: Revision) -> int:
    """Count the rows that it takes to judge the gates that rows follow, or else any one gate.

    Of groups, the largest is enough, so that a rare one does not keep a fall in the others from being seen.
    """
    gates = leading_gates(revision.document)
    choose = max if any(gate.by for gate in gates) else min
    coverage = choose((gate.handled * gate.share for gate in gates), default=0)
    coverage = coverage or max((gate.handled for gate in gates_in(revision.document)), default=0)
    return min(math.ceil(MIN_COVERED / coverage), _PLENTY) if coverage else _PLENTY


def _labeled_states(session: Session, questions: Questions, version: DatasetVersion, span: range, enough: int) -> int:
    """Count the distinct states of the best-labeled question. Counting stops once they are enough."""
    fit = label_fit(version, questions)
    fit.require_labels()
    states: dict[str, set[str]] = {qid: set() for qid in questions}
    for start in span[:_PLENTY:PAGE_ROWS]:
        for row in shown_rows(session, version, read_range(session, version, start, start + PAGE_ROWS)):
            if row.erased:
                continue
            if misfits := fit.misfits(row.labels):
                raise InputError("A new row's label does not fit.", [Problem(row.line, misfits[0])])
            for qid in fit.apply(row.labels):
                states[qid].add(row.state_hash)
                if len(states[qid]) >= enough:
                    return enough
    return max(map(len, states.values()))
