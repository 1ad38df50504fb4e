"""What may keep the runs of a connection waiting: a hold that Jev asked for, or a worker that has gone silent."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session, object_session

from app.core.db.tables.base import now
from app.core.db.tables.runs import UNFINISHED, Pace, Run, RunKind, RunStatus
from app.runs.asking.models import is_demo
from jevboard.jev.connections import Connection
from jevboard.jev.pacing import NOTICEABLE_HOLD, Pacer

STALLED_AFTER = timedelta(seconds=20)
PROCESS_BEGAN = now()


@dataclass(frozen=True)
class Hold:
    """Jev's response `reason` asked that no call be made before `until`."""

    until: datetime
    reason: str

    @property
    def seconds(self) -> float:
        return (self.until - now()).total_seconds()


def current_holds(session: Session) -> dict[str, Hold]:
    """Find the holds that people are told of, by connection."""
    held = session.scalars(select(Pace).where(Pace.hold_until >= time.time() + NOTICEABLE_HOLD))
    return {p.connection: Hold(datetime.fromtimestamp(p.hold_until, UTC), p.held_by) for p in held if p.held_by}


def holds_on(session: Session, runs: Iterable[Run]) -> dict[Run, Hold]:
    calling = list(filter(calls_jev, runs))
    holds = current_holds(session) if calling else {}
    return {run: holds[run.connection] for run in calling if run.connection in holds}


def hold_on(run: Run) -> Hold | None:
    session = object_session(run)
    return holds_on(session, [run]).get(run) if session else None


def calls_jev(run: Run) -> bool:
    return run.status in UNFINISHED and run.kind != RunKind.RESCORE and not is_demo(run.model)


def lift_hold(session: Session, connection: str) -> None:
    session.execute(update(Pace).where(Pace.connection == connection).values(hold_until=0.0, held_by=None))


def stalled(session: Session) -> set[str]:
    """Find the connections whose runs are under way, though no worker has lately been at any of them."""
    running = select(Run.connection, Run.model, Run.active_at).where(Run.status == RunStatus.RUNNING)
    lately = {
        (connection, now() - active_at <= STALLED_AFTER)
        for connection, model, active_at in session.execute(running.where(Run.kind != RunKind.RESCORE))
        if active_at and not is_demo(model)
    }
    return {connection for connection, _ in lately if (connection, True) not in lately}


class SharedPacer(Pacer):
    """A connection's pacer, which goes on from one turn to the next in any worker. A restart cuts a long hold short."""

    def __init__(self, session: Session, connection: Connection) -> None:
        self._connection = connection.name
        pace = self._record(session)
        if pace.held_at is None or pace.held_at < PROCESS_BEGAN:
            pace.hold_until = min(pace.hold_until, time.time() + NOTICEABLE_HOLD)
        super().__init__(connection.rate_limit, pace.rate, pace.hold_until)
        self._shared = self.hold_until

    def share(self, session: Session) -> None:
        """Let the pages see a new hold, and learn of one that a person has lifted."""
        pace = self._record(session)
        if self.held_by and self.hold_until > self._shared:
            pace.hold_until, pace.held_by, pace.held_at = self.hold_until, self.held_by, now()
            self._shared = self.hold_until
        elif not pace.hold_until and self.hold_until == self._shared:
            self.hold_until = self._shared = 0.0

    def hand_over(self, session: Session) -> None:
        self.share(session)
        pace = self._record(session)
        pace.rate, pace.hold_until = self.rate if self.rate < self.limit else None, self.ready_at

    def _record(self, session: Session) -> Pace:
        return session.get(Pace, self._connection) or session.merge(Pace(connection=self._connection, hold_until=0.0))
