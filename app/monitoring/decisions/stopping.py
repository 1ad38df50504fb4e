"""Noticing that a channel's traffic has stopped."""

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.decisions import Stream
from app.core.db.tables.jobs import UNENDED, Job, JobKind
from app.core.db.tables.monitors import UNRESOLVED, Alert, AlertKind
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import Channel
from app.monitoring.alerts import traffic as alerts


def announce_silent_channels(session: Session) -> None:
    """Open an alert for each published channel that has fallen silent and has none yet."""
    for project in session.scalars(_newly_silent().with_only_columns(Project).distinct()).all():
        lock(session, project)
        still = _newly_silent().where(Project.id == project.id).execution_options(populate_existing=True)
        for stream, channel in session.execute(still).all():
            alerts.stopped(session, project, stream, channel.revision.number)
        session.commit()


def _newly_silent() -> Select[Stream, Channel]:
    of_stream = Alert.project_id == Stream.project_id, Alert.channel == Stream.channel
    this_silence = UNRESOLVED | (Alert.created_at > Stream.silent_after)
    told = exists().where(*of_stream, Alert.kind == AlertKind.STOPPED, this_silence)
    # A log that is half taken in may yet bring newer decisions.
    importing = exists().where(
        Job.project_id == Project.id, Job.kind == JobKind.DECISION_IMPORT, Job.state.in_(UNENDED)
    )
    return (
        select(Stream, Channel)
        .select_from(Stream)
        .join(Project, Project.id == Stream.project_id)
        .join(Channel, (Channel.project_id == Stream.project_id) & (Channel.name == Stream.channel))
        .where(Stream.silent_after < now(), ~Project.hidden, ~told, ~importing)
    )
