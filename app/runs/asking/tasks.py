"""A run is worked in short turns. In the whole cluster one turn at a time may call a connection, and keeps its pace."""

import math
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run, RunKind, RunStatus
from app.core.jobs.fence import checked_by_hand, still_ours
from app.core.jobs.queue import enqueue
from app.core.jobs.registry import GAVE_UP, Turn, reconciler, task
from app.core.jobs.status import stopping
from app.core.jobs.turns import handler
from app.core.kit import disk
from app.core.settings import settings
from app.runs.asking import caches, lifecycle, models
from app.runs.asking.lifecycle import ASKING, TURN_SECONDS, turn_for
from app.runs.asking.store import RunStore
from app.runs.asking.waits import SharedPacer
from jevboard.errors import InputError
from jevboard.evals.usage import cost_of
from jevboard.jev.caller import Caller
from jevboard.jev.engine import Engine, Paid
from jevboard.jev.faults import RunFault, SettingFault
from jevboard.jev.health import Health
from jevboard.jev.pacing import Pacer

SHARED_TURN_SECONDS = 3.0  # while another run is waiting
_POLL_SECONDS = 0.1
_LOCAL_BATCH = 32

handler(JobKind.CACHE_IMPORT, caches.discard_import)(caches.import_cache)


@reconciler
def unfinished_runs() -> list[Turn]:
    with transaction() as session:
        return [turn_for(run) for run in session.scalars(select(Run).where(ASKING))]


def give_up(run_id: int) -> None:
    with transaction() as session:
        if run := session.get(Run, run_id):
            lifecycle.fail(session, run, RunFault(GAVE_UP))


@task(lifecycle.TASK, give_up)
def work(run_id: int) -> None:
    if run := _take_turn(run_id):
        with transaction() as session:
            enqueue(session, turn_for(run))


def work_to_the_end(run_id: int) -> None:
    """Finish a run on this thread. Use it only for the demo model, whose calls need no place in Jev's lane."""
    while _take_turn(run_id):
        pass


def _take_turn(run_id: int) -> Run | None:
    """Take one turn, and return the run if it needs another."""
    with transaction() as session:
        begun = {"status": RunStatus.RUNNING, "started_at": func.coalesce(Run.started_at, now()), "active_at": now()}
        run = session.scalar(update(Run).where(Run.id == run_id, ASKING).values(begun).returning(Run))
    if run is None:
        return None
    capped, fault = False, None
    try:
        disk.require_room()
        with checked_by_hand():
            capped = _Turn(run).take()
    except (RunFault, InputError) as error:
        fault = error
    except OperationalError as error:
        if not disk.is_full(error):
            raise
        fault = disk.DiskFull()
    if fault:
        with transaction() as session:
            lifecycle.fail(session, run, fault)
        return None
    return None if lifecycle.end_turn(run.id, capped) or stopping.is_set() else run


class _Turn:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.lane = turn_for(run).lane
        self._began, self._polled = time.monotonic(), -math.inf
        self._measured = self._began, run.rows_done
        self._seconds = TURN_SECONDS
        self._confirmed = False  # by the last poll, that the turn is still ours
        self._health = Health(**run.health)

    def take(self) -> bool:
        """Ask rows until the turn is over, and return whether the run stopped at its spending cap."""
        run = self.run
        if (chosen := settings().all_connections.get(run.connection)) is None:
            raise SettingFault(
                f'The connection "{run.connection}" is no longer set. Put it back in JEVBOARD_CONNECTIONS.'
            )
        endpoint = models.endpoint_for(run.model, chosen)
        with transaction() as session:
            project = session.get_one(Project, run.project_id)
            seen = models.last_seen(session, project, run.model, chosen)
            if run.kind == RunKind.ASK and run.endpoint != endpoint:
                run.version = seen.version if seen.pinned else None
                run.endpoint = endpoint
                self._write(session, version=run.version, endpoint=run.endpoint)
            store = RunStore(session, run, endpoint, seen.version, self._health)
            self._shared = None if models.is_demo(run.model) else SharedPacer(session, chosen)
        concurrency = chosen.concurrency if self._shared else _LOCAL_BATCH
        with models.connect(project, run.model, chosen) as model:
            caller = Caller(model, self._shared or Pacer(math.inf), concurrency, self._health, chosen.outage_seconds)
            self._engine = Engine(store, caller, run.model, Paid(run.calls, run.input_tokens))
            try:
                self._engine.run(self._may_send)
            finally:
                self._hand_over()
        return self._engine.capped

    def _hand_over(self) -> None:
        with transaction() as session:
            if still_ours(session):
                self._write(session, health=asdict(self._health))
                if self._shared:
                    self._shared.hand_over(session)

    def _may_send(self) -> bool:
        """Say whether another call may be sent. None may unless the last poll of the run went through."""
        if (moment := time.monotonic()) - self._polled >= _POLL_SECONDS:
            self._polled, self._confirmed = moment, False
            # Answers in flight must still be awaited; storing them has its own patience with the database.
            with suppress(OperationalError):
                with transaction() as session:
                    ours = self._poll(session, moment)
                self._confirmed = ours
        return self._confirmed and time.monotonic() - self._began < self._seconds and not stopping.is_set()

    def _poll(self, session: Session, moment: float) -> bool:
        active = select(Run.id, Run.model, Run.connection, Run.max_cost).where(ASKING)
        rivals = {
            row.id: row for row in session.execute(active) if lifecycle.lane_of(row.model, row.connection) == self.lane
        }
        if (own := rivals.pop(self.run.id, None)) is None or not still_ours(session) or not disk.has_room():
            self._seconds = 0.0
            return False
        free = own.max_cost is None or not self.run.price
        self._engine.most_tokens = math.inf if free else own.max_cost / cost_of(1, self.run.price)
        if rivals:
            self._seconds = min(self._seconds, SHARED_TURN_SECONDS)
        since, rows = self._measured
        if moment - since >= 2:
            self._measured = moment, self.run.rows_done
            self._write(session, rate=(self.run.rows_done - rows) / (moment - since), health=asdict(self._health))
        if self._shared:
            self._shared.share(session)
        return True

    def _write(self, session: Session, **values: Any) -> None:
        session.execute(update(Run).where(Run.id == self.run.id).values(active_at=now(), **values))
