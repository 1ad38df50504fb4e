"""The files that are served, from memory, and the record of who fetched them."""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from app.core.db.engine import engine, transaction
from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import Channel, Fetch, Pause, Revision
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound
from app.core.kit.lookup import LARGEST_ID
from app.core.kit.mirror import Mirror, Promptly
from jevboard.evals.contract import paused_copy
from jevboard.formats.thresholds import thresholds_bytes

WRITE_EVERY = 0.25
RECORD_EVERY = 60.0  # seconds
_MOST_NUMBERED = 64
_CLIENT = re.compile(r"jevboard-client/([0-9][0-9a-z.]{0,19}) \((python|js)\)")

_CHANNELS = (
    select(Project.slug, Project.id, Channel.name, Channel.id, Channel.moved_at, Revision.number, Pause.id)
    .outerjoin(Channel, Channel.project_id == Project.id)
    .outerjoin(Revision, Revision.id == Channel.revision_id)
    .outerjoin(Pause, Channel.pause)
    .where(~Project.hidden)
)


@dataclass(frozen=True)
class ServedFile:
    number: int
    content: bytes
    etag: str


@dataclass(frozen=True)
class ServedChannel:
    id: int
    moved_at: datetime
    pause_id: int | None
    file: ServedFile


@dataclass
class _Served:
    """Channels are known by their project's id and their name, and files by that id and their number."""

    project_ids: dict[str, int] = field(default_factory=dict)
    channels: dict[tuple[int, str], ServedChannel] = field(default_factory=dict)
    files: dict[tuple[int, int], ServedFile] = field(default_factory=dict)
    # The last few that were asked for by number, though no channel serves them.
    numbered: dict[tuple[int, int], ServedFile] = field(default_factory=dict)


def etag_of(content: bytes) -> str:
    return f'"{hashlib.sha256(content).hexdigest()}"'


def _read_file(project_id: int, number: int) -> ServedFile | None:
    with engine().connect() as connection:
        content = connection.scalar(select(Revision.content).filter_by(project_id=project_id, number=number))
    return None if content is None else ServedFile(number, content, etag_of(content))


def _read(last: _Served | None) -> _Served:
    last = last or _Served()
    served = _Served(numbered=last.numbered)
    with engine().connect() as connection:
        rows = connection.execute(_CHANNELS).all()
    for slug, project_id, name, channel_id, moved_at, number, pause_id in rows:
        served.project_ids[slug] = project_id
        if name is not None and (file := last.files.get((project_id, number)) or _read_file(project_id, number)):
            served.files[project_id, number] = file
            known, state = last.channels.get((project_id, name)), (channel_id, moved_at, pause_id, number)
            if known is None or (known.id, known.moved_at, known.pause_id, known.file.number) != state:
                known = ServedChannel(channel_id, moved_at, pause_id, _paused(file) if pause_id else file)
            served.channels[project_id, name] = known
    return served


def _paused(file: ServedFile) -> ServedFile:
    content = thresholds_bytes(paused_copy(json.loads(file.content)))
    return ServedFile(file.number, content, etag_of(content))


served_files = Mirror("thresholds", _read)
_reading, _writing = Promptly(4), Promptly(1)


async def on_channel(actor: Actor, slug: str, name: str) -> ServedChannel | None:
    served = await served_files.get()
    if (served.project_ids.get(slug), name) not in served.channels:
        served = await served_files.get(fresh=True)
    return served.channels.get((_project_id(served, actor, slug), name))


async def numbered(actor: Actor, slug: str, number: int) -> ServedFile | None:
    served = await served_files.get()
    if slug not in served.project_ids:
        served = await served_files.get(fresh=True)
    key = _project_id(served, actor, slug), number
    file = served.files.get(key) or served.numbered.pop(key, None)
    if file is None and 0 < number <= LARGEST_ID:
        file = await _reading(_read_file, *key)
    if file:
        served.numbered[key] = file
        if len(served.numbered) > _MOST_NUMBERED:
            del served.numbered[next(iter(served.numbered))]
    return file


def _project_id(served: _Served, actor: Actor, slug: str) -> int:
    project_id = served.project_ids.get(slug)
    if project_id is None or not actor.sees(project_id):
        raise NotFound(f"There is no project {slug!r}.")
    return project_id


_noted: dict[tuple[int, str], tuple[tuple[datetime, int | None], float]] = {}
_unrecorded: dict[tuple[int, str], Fetch] = {}


def client_in(user_agent: str) -> str | None:
    """Name the release of Jevboard's own client that a request came from, if it came from one.

    >>> [client_in(agent) for agent in ("jevboard-client/1.1.0 (js)", "jevboard-client", "curl/8.5.0")]
    ['js 1.1.0', 'python 1.0.0', None]
    """
    if named := _CLIENT.match(user_agent):
        return f"{named[2]} {named[1]}"
    return "python 1.0.0" if user_agent == "jevboard-client" else None


def note_fetch(channel: ServedChannel, fetcher: Actor, user_agent: str) -> None:
    """Note a fetch, to be recorded. It counts once a minute for each fetcher, and at once after a change."""
    key, state, clock = (channel.id, fetcher.key), (channel.moved_at, channel.pause_id), time.monotonic()
    last = _noted.get(key)
    if last is None or last[0] != state or clock - last[1] >= RECORD_EVERY:
        _noted[key] = state, clock
        _unrecorded[key] = Fetch(
            channel_id=channel.id,
            key=fetcher.key,
            fetcher=fetcher.name,
            paused=channel.pause_id is not None,
            revision=channel.file.number,
            fetched_at=now(),
            client=client_in(user_agent),
        )


@asynccontextmanager
async def recording_fetches(_: object) -> AsyncIterator[None]:
    """Record the noted fetches while the app runs. What the database does not take is kept, and tried again."""

    async def keep_recording() -> None:
        while True:
            await asyncio.sleep(WRITE_EVERY)
            await record_fetches()

    task = asyncio.create_task(keep_recording())
    yield
    task.cancel()
    await record_fetches()
    _unrecorded.clear()


async def record_fetches() -> None:
    with suppress(SQLAlchemyError, TimeoutError):
        for key, fetch in list(_unrecorded.items()):
            await _writing(_record, fetch)
            if _unrecorded[key] is fetch:
                del _unrecorded[key]


def _record(fetch: Fetch) -> None:
    # The channel is gone, or another process was first.
    with suppress(IntegrityError), transaction() as session:
        session.merge(fetch)
