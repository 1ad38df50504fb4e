"""Importing a staged file, with its progress kept where every web process can read it."""

import logging
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import or_, update
from sqlalchemy.orm import Session

from app.datasets import service, staging
from app.db.engine import transaction
from app.db.tables.base import now
from app.db.tables.datasets import Dataset, DatasetVersion, StagedFile
from app.db.tables.projects import Project
from app.kit.actors import Actor
from app.kit.errors import Conflict
from app.kit.lookup import find, project_of
from app.questions.service import chosen_question_set, create_question_set
from jevboard.errors import InputError, Problem
from jevboard.formats.census import Census
from jevboard.formats.config import parse_config
from jevboard.formats.draft import draft_questions
from jevboard.formats.mapping import Mapping

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """How to import a file. With `wording`, questions are drafted, and it holds instructions for some of them."""

    mapping: Mapping
    name: str | None = None
    question_set_id: int | None = None
    wording: dict[str, str] | None = None


def claim(session: Session, staged: StagedFile) -> bool:
    """Whether the caller is the one to import the file. It commits the session."""
    free = or_(StagedFile.status.in_(("waiting", "failed")), StagedFile.touched_at < now() - staging.SILENCE)
    start = update(StagedFile).where(StagedFile.id == staged.id, StagedFile.status != "done", free)
    start = start.values(status="checking", rows_done=0, rows=None, error=None, status_at=now(), touched_at=now())
    claimed = session.scalar(start.returning(StagedFile.id)) is not None
    session.commit()
    return claimed


def run_import(staged_id: int, actor: Actor, order: Order) -> None:
    """Import a claimed file. The outcome, whatever it is, goes into its record."""
    try:
        with transaction() as session:
            staged = find(session, StagedFile, staged_id, actor)
            version = _import(session, actor, staged, order)
            if not _report(session, staged_id, status="done", dataset_id=version.dataset_id):
                raise Conflict("The import was cancelled.")
        staging.remove_file(staged.key)
    except InputError as error:
        _fail(staged_id, error)
    except Exception:
        log.exception("Importing staged file %s failed", staged_id)
        _fail(staged_id, InputError("Something went wrong on the server, and nothing was stored. Its log says more."))


def failure_of(staged: StagedFile) -> InputError | None:
    if staged.status in staging.WORKING and not staging.is_working(staged):
        return InputError("The import was interrupted, and nothing was stored. Start it again.")
    if staged.error is None:
        return None
    return InputError(staged.error["detail"], [Problem(**problem) for problem in staged.error["problems"]])


def _import(session: Session, actor: Actor, staged: StagedFile, order: Order) -> DatasetVersion:
    project = project_of(session, staged)
    question_set = chosen_question_set(session, project, order.question_set_id)
    with staging.open_staged(staged) as file:
        incoming = service.Incoming(file, staged.filename, question_set, order.mapping, _Reporter(staged.id))
        if staged.dataset_id is not None:
            return service.append_rows(session, actor, find(session, Dataset, staged.dataset_id, project), incoming)
        version = service.create_dataset(session, actor, project, incoming, order.name)
    if order.wording is not None:
        _draft(session, actor, project, version, order.wording)
    return version


def _draft(session: Session, actor: Actor, project: Project, version: DatasetVersion, wording: dict[str, str]) -> None:
    draft = draft_questions(Census.from_json(version.census))
    version.warnings = version.warnings + draft.warnings
    if draft.questions:
        worded = {
            qid: question | {"instructions": wording.get(qid) or question["instructions"]}
            for qid, question in draft.questions.items()
        }
        config = parse_config({"questions": worded})
        version.dataset.question_set_id = create_question_set(session, actor, project, config).id


@dataclass
class _Reporter:
    staged_id: int
    storing: bool = False

    def __call__(self, done: int, total: int | None) -> None:
        changes: dict[str, Any] = {"rows_done": done, "rows": total}
        if total is not None and not self.storing:
            self.storing = True
            changes |= {"status": "storing", "status_at": now()}
        with transaction() as session:
            if not _report(session, self.staged_id, **changes):
                raise Conflict("The import was cancelled.")


def _report(session: Session, staged_id: int, **changes: Any) -> bool:
    """False once the file is cancelled or done, so that even two imports of it store it at most once."""
    working = update(StagedFile).where(StagedFile.id == staged_id, StagedFile.status.in_(staging.WORKING))
    return session.scalar(working.values(touched_at=now(), **changes).returning(StagedFile.id)) is not None


def _fail(staged_id: int, error: InputError) -> None:
    with transaction() as session:
        stored = {"detail": error.detail, "problems": list(map(asdict, error.problems))}
        _report(session, staged_id, status="failed", error=stored)
