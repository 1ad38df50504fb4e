"""Uploaded files on their way to the job that stores them.

A page stages a file, which then waits in the data folder while someone previews it. A file that needs no preview goes
straight to its job. Every web process and worker that shares the folder can read both.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO, ClassVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, event, select, update
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.datasets import Dataset, StagedFile
from app.core.db.tables.jobs import WORKING, Job, JobKind
from app.core.db.tables.projects import Project
from app.core.jobs import files
from app.core.jobs import service as jobs
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound

KEPT_FOR = timedelta(days=1)
# A file is written just before its record is, so a new file with no record is left alone.
_YOUNG = timedelta(minutes=2)
# The purposes that a file can be staged for, each with the page that previews it.
PREVIEW_PAGES = {
    JobKind.DATASET_IMPORT: "/uploads/{}",
    JobKind.LABEL_MERGE: "/merges/{}",
    JobKind.BASELINE_IMPORT: "/uploads/{}/predictions",
}


class FileOrder(BaseModel):
    """What a job is to do with a file, stored as its `params`. A dry run stores nothing, and leaves the file staged."""

    purpose: ClassVar[JobKind]

    filename: str = ""
    dry_run: bool = False

    @property
    def title(self) -> str:
        return f"Importing {self.filename or 'a file'}"


def plain_filename(sent: str | None) -> str:
    """Strip a file's name of the folders that some browsers send."""
    return PureWindowsPath(sent or "").name[-200:]


def stage(
    session: Session,
    project: Project,
    file: BinaryIO,
    filename: str,
    dataset: Dataset | None,
    purpose: JobKind = JobKind.DATASET_IMPORT,
) -> StagedFile:
    """Keep a file for its preview. `dataset` is the one that it would change."""
    expire(session)
    _folder().mkdir(mode=0o700, exist_ok=True)
    copy = files.keep(file)
    copy = copy.rename(_folder() / copy.name)
    staged = StagedFile(
        project_id=project.id,
        purpose=purpose,
        dataset_id=dataset.id if dataset else None,
        key=copy.name,
        filename=filename,
        size=copy.stat().st_size,
    )
    session.add(staged)
    session.flush()
    return staged


def open_staged(staged: StagedFile) -> BinaryIO:
    return _open(_folder() / staged.key)


def confirm(session: Session, actor: Actor, staged: StagedFile, order: FileOrder) -> Job | None:
    """Start the job on a staged file. Give None if a job has it already or it has gone, so that it is stored once."""
    # The update also locks the record, so two requests take turns.
    touch = update(StagedFile).where(StagedFile.id == staged.id).values(touched_at=now())
    if session.scalar(touch.returning(StagedFile.id)) is None:
        return None
    if (job := latest_job(session, staged.id)) and job.state in WORKING:
        return None
    return _start(session, actor, staged.project_id, order, _folder() / staged.key, staged.id)


def start_unstaged(session: Session, actor: Actor, project: Project, file: BinaryIO, order: FileOrder) -> Job:
    """Start the job on a file that has no preview, as the API does."""
    return _start(session, actor, project.id, order, files.keep(file), None)


def with_file(store: Callable[[Session, Work, BinaryIO], dict[str, Any]]) -> Callable[[Session, Work], dict[str, Any]]:
    """Make a job's handler of a function that stores its file. A staged file goes in the commit that stores it."""

    def handle(session: Session, work: Work) -> dict[str, Any]:
        with _open(work.file) as file:
            result = store(session, work, file)
        if work.job.subject_id is not None and not is_dry_run(work.job):
            forget(session, StagedFile.id == work.job.subject_id)
        return result

    return handle


def is_dry_run(job: Job) -> bool:
    return FileOrder.model_validate(job.params).dry_run


def latest_job(session: Session, staged_id: int) -> Job | None:
    return session.scalar(select(Job).where(_jobs_on(staged_id)).order_by(Job.id.desc()).limit(1))


def discard(session: Session, staged: StagedFile) -> bool:
    """Remove a staged file and cancel its job, which then stores nothing. Give False if it was stored already."""
    if removed := forget(session, StagedFile.id == staged.id):
        jobs.cancel(session, _jobs_on(staged.id))
    return removed


def waiting_for_datasets(session: Session, project: Project) -> list[tuple[StagedFile, Job | None]]:
    """List the newest staged files of rows or labels, each with its latest job."""
    waiting = StagedFile.project_id == project.id, StagedFile.purpose != JobKind.BASELINE_IMPORT
    newest = session.scalars(select(StagedFile).where(*waiting).order_by(StagedFile.id.desc()).limit(3)).all()
    return [(staged, latest_job(session, staged.id)) for staged in newest]


def forget(session: Session, which: ColumnElement[bool]) -> bool:
    """Remove staged files, and tell whether there were any. They go from the disk when the session commits."""
    keys = session.scalars(delete(StagedFile).where(which).returning(StagedFile.key)).all()
    event.listen(session, "after_commit", lambda _: _remove(keys), once=True)
    return bool(keys)


def expire(session: Session) -> None:
    """Forget what was staged long ago, and remove the files that have no record. It may commit the session."""
    old = StagedFile.touched_at < now() - KEPT_FOR
    if session.scalar(select(StagedFile.id).where(old).limit(1)) is not None:
        forget(session, old)
        session.commit()
    if present := {file.name for file in _folder().glob("*")}:
        for key in present.difference(session.scalars(select(StagedFile.key))):
            with suppress(FileNotFoundError):  # another process may be doing the same
                if (_folder() / key).stat().st_mtime < (now() - _YOUNG).timestamp():
                    _remove([key])


def _start(session: Session, actor: Actor, project_id: int, order: FileOrder, file: Path, staged_id: int | None) -> Job:
    params = order.model_dump()
    return jobs.start(session, order.purpose, actor, project_id, order.title, params, subject_id=staged_id, file=file)


def _jobs_on(staged_id: int) -> ColumnElement[bool]:
    return Job.kind.in_(PREVIEW_PAGES) & (Job.subject_id == staged_id)


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise NotFound("This file is no longer on the server. Upload it again.") from None


def _remove(keys: Sequence[str]) -> None:
    for key in keys:
        (_folder() / key).unlink(missing_ok=True)


def _folder() -> Path:
    return files.path_of("uploads")
