"""Whether background work is being done, and by which workers."""

import threading
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.jobs import RECONCILING, Heartbeat

# A worker that has been silent for this long is taken for dead, and its turns go to others.
DEAD_AFTER = timedelta(seconds=30)

# Set while this process shuts down. Long tasks watch it, and stop sending.
stopping = threading.Event()


def beat(session: Session, heartbeat_id: int = RECONCILING) -> None:
    session.merge(Heartbeat(id=heartbeat_id, seen_at=now()))


def worker_alive(session: Session) -> bool:
    """Say whether any worker has reconciled lately. One whose reconciling is stuck does not count."""
    return Heartbeat.reconciled_lately(session)


def silence(session: Session) -> timedelta:
    """Return how long ago any worker was heard from."""
    last = session.scalar(select(func.max(Heartbeat.seen_at)))
    return now() - last if last else timedelta.max


def living_workers(session: Session) -> list[int]:
    """List the workers that are not taken for dead.

    Silence counts only up to the last reconciling, since nobody could beat while the database was away.
    """
    reconciled = session.get(Heartbeat, RECONCILING)
    since = (reconciled.seen_at if reconciled else now()) - DEAD_AFTER
    return list(session.scalars(select(Heartbeat.id).where(Heartbeat.id != RECONCILING, Heartbeat.seen_at >= since)))


def forget_workers(session: Session, silent_for: timedelta = timedelta()) -> None:
    session.execute(delete(Heartbeat).where(Heartbeat.id != RECONCILING, Heartbeat.seen_at <= now() - silent_for))
