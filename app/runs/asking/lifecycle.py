"""A run's changes of status. Each is conditional, since a person and a worker may both be making one."""

import json
from dataclasses import asdict
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.core.db.engine import lock, transaction
from app.core.db.tables.accounts import Role
from app.core.db.tables.base import now
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.runs import UNFINISHED, Run, RunKind, RunRow, RunStatus
from app.core.jobs import service as jobs
from app.core.jobs.queue import enqueue
from app.core.jobs.registry import Turn
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.core.kit.numbers import amount_as_typed
from app.core.kit.wording import count
from app.core.settings import settings
from app.projects.webhooks.events import EventType, emit
from app.runs.asking import columns, models
from app.runs.asking.arrays import keep_files
from app.runs.asking.measures import keep_to_one_measure
from app.runs.asking.waits import calls_jev, lift_hold
from jevboard.jev.connections import DEFAULT_CONNECTION
from jevboard.jev.faults import RequestFault, RunFault, SettingFault

TASK = "runs.work"
TURN_SECONDS = 15.0
RESTART = "Restart the server, and any separate worker, for a changed setting to count."

# A rescored run asks nothing, and is finished by a job of its own.
ASKING = Run.status.in_(UNFINISHED) & (Run.kind != RunKind.RESCORE)


def lane_of(model: str, connection: str) -> str:
    """Name the lane in which a run takes its turns. Each connection has its own, so none waits for another."""
    if models.is_demo(model):
        return "local"
    # Lanes' names are stored with their turns, so the default connection's must stay as it is.
    return "jev" if connection == DEFAULT_CONNECTION else f"jev {connection}"


def turn_for(run: Run) -> Turn:
    return Turn(TASK, run.id, lane_of(run.model, run.connection))


def cap_of(run: Run) -> str:
    """Write the run's spending cap to its last digit, since a new cap must be above it."""
    cap = run.max_cost or 0.0
    return f"${cap:,.2f}" if cap == round(cap, 2) else f"${amount_as_typed(cap)}"


def pause(session: Session, run: Run) -> Run:
    lock(session, run)
    _require(run, "paused", *UNFINISHED, RunStatus.PAUSED)
    run.status = RunStatus.PAUSED
    return run


def cancel(session: Session, run: Run) -> Run:
    lock(session, run)
    _require(run, "cancelled", *UNFINISHED, RunStatus.PAUSED, RunStatus.FAILED, RunStatus.CANCELLED)
    run.status, run.finished_at = RunStatus.CANCELLED, run.finished_at or now()
    return run


def resume(session: Session, run: Run, **cap: float | None) -> Run:
    """Resume a run where it stopped. `max_cost`, if given, replaces the spending cap; None lifts it."""
    lock(session, run)
    _require(run, "resumed", *UNFINISHED, RunStatus.PAUSED, RunStatus.FAILED)
    wanted = cap.get("max_cost", run.max_cost)
    if run.capped and wanted is not None and wanted <= (run.max_cost or 0):
        raise Conflict(f"The run has reached its cap of {cap_of(run)}. Resume it with a higher max_cost.")
    run.max_cost = wanted
    if run.status == RunStatus.FAILED and run.kind != RunKind.RESCORE and run.rows_done >= run.rows:
        _forget_rows(session, run)  # it failed for want of answers, so its rows are asked again
    if run.status not in UNFINISHED:
        run.status, run.error, run.health, run.rate = RunStatus.QUEUED, None, {}, None
        run.refused = False
        if run.kind == RunKind.RESCORE:
            start_rescore_job(session, Actor(run.author, Role.EDITOR), run)
        else:
            enqueue(session, turn_for(run))
    return run


def start_rescore_job(session: Session, actor: Actor, run: Run) -> None:
    """Start the job that finishes a rescored run. If an earlier one is still at it, the first to end finishes it."""
    about = {"dataset_id": run.dataset_version and run.dataset_version.dataset_id}
    jobs.start(session, JobKind.RESCORE, actor, run.project_id, f"Rescoring {run.name}", about, subject_id=run.id)


def try_now(session: Session, run: Run) -> Run:
    """End the wait that Jev asked for. All runs of the connection share that wait, and Jev may ask for it again."""
    _require(run, "tried now", *UNFINISHED)
    if calls_jev(run):
        lift_hold(session, run.connection)
    return run


def _require(run: Run, action: str, *statuses: RunStatus) -> None:
    if run.status not in statuses:
        raise Conflict(f"The run is {run.status}, so it cannot be {action}.")


def fail(session: Session, failing: Run, fault: Exception) -> None:
    """Fail a run, with an error that says what to do next. A monitor's run needs no step: the monitor asks again."""
    refused = isinstance(fault, RequestFault)
    connection = settings().all_connections.get(failing.connection)
    steps = [connection.advice(str(fault)) if connection else str(fault), *[RESTART] * isinstance(fault, SettingFault)]
    if not failing.monitored:
        steps.append("A run cannot change them, so start a new one." if refused else "Then resume the run.")
    run = _change(session, failing.id, status=RunStatus.FAILED, error=" ".join(steps), refused=refused)
    if run and not run.monitored:
        emit(
            session,
            project_of(session, run),
            EventType.RUN_FAILED,
            title=f"Run {run.id} ({run.name}) failed after {run.rows_done:,} of {count(run.rows, 'row')}",
            lines=[run.error or ""],
            path=f"/runs/{run.id}",
            data={"run_id": run.id, "error": run.error, "rows": run.rows, "rows_done": run.rows_done},
        )


def end_turn(run_id: int, capped: bool) -> bool:
    """Finish or pause the run if it is time to. Returns whether it needs no further turn."""
    with transaction() as session:
        run = session.get(Run, run_id)
        if run is None or run.status not in UNFINISHED:
            return True
        if run.rows_done >= run.rows:
            finish(session, run)
        elif capped:
            reason = f"It has reached its spending cap of {cap_of(run)}. Raise the cap to go on."
            _change(session, run_id, status=RunStatus.PAUSED, error=reason)
        else:
            return False
    return True


def finish(session: Session, run: Run) -> None:
    """Mark a run as done, or as failed if it asked the model and got not one usable answer.

    The columns are put together before the first write, since that may take seconds.
    """
    keep_to_one_measure(session, run)
    if run.kind in (RunKind.ASK, RunKind.RETRY) and run.rows_unanswered and not _has_an_answer(session, run):
        fail(session, run, _nothing_answered(session, run))
        return
    files, usage = columns.summarize(session, run)
    pinned = run.pinned_model if run.kind == RunKind.IMPORT else models.pinned_model(session, run)
    ended = {"finished_at": now(), "usage": asdict(usage), "health": {}, "pinned_model": pinned}
    if _change(session, run.id, (run.status,), status=RunStatus.DONE, **ended):
        keep_files(session, run.id, files)


def _has_an_answer(session: Session, run: Run) -> bool:
    whole = select(RunRow.position).where(RunRow.run_id == run.id, RunRow.errors.is_(None), RunRow.answers != "{}")
    if session.scalar(whole.limit(1)) is not None:
        return True
    return any(column.answered.any() for column in columns.outcomes_of(session, run).columns.values())


def _nothing_answered(session: Session, run: Run) -> RunFault:
    errors = select(RunRow.errors).where(RunRow.run_id == run.id, RunRow.errors.is_not(None))
    first = next(iter(json.loads(session.scalar(errors.order_by(RunRow.position).limit(1)) or "").values()))
    return RunFault(
        f"No row got a usable answer (the first: {first}). "
        "Check TYPESAFE_AI_BASE_URL, the model name, the questions and any proxy on the way."
    )


def _forget_rows(session: Session, run: Run) -> None:
    session.execute(delete(RunRow).where(RunRow.run_id == run.id))
    run.rows_done, run.rows_rejected, run.rows_unanswered, run.cursor = 0, 0, 0, 0
    run.answered_by, run.substituted, run.with_confidence = [], [], []


def _change(session: Session, run_id: int, only: tuple[RunStatus, ...] = UNFINISHED, **values: Any) -> Run | None:
    return session.scalar(update(Run).where(Run.id == run_id, Run.status.in_(only)).values(values).returning(Run))
