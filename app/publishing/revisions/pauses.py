"""Pausing and resuming a channel. While it is paused it serves its revision's file without the gates."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import Channel, Pause
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict
from app.projects.webhooks.events import EventType, emit
from app.publishing.revisions.channels import find_channel
from app.publishing.revisions.moves import refuse_if_moved
from app.publishing.revisions.schemas import Resumption


def listed_pauses(project_id: int, name: str) -> Select[Pause]:
    return select(Pause).filter_by(project_id=project_id, channel=name).order_by(Pause.id)


def pause(session: Session, actor: Actor, project: Project, name: str, note: str = "") -> Channel:
    """Pause a channel, whatever it serves by now. One that is paused already stays as it is."""
    lock(session, project)
    channel = find_channel(session, project, name)
    if channel.pause is None:
        session.add(Pause(project_id=project.id, channel=name, author=actor.name, note=note))
        said = f"Paused by {actor.name}. Its clients escalate every row from their next refresh, until it is resumed."
        _tell(session, actor, project, channel, "paused", said, note)
    return find_channel(session, project, name)


def resume(session: Session, actor: Actor, project: Project, name: str, why: Resumption) -> Channel:
    """End a channel's pause, if it has one, unless the pause or the revision is not the one that the caller saw."""
    lock(session, project)
    channel = find_channel(session, project, name)
    if (standing := channel.pause) is None:
        return channel
    if why.pause_id not in (None, standing.id):
        raise Conflict(f"Nothing was changed: {standing.author} has paused {name} again since you looked.")
    refuse_if_moved(session, project, name, why.replaces)
    standing.resumed_at, standing.resumed_by, standing.resumed_revision = now(), actor.name, channel.revision.number
    said = f"Resumed by {actor.name}. Its clients apply revision {channel.revision.number} from their next refresh."
    _tell(session, actor, project, channel, "resumed", said, why.note)
    return find_channel(session, project, name)


def _tell(session: Session, actor: Actor, project: Project, channel: Channel, done: str, said: str, note: str) -> None:
    """Record that a channel was paused or resumed, and send its event."""
    name, number, type = channel.name, channel.revision.number, EventType(f"channel.{done}")
    log_activity(session, actor, type, f"{name}, on revision {number}" + f": {note}" * bool(note), project)
    emit(
        session,
        project,
        type,
        title=f"{name} is {done}",
        lines=[said, *filter(None, [note])],
        path=f"/projects/{project.slug}/channels/{name}/pause",
        data={"channel": name, "revision": number, "author": actor.name, "note": note},
        about=[f"pause {name}"],
    )
