"""Who answers a run: one of the connections, or the demo model. And which version is behind a name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import ModelName, Run
from app.core.kit.errors import Refusal
from app.core.settings import settings
from jevboard.evals.questions import Questions
from jevboard.evals.versions import same_version
from jevboard.jev.client import Model, Reply, is_pinned
from jevboard.jev.connections import DEFAULT_CONNECTION, Connection
from jevboard.jev.demo import DEMO_ALIAS, DEMO_VERSIONS, DemoModel
from jevboard.jev.faults import RunFault

DEMO_ENDPOINT = "demo"


def is_demo(name: str) -> bool:
    return name == DEMO_ALIAS or name in DEMO_VERSIONS


def usual_connection() -> str:
    """Name the connection that pages start from: the first one that can be called."""
    return next((name for name, one in settings().all_connections.items() if one.can_call), DEFAULT_CONNECTION)


def find_connection(name: str) -> Connection:
    """Return the connection of this name, or refuse. No other one ever stands in for it."""
    known = settings().all_connections
    if name not in known:
        raise Refusal(
            f'This server has no connection "{name}", only {", ".join(known)}. '
            "Choose another, or add it to JEVBOARD_CONNECTIONS and restart the server and its workers."
        )
    return known[name]


def endpoint_for(name: str, connection: Connection) -> str:
    return DEMO_ENDPOINT if is_demo(name) else connection.answer_source


def price_for(name: str, connection: Connection) -> float:
    return 0.0 if is_demo(name) else connection.price_per_million


@dataclass(frozen=True)
class LastSeen:
    """`version` is what a name's answers were last cached under. A `pinned` name needs no call to confirm that."""

    version: str
    pinned: bool


def last_seen(session: Session, project: Project, name: str, connection: Connection) -> LastSeen:
    if is_demo(name):
        return LastSeen(_demo_version(project, name), name != DEMO_ALIAS)
    seen = session.get(ModelName, (connection.answer_source, name))
    version = seen.version if seen else None
    return LastSeen(version or name, is_pinned(name, version))


def note_version(session: Session, endpoint: str, name: str, version: str | None) -> None:
    """Record what answered to a name. An answer also shows that the version's own name is pinned."""
    if not is_demo(name):
        for known_as in {name, version or name}:
            session.merge(ModelName(endpoint=endpoint, name=known_as, version=version, seen_at=now()))


def note_name_tried(session: Session, endpoint: str, reply: Reply) -> None:
    """Record whether the connection takes a version's name, if this is the reply to the call that tried it."""
    if reply.takes_version is not None:
        name = {"endpoint": endpoint, "name": reply.model, "version": reply.model}
        session.merge(ModelName(**name, seen_at=now(), taken=reply.takes_version))


def pinned_model(session: Session, run: Run) -> str | None:
    """Return the name of the one version that answered a run, if the connection took it when it was last tried.

    A run whose answers came from the cache or from the log has no call to spare, and goes by an earlier run's try.
    """
    if len(run.answered_by) != 1:
        return None
    if is_demo(version := run.answered_by[0]):
        return str(version)
    connection = settings().all_connections.get(run.connection)
    endpoint = run.endpoint or (connection and connection.answer_source)
    taken = select(ModelName.name).where(ModelName.endpoint == endpoint, ModelName.taken)
    # Another spelling of the version is used only if this project has met it.
    met = ModelName.name.in_(select(Run.pinned_model).where(Run.project_id == run.project_id))
    names = session.scalars(taken.where((ModelName.name == version) | met).order_by(ModelName.name != version))
    return next((name for name in names if same_version(name, version)), None)


@contextmanager
def connect(project: Project, name: str, connection: Connection) -> Iterator[Model]:
    if is_demo(name):
        yield DemoModel(_demo_version(project, name))
        return
    try:
        client = connection.client(name)
    except RunFault as fault:
        yield _Unreachable(fault)
        return
    with client:
        yield client


@dataclass(frozen=True)
class _Unreachable:
    """A model that fails at its first call and no sooner, so that a run which is all cached needs no key."""

    fault: RunFault

    def ask(self, state: Any, questions: Questions) -> Reply:
        raise self.fault


def _demo_version(project: Project, name: str) -> str:
    return (project.demo_version or DEMO_VERSIONS[0]) if name == DEMO_ALIAS else name
