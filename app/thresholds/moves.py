"""Moving channels. Only a person's action or an API call comes here."""

from sqlalchemy.orm import Session

from app.alerts.service import close_for_channel
from app.db.engine import lock
from app.db.tables.base import now
from app.db.tables.projects import Project
from app.db.tables.thresholds import Channel, ChannelMove, MoveKind, Revision
from app.kit import wording
from app.kit.actors import Actor, audit
from app.kit.errors import Conflict
from app.thresholds.channels import PRODUCTION, channel_named, find_channel, find_revision, rollback_target
from app.webhooks.events import emit
from jevboard.evals.readers import GateChange, diff, hazards

DONE = {
    MoveKind.PUBLISH: "published",
    MoveKind.IMPORT: "imported",
    MoveKind.PROMOTE: "promoted",
    MoveKind.ROLLBACK: "rolled back",
}
_LINES_IN_AN_EVENT = 12


def point(session: Session, actor: Actor, project: Project, name: str, number: int) -> tuple[Channel, list[str]]:
    """Make a channel serve a revision, and say what that could break.

    It never refuses for that: the revision was judged when it was made, and going back must work in an emergency.
    """
    lock(session, project)
    revision, channel = find_revision(session, project, number), channel_named(session, project, name)
    if channel and channel.revision.number == number:
        return channel, []
    warnings = hazards(channel.revision.document if channel else None, revision.document)
    action = MoveKind.ROLLBACK if channel and number < channel.revision.number else MoveKind.PROMOTE
    return move(session, actor, project, name, revision, action), warnings


def roll_back(session: Session, actor: Actor, project: Project, name: str) -> tuple[Channel, list[str]]:
    lock(session, project)
    number = rollback_target(session, find_channel(session, project, name))
    if number is None:
        raise Conflict(f"The channel {name} has served no earlier revision. Name the revision that it should serve.")
    return point(session, actor, project, name, number)


def remove_channel(session: Session, actor: Actor, project: Project, name: str) -> None:
    lock(session, project)
    channel = find_channel(session, project, name)
    if name == PRODUCTION:
        raise Conflict("The production channel cannot be removed. Point it at another revision.")
    audit(session, actor, "channel.removed", f"{name}, which served revision {channel.revision.number}", project)
    session.delete(channel)
    close_for_channel(session, project, name)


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
    audit(session, actor, f"thresholds.{DONE[action].replace(' ', '_')}", title, project)
    changes = diff(before.document if before else None, revision.document).gates
    lines = [f"{DONE[action].capitalize()} by {actor.name}.", *filter(None, [revision.note])]
    lines += [_describe(change) for change in changes if change.change != "same"][:_LINES_IN_AN_EVENT]
    data = facts | {"note": revision.note, "run_id": revision.run_id}
    path = f"/projects/{project.slug}/thresholds/{revision.number}"
    emit(session, project, "thresholds.published", title=title, lines=lines, path=path, data=data)
    return channel


def _describe(change: GateChange) -> str:
    before, after = (wording.cut(gate.threshold) if gate else "no gate" for gate in (change.before, change.after))
    return f"{wording.gate_name(change.name)}: {before} → {after}"
