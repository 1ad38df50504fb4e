"""Finding revisions, channels and their history. What changes them is in `service`, `moves` and `pauses`."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.core.db.read_ahead import KeyedQuery
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION, Channel, ChannelMove, Fetch, MoveKind, Revision
from app.core.kit.errors import NotFound
from app.core.kit.lookup import LARGEST_ID

STAGING = "staging"
ROLLOUT = timedelta(days=1)  # that services have to take up a new revision
_MOST_FETCHES = 50
_MOVES = KeyedQuery(select(ChannelMove).order_by(ChannelMove.id), ChannelMove.project_id, ChannelMove.channel)


def no_channel(name: str) -> NotFound:
    return NotFound(f"Nothing is published to the channel {name!r} in this project.")


def no_revision(number: int) -> NotFound:
    return NotFound(f"There is no revision {number} in this project.")


def listed_channels(project: Project) -> Select[Channel]:
    """Select the channels, production first. Each is read anew, since a copy from before the lock may be stale."""
    query = select(Channel).where(Channel.project_id == project.id).order_by(Channel.name != PRODUCTION, Channel.name)
    return query.execution_options(populate_existing=True)


def channels_of(session: Session, project: Project) -> list[Channel]:
    return list(session.scalars(listed_channels(project)))


def channel_named(session: Session, project: Project, name: str) -> Channel | None:
    return session.scalar(listed_channels(project).where(Channel.name == name))


def live_revision(session: Session, project: Project) -> Revision | None:
    channel = channel_named(session, project, PRODUCTION)
    return channel.revision if channel else None


def find_channel(session: Session, project: Project, name: str) -> Channel:
    if channel := channel_named(session, project, name):
        return channel
    raise no_channel(name)


def listed_revisions(project: Project) -> Select[Revision]:
    return select(Revision).where(Revision.project_id == project.id).order_by(Revision.number.desc())


def find_revision(session: Session, project: Project, number: int) -> Revision:
    query = listed_revisions(project).where(Revision.number == number)
    if 0 < number <= LARGEST_ID and (revision := session.scalar(query)):
        return revision
    raise no_revision(number)


def next_number(session: Session, project: Project) -> int:
    return (session.scalar(select(func.max(Revision.number)).where(Revision.project_id == project.id)) or 0) + 1


def listed_moves(project: Project, channel: str | None = None) -> Select[ChannelMove]:
    query = select(ChannelMove).where(ChannelMove.project_id == project.id).order_by(ChannelMove.id.desc())
    return query if channel is None else query.where(ChannelMove.channel == channel)


def listed_fetches(channel: Channel) -> Select[Fetch]:
    return (
        select(Fetch).where(Fetch.channel_id == channel.id).order_by(Fetch.fetched_at.desc(), Fetch.fetcher, Fetch.key)
    )


def fetches_around(session: Session, channel: Channel, change: datetime) -> list[Fetch]:
    """List the last fetch of each reader that was in use when a channel changed, or has been since."""
    lately = listed_fetches(channel).where(Fetch.fetched_at >= change - ROLLOUT)
    return list(session.scalars(lately.limit(_MOST_FETCHES)))


def read_moves_ahead(session: Session, shown: Iterable[Channel]) -> None:
    _MOVES.read_ahead(session, [(channel.project_id, channel.name) for channel in shown])


def way_back(session: Session, channel: Channel) -> list[int]:
    """List the revisions that a channel went through to reach the one that it serves, which is last.

    Returning to one of them is a rollback, whatever its number, and forgets those after it.
    So going back twice goes further.
    """
    way: list[int] = []
    for move in _moves_of(session, channel):
        if move.previous is None:  # anything earlier belongs to a removed channel of the same name
            way = []
        way = way[: way.index(move.revision) + 1] if move.revision in way else [*way, move.revision]
    return way


def rollback_target(session: Session, channel: Channel) -> int | None:
    way = way_back(session, channel)
    return way[-2] if len(way) > 1 else None


def kind_of_move(session: Session, channel: Channel | None, number: int) -> MoveKind:
    back = channel is not None and number in way_back(session, channel)
    return MoveKind.ROLLBACK if back else MoveKind.PROMOTE


def last_move(session: Session, channel: Channel) -> ChannelMove:
    return _moves_of(session, channel)[-1]


def _moves_of(session: Session, channel: Channel) -> list[ChannelMove]:
    return [move for (move,) in _MOVES.rows(session, channel.project_id, channel.name)]
