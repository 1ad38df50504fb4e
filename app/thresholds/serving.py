"""Serving thresholds.json. Every SDK polls this, so a request takes no session and shares its one read with others."""

import asyncio
import hashlib
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

from fastapi import Request, Response
from sqlalchemy import and_, bindparam, select
from sqlalchemy.exc import SQLAlchemyError
from starlette.background import BackgroundTask

from app.db.engine import engine, transaction
from app.db.tables.base import now
from app.db.tables.projects import Project
from app.db.tables.thresholds import Channel, Fetch, Revision
from app.kit.actors import Actor
from app.kit.coalesce import Coalesced
from app.kit.errors import NotFound
from app.kit.lookup import LARGEST_ID
from app.thresholds.channels import no_channel, no_revision

log = logging.getLogger(__name__)

RECORD_EVERY = 60.0  # seconds

_ON_CHANNEL = (
    select(Project.id, Revision.number, Revision.content, Channel.id, Channel.moved_at)
    .outerjoin(Channel, and_(Channel.project_id == Project.id, Channel.name == bindparam("which")))
    .outerjoin(Revision, Revision.id == Channel.revision_id)
    .where(Project.slug == bindparam("slug"))
)
_NUMBERED = (
    select(Project.id, Revision.number, Revision.content)
    .outerjoin(Revision, and_(Revision.project_id == Project.id, Revision.number == bindparam("which")))
    .where(Project.slug == bindparam("slug"))
)


@dataclass(frozen=True)
class _Found:
    """A project, and the file that was asked for if it has that."""

    project_id: int
    number: int | None
    content: bytes | None
    channel_id: int | None = None
    moved_at: datetime | None = None


def _read(slug: str, which: str | int) -> _Found | None:
    with engine().connect() as connection:
        query = _ON_CHANNEL if isinstance(which, str) else _NUMBERED
        row = connection.execute(query, {"slug": slug, "which": which}).first()
    return _Found(*row) if row else None


_shared_read = Coalesced(_read)

# A thread of its own, so that a busy database holds up nothing but these records.
_recorder = ThreadPoolExecutor(1, "fetches")
_recorded: dict[tuple[int | None, str], tuple[datetime | None, float]] = {}


async def serve_channel(request: Request, actor: Actor, slug: str, name: str) -> Response:
    found = await _find(actor, slug, name)
    if found.content is None:
        raise no_channel(name)
    response = _respond(request, found.content, "private, no-cache")
    if request.method == "GET" and _is_news(found, actor.name):
        response.background = BackgroundTask(_record_later, found, actor.name, now())
    return response


async def serve_revision(request: Request, actor: Actor, slug: str, number: int) -> Response:
    found = await _find(actor, slug, number if 0 < number <= LARGEST_ID else 0)
    if found.content is None:
        raise no_revision(number)
    return _respond(request, found.content, "private, max-age=31536000, immutable")


def etag_of(content: bytes) -> str:
    return f'"{hashlib.sha256(content).hexdigest()}"'


async def _find(actor: Actor, slug: str, which: str | int) -> _Found:
    found = await _shared_read(slug, which)
    if found is None or not actor.sees(found.project_id):
        raise NotFound(f"There is no project {slug!r}.")
    return found


def _respond(request: Request, content: bytes, caching: str) -> Response:
    headers = {"ETag": etag_of(content), "Cache-Control": caching}
    # nginx makes an ETag weak when it compresses, and a client may hold several.
    held = {tag.strip().removeprefix("W/") for tag in ",".join(request.headers.getlist("if-none-match")).split(",")}
    if held & {"*", headers["ETag"]}:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type="application/json")


def _is_news(found: _Found, fetcher: str) -> bool:
    """True once a minute for each fetcher, and at once after the channel has moved."""
    key, clock = (found.channel_id, fetcher), time.monotonic()
    if (last := _recorded.get(key)) and last[0] == found.moved_at and clock - last[1] < RECORD_EVERY:
        return False
    _recorded[key] = found.moved_at, clock
    return True


async def _record_later(found: _Found, fetcher: str, moment: datetime) -> None:
    fetch = Fetch(channel_id=found.channel_id, fetcher=fetcher, revision=found.number, fetched_at=moment)
    await asyncio.get_running_loop().run_in_executor(_recorder, _record, fetch)


def _record(fetch: Fetch) -> None:
    try:
        with transaction() as session:
            session.merge(fetch)
    except SQLAlchemyError as error:
        # The database is busy, the channel is gone or another process was first. The next minute tries again.
        log.warning("A fetch of thresholds.json was not recorded: %s", type(error).__name__)
