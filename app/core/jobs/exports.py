"""Downloads. A job writes the file, and the request sends it as it grows and then removes it."""

import os
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import anyio
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from app.core.db.engine import transaction
from app.core.db.tables.base import ProjectRecord
from app.core.db.tables.jobs import WORKING, Job, JobKind
from app.core.db.tables.projects import Project
from app.core.jobs import files, service
from app.core.jobs.turns import Work, handler
from app.core.jobs.waiting import poll_job, require_worker
from app.core.kit.actors import Actor
from app.core.kit.batches import in_batches
from app.core.kit.errors import Conflict
from app.core.kit.responses import attachment

_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson", "parquet": "application/vnd.apache.parquet"}
SAVE_SECONDS = 0.25


class Export(NamedTuple):
    """What an exporter gives. After any header, each of its `texts` has about `rows_a_text` of the `rows`.

    `seal_id` is the seal whose rows are left out. A later turn can only go on with a file that was begun under it,
    and with none whose rows are `changing`.
    """

    texts: Iterable[str | bytes]
    rows: int
    seal_id: int | None = None
    rows_a_text: int = 1
    changing: bool = False


Exporter = Callable[[Session, Work], Export]
_EXPORTERS: dict[str, Exporter] = {}


def exporter(name: str) -> Callable[[Exporter], Exporter]:
    """Register what an export holds. The job's `format` is the file's suffix."""

    def register(function: Exporter) -> Exporter:
        _EXPORTERS[name] = function
        return function

    return register


def download(
    session: Session, actor: Actor, name: str, record: ProjectRecord | Project, filename: str, rows: int, **params: Any
) -> StreamingResponse:
    """Start the export of this `name`, and return the response that sends it. It has about `rows` rows."""
    require_worker(session)
    params |= {"export": name, "format": filename.rpartition(".")[2]}
    about = record.id if isinstance(record, Project) else record.project_id, f"Exporting {filename}", params
    job = service.start(session, JobKind.EXPORT, actor, *about, file=files.keep())
    job.total = rows
    return _Download(job, filename)


@handler(JobKind.EXPORT)
def _write(session: Session, work: Work) -> dict[str, int]:
    export = _EXPORTERS[work.job.params["export"]](session, work)
    done, saved = work.job.cursor.get("texts", 0), time.monotonic()
    if done and work.job.cursor.get("seal_id") != export.seal_id:
        raise Conflict("Rows were sealed or unsealed during the download. Start it again.")
    if done and export.changing:
        raise Conflict("The worker stopped during the download. Start it again.")
    with work.file.open("r+b") as file:
        file.seek(file.truncate(work.job.cursor.get("bytes", 0)))
        for batch in in_batches(islice(export.texts, done, None), len):
            file.write(b"".join([text.encode(errors="replace") if isinstance(text, str) else text for text in batch]))
            done += len(batch)
            if time.monotonic() - saved > SAVE_SECONDS:
                file.flush()
                cursor = {"texts": done, "bytes": file.tell(), "seal_id": export.seal_id}
                work.save(cursor, done=min(done * export.rows_a_text, export.rows), total=export.rows)
                saved = time.monotonic()
        work.save(done=export.rows, total=export.rows)
        return {"bytes": file.tell()}


class _Download(StreamingResponse):
    """Send an export as it grows. A failure before the first bytes is a refusal; a later one breaks it off."""

    def __init__(self, job: Job, filename: str) -> None:
        super().__init__((), media_type=_MEDIA_TYPES[job.params["format"]], headers=attachment(filename))
        self.job = job

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with aclosing(self._sizes()) as sizes:
                first = await anext(sizes)
                with files.path_of(self.job.file or "").open("rb", buffering=0) as file:
                    self.body_iterator = _growing(file, first, sizes)
                    await super().__call__(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await run_in_threadpool(self._close)

    async def _sizes(self) -> AsyncGenerator[int]:
        """Yield, again and again, how many bytes of the file the job has saved."""
        async for job in poll_job(self.job.id):
            self.job = job
            if error := service.failure_of(job):
                raise error
            if (size := (job.result or job.cursor).get("bytes")) is not None:
                yield size

    def _close(self) -> None:
        files.remove(self.job.file)
        if self.job.state in WORKING:
            with transaction() as session:
                service.cancel(session, Job.id == self.job.id)


async def _growing(file: BinaryIO, size: int | None, sizes: AsyncGenerator[int]) -> AsyncGenerator[bytes]:
    while size is not None:
        while wanted := min(size - file.tell(), 2**20):
            yield await run_in_threadpool(_read, file, wanted)
        size = await anext(sizes, None)


def _read(file: BinaryIO, most: int) -> bytes:
    os.utime(file.fileno())  # or it would be taken for a stray
    if not (chunk := file.read(most)):
        raise EOFError("The export's file is shorter than its job says.")
    return chunk
