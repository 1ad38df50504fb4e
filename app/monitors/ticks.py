"""A monitor's tick: claimed when it is due, started as a fresh run, and judged when that run ends.

Each step changes the monitor with a conditional UPDATE, so it happens once however many workers try.
"""

from typing import Any, cast

from sqlalchemy import ColumnElement, or_, select, update
from sqlalchemy.orm import Session

from app.db.engine import lock
from app.db.tables.base import now
from app.db.tables.monitors import Check, Monitor
from app.db.tables.runs import UNFINISHED, Run
from app.kit.errors import Conflict
from app.kit.lookup import project_of
from app.kit.wording import count, dollars
from app.monitors import alerts, checks, model_changes
from app.monitors.plans import Plan, in_one_line, plan_of
from app.monitors.schedules import next_tick
from app.runs.service import create_run
from app.thresholds.channels import find_revision
from jevboard.errors import InputError
from jevboard.evals.drift import Rule

_IDLE = Monitor.run_id.is_(None)
_CLAIMED = Monitor.claimed_at.is_not(None)


def claim_due(session: Session) -> None:
    """The next tick is counted from now, so any number of missed ones make one."""
    due = select(Monitor.id, Monitor.cron, Monitor.timezone, Monitor.next_tick_at).order_by(Monitor.id)
    for monitor_id, cron, timezone, moment in session.execute(due.where(Monitor.next_tick_at <= now(), _IDLE)).all():
        claim = {"claimed_at": now(), "next_tick_at": next_tick(cron, timezone, now())}
        _change(session, monitor_id, Monitor.next_tick_at == moment, _IDLE, **claim)


def to_start(session: Session) -> list[int]:
    return list(session.scalars(select(Monitor.id).where(_CLAIMED, _IDLE)))


def to_judge(session: Session) -> list[int]:
    return list(session.scalars(select(Monitor.id).join(Monitor.run).where(_over())))


def start_claimed(session: Session, monitor: Monitor) -> Run | None:
    """Start a claimed tick, unless it is waiting for rows or cannot run."""
    if monitor.claimed_at is None or monitor.run_id is not None:
        return None
    try:
        plan = plan_of(session, monitor)
        if plan.waiting:
            _wait(session, monitor)
            return None
        if monitor.capped_rows and len(plan.span) >= monitor.capped_rows and monitor.revision == plan.revision.number:
            raise Conflict(f"{_over_cap(monitor.max_cost, monitor.capped_rows)} Nothing was spent this time.")
        return _start(session, monitor, plan, _author(monitor), _CLAIMED)
    except InputError as error:
        give_up(session, monitor, in_one_line(error))
        return None


def run_now(session: Session, author: str, monitor: Monitor) -> Run:
    """Start a tick at once, even for a paused monitor. One that cannot run is committed as an alert, then refused."""
    if monitor.run_id is not None:
        judge(session, monitor)
        session.commit()
        session.refresh(monitor)
    if monitor.run_id is not None:
        raise Conflict(f"The monitor's last tick, run {monitor.run_id}, is not finished. Wait for it or cancel it.")
    try:
        plan = plan_of(session, monitor)
        run = _start(session, monitor, plan, author) if plan.span else None
    except InputError as error:
        give_up(session, monitor, in_one_line(error))
        session.commit()
        raise Conflict(f"The monitor could not run. {in_one_line(error)}") from None
    if not plan.span:
        raise Conflict("The dataset has no new rows since the last judged check. Add some first.")
    if run is None:
        raise Conflict("Another tick of this monitor has just started.")
    return run


def judge(session: Session, monitor: Monitor) -> Check | None:
    """Check the tick's run, if it has ended. The check, its alerts and its events are one transaction."""
    ended = select(Run).join(Monitor.run).where(Monitor.id == monitor.id, _over())
    run = session.scalar(ended.execution_options(populate_existing=True))
    if run is None or run.id != monitor.run_id:
        return None
    if run.status != "done":
        return give_up(session, monitor, _why_stopped(run))
    project = project_of(session, monitor)
    revision = find_revision(session, project, monitor.revision or 0)
    result = checks.measure(session, revision, run, cast(Rule, monitor.rule))
    if not _end(session, monitor):
        return None
    if run.dataset_version and run.dataset_version.dataset_id == monitor.dataset_id:
        judged = result.status != "inconclusive"
        monitor.judged_rows = run.first_row + run.rows if judged else monitor.judged_rows
        monitor.unjudged_rows = run.rows if monitor.rows == "new" and not judged else 0
    monitor.capped_rows = None
    model_changes.announce(session, project)
    return checks.record(session, _author(monitor), project, revision, run, result, monitor)


def give_up(session: Session, monitor: Monitor, error: str) -> Check | None:
    """End the tick as a failed check, with an alert. Later ticks go ahead."""
    run = monitor.run
    if not _end(session, monitor):
        return None
    if run and run.capped and run.max_cost == monitor.max_cost:
        monitor.capped_rows = run.rows
    check = Check(
        project_id=monitor.project_id,
        revision=monitor.revision if run else None,
        channels=[monitor.channel],
        run_id=run.id if run else None,
        monitor_id=monitor.id,
        rows=0,
        answered_by=[],
        rule=monitor.rule,
        status="failed",
        error=error,
        reasons=[error],
        warnings=[],
        gates=[],
        author=_author(monitor),
    )
    session.add(check)
    session.flush()
    alerts.after_outage(session, project_of(session, monitor), monitor, check)
    return check


def _start(session: Session, monitor: Monitor, plan: Plan, author: str, *still: ColumnElement[bool]) -> Run | None:
    """The run is made first, since checking its labels can be slow, and undone if another tick got in meanwhile."""
    run = create_run(
        session,
        author,
        plan.version,
        plan.questions,
        plan.revision.document["model"],
        name=f"{monitor.name[:160]}, tick {monitor.ticks + 1}",
        question_set_id=plan.question_set_id,
        fresh=True,
        max_cost=monitor.max_cost,
        span=plan.span,
        monitored=True,
    )
    taken = {"run_id": run.id, "revision": plan.revision.number, "ticks": monitor.ticks + 1, "claimed_at": None}
    if not _change(session, monitor.id, _IDLE, Monitor.ticks == monitor.ticks, *still, **taken):
        session.rollback()
        return None
    session.refresh(monitor)
    return run


def _wait(session: Session, monitor: Monitor) -> None:
    """What kept an earlier tick from even starting is evidently put right, and rows may be long in coming."""
    lock(session, project_of(session, monitor))
    if _change(session, monitor.id, Monitor.claimed_at == monitor.claimed_at, claimed_at=None):
        alert = alerts.outage_of(session, monitor.id)
        if alert and alert.revision is None:
            alerts.end_outage(session, monitor.id, "The monitor can run again, and is waiting for rows.")


def _end(session: Session, monitor: Monitor) -> bool:
    """Take the project's lock and end the tick, unless someone else has."""
    lock(session, project_of(session, monitor))
    same = Monitor.run_id == monitor.run_id, Monitor.ticks == monitor.ticks
    ticks = monitor.ticks + (monitor.run_id is None)
    if ended := _change(session, monitor.id, *same, run_id=None, claimed_at=None, ticks=ticks):
        session.refresh(monitor)
    return ended


def _change(session: Session, monitor_id: int, *conditions: ColumnElement[bool], **values: Any) -> bool:
    change = update(Monitor).where(Monitor.id == monitor_id, *conditions).values(**values).returning(Monitor.id)
    return session.scalar(change, execution_options={"synchronize_session": False}) is not None


def _over() -> ColumnElement[bool]:
    """A run that a person paused has until the next tick to be resumed."""
    stopped = Run.status.not_in([*UNFINISHED, "paused"])
    return or_(stopped, (Run.status == "paused") & or_(Run.error.is_not(None), Monitor.next_tick_at <= now()))


def _why_stopped(run: Run) -> str:
    if run.capped:
        return _over_cap(run.max_cost, run.rows)
    if run.status == "paused":
        return "Its run was paused, and had not been resumed by the next tick."
    # The next tick starts a run of its own, so there is no call to resume this one.
    return run.error.removesuffix(" Then resume the run.") if run.error else f"Its run was {run.status}."


def _over_cap(cap: float | None, rows: int) -> str:
    return f"The spending cap of {dollars(cap)} a tick is not enough for {count(rows, 'row')}. Raise it."


def _author(monitor: Monitor) -> str:
    return f"{monitor.name} (monitor)"
