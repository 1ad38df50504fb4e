"""Noticing that the version behind a model's name is not the one that a live revision was measured on."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.decisions import Stream
from app.core.db.tables.monitors import ModelChange
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import ModelName, Run
from app.core.db.tables.thresholds import Channel, Revision
from app.core.settings import settings
from app.projects.webhooks.events import EventType, emit
from jevboard.evals.contract import measured_versions
from jevboard.evals.versions import is_another_version
from jevboard.jev.connections import DEFAULT_CONNECTION
from jevboard.jev.demo import DEMO_ALIAS


@dataclass(frozen=True)
class Moved:
    """`model` now answers as `after`. `run_id` is the run that the revision was published from."""

    project_id: int
    channel: str
    revision: int
    run_id: int | None
    model: str
    before: str
    after: str

    @property
    def key(self) -> tuple[int, str, str, str]:
        return self.project_id, self.model, self.before, self.after


def moved_models(session: Session, projects: Sequence[Project], channels: Sequence[Channel]) -> list[Moved]:
    """Find the channels whose model answers as another version now. A change that was undone is not among them."""
    demo_versions = {project.id: project.demo_version for project in projects}
    names = {(name.endpoint, name.name): name for name in session.scalars(select(ModelName))}
    measured_on = Run.id.in_([each.revision.run_id for each in channels])
    runs = session.execute(select(Run.id, Run.connection, Run.started_at).where(measured_on)).all()
    connections, started = {run.id: run.connection for run in runs}, {run.id: run.started_at for run in runs}
    endpoints = {name: connection.answer_source for name, connection in settings().all_connections.items()}
    answering = select(Stream).where(Stream.project_id.in_(demo_versions), Stream.other_model.is_not(None))
    in_traffic = {
        (each.project_id, each.channel, each.revision): each.other_model for each in session.scalars(answering)
    }
    moved = []
    for channel in channels:
        revision = channel.revision
        model, before = revision.document["model"], measured_versions(revision.document)
        after = demo_versions[channel.project_id] if model == DEMO_ALIAS else None
        endpoint = endpoints.get(connections.get(revision.run_id, DEFAULT_CONNECTION), "")
        name = None if after else names.get((endpoint, model))
        current = name and not _outdated(name, revision, started.get(revision.run_id))
        if name and current and is_another_version(name.version, before):
            after = name.version
        after = in_traffic.get((channel.project_id, channel.name, revision.number), after)
        if after and is_another_version(after, before):
            of_revision = channel.project_id, channel.name, revision.number, revision.run_id
            moved.append(Moved(*of_revision, model, ", ".join(before), after))
    return moved


def announce(session: Session, only: Project | None = None) -> None:
    """Record and send each change that has not been yet, whichever run it was that met the new version."""
    projects = [only] if only else session.scalars(select(Project).where(~Project.hidden)).all()
    known = {project.id: project for project in projects}
    channels = select(Channel).where(Channel.project_id.in_(known)).order_by(Channel.project_id, Channel.id)
    changes = moved_models(session, projects, session.scalars(channels).all())
    told = _told(session) if changes else set()
    for moved in changes:
        if moved.key not in told:
            lock(session, known[moved.project_id])
            if moved.key not in _told(session):
                _tell(session, known[moved.project_id], moved)


def listed_changes(project: Project) -> Select[ModelChange]:
    return select(ModelChange).where(ModelChange.project_id == project.id).order_by(ModelChange.id.desc())


def _outdated(name: ModelName, revision: Revision, answered_at: datetime | None) -> bool:
    """Say whether a name's version was last seen before the revision was measured, and so tells nothing.

    A file from audits, or from elsewhere, may have been measured on a newer version than any run has met.
    """
    if revision.run_id is not None:
        return answered_at is not None and name.seen_at < answered_at
    try:
        made = datetime.fromisoformat(revision.document.get("generatedAt", ""))
    except ValueError:
        made = revision.created_at
    return name.seen_at < min(made.replace(tzinfo=made.tzinfo or UTC), revision.created_at)


def _told(session: Session) -> set[tuple[int, str, str, str]]:
    keys = select(ModelChange.project_id, ModelChange.model, ModelChange.before, ModelChange.after)
    return {(project_id, model, before, after) for project_id, model, before, after in session.execute(keys)}


def _tell(session: Session, project: Project, moved: Moved) -> None:
    change = {"model": moved.model, "before": moved.before, "after": moved.after, "revision": moved.revision}
    session.add(ModelChange(project_id=project.id, **change))
    emit(
        session,
        project,
        EventType.MODEL_CHANGED,
        title=f"{moved.model} now answers as {moved.after}",
        lines=[
            f"Revision {moved.revision} on {moved.channel} was measured on {moved.before}.",
            "Its gates may no longer hold. Try the new version on production's rows, or rerun its own, and compare.",
        ],
        path=f"/projects/{project.slug}",
        data=change | {"channel": moved.channel, "run_id": moved.run_id},
    )
