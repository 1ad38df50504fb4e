"""Whether background work is being done."""

import threading
from datetime import timedelta

from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.jobs import Heartbeat

_SILENCE = timedelta(seconds=20)

# Set while this process shuts down. Long tasks watch it, and stop sending.
stopping = threading.Event()


def beat(session: Session) -> None:
    session.merge(Heartbeat(id=1, seen_at=now()))


def worker_alive(session: Session) -> bool:
    last = session.get(Heartbeat, 1)
    return last is not None and now() - last.seen_at < _SILENCE
