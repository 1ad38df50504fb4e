"""Files that wait in the data folder while someone previews them. Any web process that shares the folder serves one."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import ColumnElement, delete, event, select, update
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.datasets import Dataset, StagedFile
from app.core.db.tables.jobs import WORKING, Job, JobKind
from app.core.db.tables.projects import Project
from app.core.jobs import files
from app.core.jobs import service as jobs
from app.core.kit.errors import NotFound

KEPT_FOR = timedelta(days=1)
# A file is written just before its record is.
_YOUNG = timedelta(minutes=2)


def stage(session: Session, project: Project, file: BinaryIO, filename: str, dataset: Dataset | None) -> StagedFile:
    """`dataset` is the one that the rows are to be added to."""
    expire(session)
    _folder().mkdir(mode=0o700, exist_ok=True)
    copy = files.keep(file)
    copy = copy.rename(_folder() / copy.name)
    staged = StagedFile(project_id=project.id, key=copy.name, filename=filename, size=copy.stat().st_size)
    staged.dataset_id = dataset.id if dataset else None
    session.add(staged)
    session.flush()
    return staged


def path_of(staged: StagedFile) -> Path:
    return _folder() / staged.key


def open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise NotFound("This file is no longer on the server. Upload it again.") from None


def latest_import(session: Session, staged_id: int) -> Job | None:
    return jobs.latest(session, JobKind.DATASET_IMPORT, staged_id)


def claim(session: Session, staged: StagedFile) -> bool:
    """Whether a job may be started on the file: not if one is at it or it has gone, so pressing twice does it once."""
    kept = update(StagedFile).where(StagedFile.id == staged.id).values(touched_at=now())
    if session.scalar(kept.returning(StagedFile.id)) is None:
        return False
    return session.scalar(select(Job.id).where(jobs_on(staged), Job.state.in_(WORKING)).limit(1)) is None


def jobs_on(staged: StagedFile) -> ColumnElement[bool]:
    return Job.kind.in_([JobKind.DATASET_IMPORT, JobKind.LABEL_MERGE]) & (Job.subject_id == staged.id)


def unfinished(session: Session, project: Project) -> list[tuple[StagedFile, Job | None]]:
    """The latest files that someone can come back to."""
    query = select(StagedFile).where(StagedFile.project_id == project.id, ~StagedFile.predictions)
    query = query.order_by(StagedFile.id.desc())
    return [(staged, latest_import(session, staged.id)) for staged in session.scalars(query.limit(3)).all()]


def forget(session: Session, which: ColumnElement[bool]) -> bool:
    """Whether there were any such files. They go from the disk when the session commits."""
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


def _remove(keys: Sequence[str]) -> None:
    for key in keys:
        (_folder() / key).unlink(missing_ok=True)


def _folder() -> Path:
    return files.path_of("uploads")
