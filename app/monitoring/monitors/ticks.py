"""A monitor's tick: claimed when it is due, started as a fresh run, and judged when that run ends.

A step does its slow work first. Then it takes the project's lock, and goes ahead only if the monitor's newest tick is
still as it found it. So each happens once, however many workers try.
"""

from typing import cast

from sqlalchemy import ColumnElement, Select, exists, func, or_, select
from sqlalchemy.orm import Session, contains_eager

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.decisions import Stream
from app.core.db.tables.monitors import UNDER_WAY, Check, Monitor, Tick, TickStatus, Watch
from app.core.db.tables.runs import UNFINISHED, Run, RunPurpose, RunStatus
from app.core.db.tables.thresholds import Revision
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.core.kit.schedules import next_tick, ticks_a_year
from app.core.kit.wording import count, dollars
from app.data.datasets.rows import checked_fit
from app.monitoring.alerts import model_changes
from app.monitoring.alerts import service as alerts
from app.monitoring.alerts.health import version_in_traffic
from app.monitoring.checks import service as checks
from app.monitoring.monitors.planning import NextTick, in_one_line, plan_of, ticks_on_its_dataset, unused_runs
from app.publishing.revisions.channels import find_revision
from app.runs.asking.lifecycle import cancel
from app.runs.asking.service import create_run
from jevboard.errors import InputError
from jevboard.evals.contract import measured_versions, model_to_ask
from jevboard.evals.drift import CheckStatus, Rule
from jevboard.evals.versions import is_another_version


def claim_due(session: Session) -> None:
    """Claim a tick for each monitor that is due. The next is counted from now, so many missed ticks make one."""
    idle = ~exists().where(Tick.monitor_id == Monitor.id, UNDER_WAY)
    due = select(Monitor).where(Monitor.next_tick_at <= now(), idle).execution_options(populate_existing=True)
    for monitor in session.scalars(due).all():
        lock(session, project_of(session, monitor))
        if session.scalar(due.where(Monitor.id == monitor.id)):
            monitor.next_tick_at = next_tick(monitor.cron, monitor.timezone, now())
            _due_tick(session, monitor, None)
        session.commit()


def to_start(session: Session) -> list[int]:
    return list(session.scalars(select(Tick.monitor_id).filter_by(status=TickStatus.DUE)))


def to_judge(session: Session) -> list[int]:
    return [tick.monitor_id for tick in session.scalars(_ended())]


def newest_tick(session: Session, monitor: Monitor, *conditions: ColumnElement[bool]) -> Tick | None:
    newest = select(Tick).where(Tick.monitor_id == monitor.id, *conditions).order_by(Tick.id.desc()).limit(1)
    return session.scalar(newest.execution_options(populate_existing=True))


def start_claimed(session: Session, monitor: Monitor) -> None:
    """Start a claimed tick, unless it is waiting for rows or cannot run."""
    tick = newest_tick(session, monitor, Tick.status == TickStatus.DUE)
    if tick is None:
        return
    try:
        plan = plan_of(session, monitor)
        if plan.waiting:
            _wait(session, monitor, tick)
        else:
            _require_enough_cap(session, monitor, plan)
            _start(session, monitor, tick, plan, _author(monitor))
    except InputError as error:
        give_up(session, monitor, tick, in_one_line(error))


def run_now(session: Session, author: str, monitor: Monitor) -> Run:
    """Start a tick at once, even for a paused monitor. One that cannot run is committed as an alert, then refused."""
    judge(session, monitor)
    session.commit()
    newest = newest_tick(session, monitor)
    if newest and newest.status == TickStatus.ASKING and newest.run_id:
        raise Conflict(f"The monitor's last check, run {newest.run_id}, is not finished. Wait for it or cancel it.")
    try:
        plan = plan_of(session, monitor)
        run = _start(session, monitor, newest, plan, author) if plan.rows else None
    except InputError as error:
        give_up(session, monitor, newest, in_one_line(error))
        session.commit()
        raise Conflict(f"The monitor could not run. {in_one_line(error)}") from None
    if not plan.rows:
        raise Conflict("The dataset has no new rows since the last judged check. Add some first.")
    if run is None:
        raise Conflict("Another check of this monitor has just started.")
    return run


def judge(session: Session, monitor: Monitor) -> None:
    """Check the tick's run, if it has ended. The check, its alerts and its events are one transaction."""
    tick = session.scalar(_ended().where(Monitor.id == monitor.id).execution_options(populate_existing=True))
    if tick is None or (run := tick.run) is None:
        return
    if run.status != RunStatus.DONE:
        give_up(session, monitor, tick, _why_stopped(run))
        return
    project = project_of(session, monitor)
    revision = find_revision(session, project, tick.revision or 0)
    ticks = ticks_a_year(monitor.cron, monitor.timezone)
    watcher = checks.Watcher(Watch.MONITOR, monitor.id, ticks, ticks * run.rows)
    measured = checks.measure(session, revision, run, cast(Rule, monitor.rule), watcher)
    if _still_at(session, monitor, tick):
        # Too few rows wait for more. Biased ones would spoil every later tick.
        waits = measured.result.status == CheckStatus.INCONCLUSIVE and not measured.biased
        tick.status = TickStatus.INCONCLUSIVE if waits else TickStatus.JUDGED
        model_changes.announce(session, project)
        checks.record(session, _author(monitor), measured)


def give_up(session: Session, monitor: Monitor, newest: Tick | None, error: str) -> None:
    """End the tick as a failed check, with an alert. Later ticks go ahead."""
    if not _still_at(session, monitor, newest):
        return
    asking = newest and newest.status == TickStatus.ASKING and newest.run_id
    tick = newest if newest and asking else _due_tick(session, monitor, newest)
    tick.status = TickStatus.CAPPED if tick.run and tick.run.capped else TickStatus.FAILED
    if tick.run and tick.run.status == RunStatus.PAUSED:
        cancel(session, tick.run).error = error
    check = Check(
        project_id=monitor.project_id,
        revision=tick.revision,
        channels=[monitor.channel],
        run_id=tick.run_id,
        monitor_id=monitor.id,
        rule=monitor.rule,
        status=CheckStatus.FAILED,
        error=error,
        reasons=[error],
        author=_author(monitor),
        watch=Watch.MONITOR,
    )
    session.add(check)
    session.flush()
    alerts.after_outage(session, monitor, check, tick.run)


def _start(session: Session, monitor: Monitor, newest: Tick | None, plan: NextTick, author: str) -> Run | None:
    checked_fit(plan.version, plan.questions)  # slow where a label does not fit
    if not _still_at(session, monitor, newest):
        return None
    taken = select(func.count()).where(Tick.monitor_id == monitor.id, Tick.status != TickStatus.DUE)
    run = create_run(
        session,
        author,
        plan.version,
        plan.questions,
        plan.revision.document["model"] if plan.elsewhere else _model_for(session, monitor, plan.revision),
        connection=plan.connection,
        name=f"{monitor.name[:160]}, check {session.scalars(taken).one() + 1}",
        question_set_id=plan.source.question_set_id if plan.source else None,
        fresh=True,
        reuses=unused_runs(session, monitor),
        max_cost=monitor.max_cost,
        purpose=RunPurpose.MONITOR,
        positions=plan.span,
    )
    tick = _due_tick(session, monitor, newest)
    tick.status, tick.run, tick.revision, tick.max_cost = TickStatus.ASKING, run, plan.revision.number, run.max_cost
    tick.dataset_id, tick.version = plan.version.dataset_id, plan.version.number
    tick.first_row, tick.rows, tick.holes = run.selection.start, run.rows, len(run.selection.span) - run.rows
    return run


def _model_for(session: Session, monitor: Monitor, revision: Revision) -> str:
    """Ask for the measured version while production's decisions all come from it, and otherwise by the file's name."""
    stream = session.scalar(select(Stream).filter_by(project_id=monitor.project_id, channel=monitor.channel))
    version, document = version_in_traffic(stream, revision), revision.document
    pinned = version and not is_another_version(version, measured_versions(document))
    return model_to_ask(document) if pinned else str(document["model"])


def _require_enough_cap(session: Session, monitor: Monitor, plan: NextTick) -> None:
    """Refuse to spend again where the last tick met the same cap on no more rows."""
    last = session.scalar(ticks_on_its_dataset(monitor).limit(1))
    same = TickStatus.CAPPED, plan.revision.number, monitor.max_cost
    if last and (last.status, last.revision, last.max_cost) == same and plan.rows >= last.rows:
        raise Conflict(f"{_over_cap(last.max_cost, last.rows)} Nothing was spent this time.")


def _wait(session: Session, monitor: Monitor, tick: Tick) -> None:
    if _still_at(session, monitor, tick):
        session.delete(tick)
        alerts.after_wait(session, monitor)


def _still_at(session: Session, monitor: Monitor, seen: Tick | None) -> bool:
    """Take the project's lock, and say whether the monitor's newest tick is still as it was `seen`."""
    before = seen and (seen.id, seen.status, seen.run_id)
    lock(session, project_of(session, monitor))
    newest = newest_tick(session, monitor)
    return before == (newest and (newest.id, newest.status, newest.run_id))


def _due_tick(session: Session, monitor: Monitor, newest: Tick | None) -> Tick:
    """Give the tick that is claimed already, or else a new one."""
    if newest is None or newest.status != TickStatus.DUE:
        newest = Tick(project_id=monitor.project_id, monitor_id=monitor.id, status=TickStatus.DUE)
        session.add(newest)
    return newest


def _ended() -> Select[Tick]:
    """Select the ticks whose run has stopped. A run that a person paused has until the next tick to be resumed."""
    stopped = Run.status.not_in([*UNFINISHED, RunStatus.PAUSED])
    left = (Run.status == RunStatus.PAUSED) & or_(Run.error.is_not(None), Monitor.next_tick_at <= now())
    asking = select(Tick).filter_by(status=TickStatus.ASKING).join(Monitor).join(Tick.run)
    return asking.where(or_(stopped, left)).options(contains_eager(Tick.run))


def _why_stopped(run: Run) -> str:
    if run.capped:
        return _over_cap(run.max_cost, run.rows)
    if run.status == RunStatus.PAUSED:
        return "Its run was paused, and had not been resumed by the next check."
    return run.error or f"Its run was {run.status}."


def _over_cap(cap: float | None, rows: int) -> str:
    return f"The spending cap of {dollars(cap)} a check is not enough for {count(rows, 'row')}. Raise it."


def _author(monitor: Monitor) -> str:
    return f"{monitor.name} (monitor)"
