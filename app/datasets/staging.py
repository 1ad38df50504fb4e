"""Files that wait in the data folder while someone previews them. Any web process that shares the folder serves one."""

import os
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.db.tables.base import now
from app.db.tables.datasets import Dataset, StagedFile
from app.db.tables.projects import Project
from app.kit.errors import Conflict, NotFound
from app.settings import settings

WORKING = ("checking", "storing")
KEPT_FOR = timedelta(days=1)
# An import that reports nothing for this long is taken to have died with its process.
SILENCE = timedelta(minutes=2)


def stage(session: Session, project: Project, file: BinaryIO, filename: str, dataset: Dataset | None) -> StagedFile:
    """`dataset` is the one that the rows are to be added to."""
    sweep(session)
    key = uuid4().hex
    _folder().mkdir(mode=0o700, exist_ok=True)
    with open(_folder() / key, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as copy:
        shutil.copyfileobj(file, copy, 2**20)
        size = copy.tell()
    staged = StagedFile(
        project_id=project.id, key=key, filename=filename, size=size, dataset_id=dataset.id if dataset else None
    )
    session.add(staged)
    session.flush()
    return staged


def open_staged(staged: StagedFile) -> BinaryIO:
    try:
        return (_folder() / staged.key).open("rb")
    except FileNotFoundError:
        raise NotFound("This file is no longer on the server. Upload it again.") from None


def unfinished(session: Session, project: Project) -> list[StagedFile]:
    """The latest files that someone can come back to."""
    query = select(StagedFile).where(StagedFile.project_id == project.id, StagedFile.status != "done")
    return list(session.scalars(query.order_by(StagedFile.id.desc()).limit(3)))


def is_working(staged: StagedFile) -> bool:
    return staged.status in WORKING and now() - staged.touched_at < SILENCE


def cancel(session: Session, staged: StagedFile) -> None:
    """An import that is under way stops when it next reports, and stores nothing."""
    unfinished = delete(StagedFile).where(StagedFile.id == staged.id, StagedFile.status != "done")
    if session.scalar(unfinished.returning(StagedFile.id)) is None:
        raise Conflict("The file has been imported already.")
    remove_file(staged.key)


def remove_file(key: str) -> None:
    (_folder() / key).unlink(missing_ok=True)


def sweep(session: Session) -> None:
    """Forget what was staged long ago, and remove the files that nothing waits on. It may commit the session."""
    old = StagedFile.touched_at < now() - KEPT_FOR
    if session.scalar(select(StagedFile.id).where(old).limit(1)) is not None:
        session.execute(delete(StagedFile).where(old))
        session.commit()
    if files := list(_folder().glob("*")):
        wanted = set(session.scalars(select(StagedFile.key).where(StagedFile.status != "done")))
        for file in files:
            # A file is written just before its record is, and another process may be sweeping too.
            with suppress(FileNotFoundError):
                if file.name not in wanted and file.stat().st_mtime < (now() - SILENCE).timestamp():
                    file.unlink()


def _folder() -> Path:
    return settings().data_dir / "uploads"
