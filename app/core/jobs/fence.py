"""The fence: a turn that has been given to another worker commits nothing more.

A frozen worker, as in a paused virtual machine, may wake after it was taken for dead. DBOS cannot interrupt its turns,
so every commit in a turn first checks that the turn's workflow has not been cancelled.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sqlalchemy import column, event, select, table
from sqlalchemy.orm import Session

_workflow_id: ContextVar[str | None] = ContextVar("workflow_id", default=None)
_automatic = ContextVar("automatic", default=True)


class Interrupted(BaseException):
    """The turn is over, and the work is left to a later one. Tasks and handlers let this pass."""


@contextmanager
def fenced(workflow_id: str | None) -> Iterator[None]:
    """Let the commits in this block through only while this workflow is running."""
    before = _workflow_id.set(workflow_id)
    try:
        yield
    finally:
        _workflow_id.reset(before)


@contextmanager
def checked_by_hand() -> Iterator[None]:
    """Let every commit in this block through. It must ask `still_ours` itself, as a run does to keep paid answers."""
    before = _automatic.set(False)
    try:
        yield
    finally:
        _automatic.reset(before)


def still_ours(session: Session) -> bool:
    """Say whether this thread's turn still has its place. If so, it keeps it until the session commits."""
    if (workflow_id := _workflow_id.get()) is None:
        return True
    # Read on our own connection, since DBOS's calls wait without limit for a database that is away.
    schema = None if session.get_bind().dialect.name == "sqlite" else "dbos"
    workflows = table("workflow_status", column("workflow_uuid"), column("status"), schema=schema).c
    status = select(workflows.status).where(workflows.workflow_uuid == workflow_id).with_for_update(read=True)
    return bool(session.scalar(status) == "PENDING")


@event.listens_for(Session, "before_commit")
def _check_before_commit(session: Session) -> None:
    if _workflow_id.get() and _automatic.get():
        session.flush()
        if not still_ours(session):
            raise Interrupted
