"""A failing channel pauses itself, where its project says so."""

from sqlalchemy import or_
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Role
from app.core.db.tables.monitors import Check
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import Channel, Pause
from app.core.kit.actors import Actor
from app.monitoring.alerts.clearing import uncleared_failures
from app.publishing.revisions.channels import channels_of
from app.publishing.revisions.pauses import listed_pauses, pause

_JEVBOARD = Actor("Jevboard", Role.EDITOR)


def pause_failing(session: Session, project: Project) -> None:
    """Pause each channel that has a failure to pause for. The caller holds the project's lock."""
    for channel in channels_of(session, project) if project.auto_pause else ():
        if check_id := failure_to_pause_for(session, project, channel):
            note = f"Revision {channel.revision.number} failed check {check_id}, and the project pauses what fails."
            pause(session, _JEVBOARD, project, channel.name, note)


def failure_to_pause_for(session: Session, project: Project, channel: Channel) -> int | None:
    """Find the id of the live revision's oldest standing failure, unless a person has resumed the revision since.

    A check of another model or wording is an experiment, and stops nothing.
    """
    if not project.auto_pause or channel.pause:
        return None
    number = channel.revision.number
    own = Check.as_published, or_(Check.audited.is_(None), Check.audited == channel.name)
    if (failure := session.scalar(uncleared_failures(project.id, number).where(*own).limit(1))) is None:
        return None
    resumed = listed_pauses(project.id, channel.name).filter_by(resumed_revision=number)
    return None if session.scalar(resumed.where(Pause.resumed_at >= failure.created_at).limit(1)) else failure.id
