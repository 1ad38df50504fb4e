"""Moving channels. Only a person's action or an API call comes here."""

from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION, Channel, ChannelMove, MoveKind, Revision
from app.core.kit import wording
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict
from app.projects.webhooks.events import EventType, emit
from app.publishing.revisions.channels import (
    channel_named,
    find_channel,
    find_revision,
    kind_of_move,
    listed_moves,
    listed_revisions,
    rollback_target,
)
from jevboard.evals.readers import GateChange, diff, hazards

DONE = {
    MoveKind.PUBLISH: "published",
    MoveKind.IMPORT: "imported",
    MoveKind.PROMOTE: "promoted",
    MoveKind.ROLLBACK: "rolled back",
    MoveKind.REMOVE: "removed",
}
_MOST_LINES = 12


def point(
    session: Session, actor: Actor, project: Project, name: str, number: int, replaces: int | None = None
) -> tuple[Channel, list[str]]:
    """Make a channel serve a revision, and say what that could break.

    It never refuses for that: the revision was judged when it was made, and going back must work in an emergency.
    """
    lock(session, project)
    revision, channel = find_revision(session, project, number), channel_named(session, project, name)
    if channel and channel.revision.number == number:
        return channel, []
    refuse_if_moved(session, project, name, replaces)
    warnings = hazards(channel.revision.document if channel else None, revision.document)
    action = kind_of_move(session, channel, number)
    return move(session, actor, project, name, revision, action), warnings


def roll_back(
    session: Session, actor: Actor, project: Project, name: str, replaces: int | None = None
) -> tuple[Channel, list[str]]:
    lock(session, project)
    refuse_if_moved(session, project, name, replaces)
    number = rollback_target(session, find_channel(session, project, name))
    if number is None:
        raise Conflict(f"The channel {name} has served no earlier revision. Name the revision that it should serve.")
    return point(session, actor, project, name, number)


def remove_channel(session: Session, actor: Actor, project: Project, name: str, replaces: int | None = None) -> None:
    """Remove a channel. Its routes are with the alerts, which they close in the same transaction."""
    lock(session, project)
    channel = find_channel(session, project, name)
    if name == PRODUCTION:
        raise Conflict("The production channel cannot be removed. Point it at another revision.")
    refuse_if_moved(session, project, name, replaces)
    number = channel.revision.number
    log_activity(session, actor, "channel.removed", f"{name}, which served revision {number}", project)
    facts = {"channel": name, "revision": number, "previous": number, "author": actor.name}
    session.add(ChannelMove(project_id=project.id, action=MoveKind.REMOVE, **facts))
    if channel.pause:
        channel.pause.resumed_at, channel.pause.resumed_by = now(), actor.name
    session.delete(channel)


def refuse_if_moved(session: Session, project: Project, name: str, replaces: int | None) -> None:
    """Refuse unless the channel still serves `replaces`, where 0 is nothing. The caller holds the project's lock."""
    channel = channel_named(session, project, name)
    if replaces is None or replaces == (channel.revision.number if channel else 0):
        return
    since: list[str] = []
    for each in session.scalars(listed_moves(project, name).limit(_MOST_LINES)).all():
        what = "The channel" if each.action is MoveKind.REMOVE else f"Revision {each.revision}"
        done = "rolled back to" if each.action is MoveKind.ROLLBACK else DONE[each.action]
        since.insert(0, f"{what} was {done} by {each.author}, {wording.ago(each.created_at)}.")
        if (each.previous or 0) == replaces:
            break
    if channel and (seen := session.scalar(listed_revisions(project).filter_by(number=replaces))):
        since += _changes(seen, channel.revision)
    serves = f"serves revision {channel.revision.number}" if channel else "serves nothing"
    raise Conflict(f"Nothing was changed: {name} has moved since you looked, and now {serves}.", since)


def move(session: Session, actor: Actor, project: Project, name: str, revision: Revision, action: MoveKind) -> Channel:
    """Move a channel, or start it, and record that. The caller holds the project's lock."""
    channel = channel_named(session, project, name)
    before = channel.revision if channel else None
    channel = channel or Channel(project_id=project.id, name=name)
    channel.revision, channel.moved_at = revision, now()
    previous = before.number if before else None
    facts = {"channel": name, "revision": revision.number, "previous": previous, "action": action, "author": actor.name}
    session.add_all([channel, ChannelMove(project_id=project.id, **facts)])
    session.flush()

    title = f"{name} now serves revision {revision.number}" + (f", in place of {previous}" if previous else "")
    log_activity(session, actor, f"thresholds.{DONE[action].replace(' ', '_')}", title, project)
    lines = [f"{DONE[action].capitalize()} by {actor.name}.", *filter(None, [revision.note])]
    lines += _changes(before, revision) + [f"{name} stays paused until a person resumes it."] * bool(channel.pause)
    data = facts | {"note": revision.note, "run_id": revision.run_id}
    path = f"/projects/{project.slug}/thresholds/{revision.number}"
    emit(session, project, EventType.THRESHOLDS_PUBLISHED, title=title, lines=lines, path=path, data=data)
    return channel


def _changes(before: Revision | None, after: Revision) -> list[str]:
    changes = diff(before.document if before else None, after.document).gates
    return [_describe(change) for change in changes if change.change != "same"][:_MOST_LINES]


def _describe(change: GateChange) -> str:
    before, after = (wording.cut(gate.threshold) if gate else "no gate" for gate in (change.before, change.after))
    return f"{wording.gate_name(change.name)}: {before} → {after}"
