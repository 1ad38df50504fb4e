"""The connection that a revision was measured on. Servers define confidence differently, so it holds there alone."""

from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Revision
from app.publishing.revisions.channels import channel_named
from jevboard.jev.connections import DEFAULT_CONNECTION


def connection_of(session: Session, revision: Revision) -> str:
    """Name the connection of the run that a revision was published from. An imported file has the default one."""
    return session.get_one(Run, revision.run_id).connection if revision.run_id else DEFAULT_CONNECTION


def connection_caution(session: Session, project: Project, channel: str, run: Run) -> list[str]:
    """Say that a service must switch, if a run's gates would replace those of another connection on a channel."""
    live = channel_named(session, project, channel)
    if live is None or (before := connection_of(session, live.revision)) == run.connection:
        return []
    return [
        f"These gates were measured on the connection {run.connection}, and those on {channel} on {before}. "
        f"They hold only once your service calls {run.connection}, which the clients cannot see to."
    ]


def connection_warning(session: Session, revision: Revision, run: Run) -> str | None:
    """Say how a run's connection differs from a revision's: it is another one, or has another address by now."""
    if run.connection != (own := connection_of(session, revision)):
        return (
            f"The gates were measured on the connection {own}, and these rows on {run.connection}. Servers define "
            "confidence differently, so these rows prove nothing of the revision."
        )
    source = session.get(Run, revision.run_id) if revision.run_id else None
    if source and source.endpoint and run.endpoint and source.endpoint != run.endpoint and source.model == run.model:
        return (
            f"The address of the connection {own} has changed since the gates were measured. If another server "
            "answers there, measure them again."
        )
    return None
