"""Whether a task's turn is still its own. A frozen worker, as in a paused VM, may wake after it was replaced."""

from dbos import DBOS
from sqlalchemy import text
from sqlalchemy.orm import Session

# Read on our own connection, since DBOS's calls wait without limit for a database that is away.
_STATUS = text("SELECT status FROM dbos.workflow_status WHERE workflow_uuid = :id")


def still_ours(session: Session) -> bool:
    """DBOS cancels a turn that has outlived its timeout before it gives the lane to another. SQLite has no other."""
    if DBOS.workflow_id is None or session.get_bind().dialect.name == "sqlite":
        return True
    return bool(session.scalar(_STATUS, {"id": DBOS.workflow_id}) == "PENDING")
