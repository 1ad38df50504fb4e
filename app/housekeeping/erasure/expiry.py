"""Keeping the text of decisions for fewer days than their figures. `Project.text_kept_from` has the rule."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field
from sqlalchemy import ColumnElement, and_, exists, func, select, true, update
from sqlalchemy.orm import Session

from app.core.db.engine import among, lock
from app.core.db.tables.accounts import Role
from app.core.db.tables.base import now
from app.core.db.tables.datasets import ERASED, Dataset, DatasetVersion, Upload
from app.core.db.tables.decisions import Decision
from app.core.db.tables.erasures import Erasure, ErasureKind
from app.core.db.tables.jobs import UNENDED, Job, JobKind
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run, RunKind
from app.core.jobs import service as jobs
from app.core.jobs.batches import give_way
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor, log_activity
from app.core.kit.inputs import Body
from app.core.kit.races import rely_on
from app.core.kit.wording import count
from app.data.datasets.rows import StoredRow, as_uploaded, in_pages
from app.housekeeping.erasure import decisions, runs
from app.housekeeping.removal.purging import leave_no_trace
from app.monitoring.audits.rows import decision_days
from app.monitoring.decisions import text_index
from app.monitoring.decisions.wordings import forget_wordings
from app.monitoring.production.schemas import NUMBER_OF_DAYS
from app.runs.queues.subjects import is_stand_in
from jevboard.formats.hashes import to_json

_RETENTION = Actor("retention", Role.EDITOR)
_EVERY = timedelta(days=1)
_AFTER_A_FAILURE = timedelta(hours=1)
_ANSWERS = Decision.answers, Decision.revision, Decision.predicted


class TextRetention(Body, from_attributes=True):
    text_days: Annotated[int, Field(ge=0, le=36_500), NUMBER_OF_DAYS] | None = Field(
        description="0 never stores it, and null keeps it with the decision."
    )
    keep_meta: bool = Field(False, description="Let only the state go.")

    def keeps_less_than(self, other: "TextRetention") -> bool:
        if self.text_days is None or other.text_days is None:
            return self.text_days is not None
        return self.text_days < other.text_days or (other.keep_meta and not self.keep_meta)

    def in_words(self) -> str:
        what = "texts" if self.keep_meta else "texts and fields"
        if self.text_days is None:
            return "Decisions keep their text for as long as they are kept."
        return f"The {what} of decisions are " + (
            f"kept for {count(self.text_days, 'day')}." if self.text_days else "never stored."
        )


def set_retention(session: Session, actor: Actor, project: Project, new: TextRetention) -> None:
    lock(session, project)
    if new != TextRetention.model_validate(project):
        project.text_days, project.keep_meta, project.text_pruned_at = new.text_days, new.keep_meta, None
        log_activity(session, actor, "project.text_retention_changed", new.in_words(), project)


def count_expired(session: Session, project: Project, setting: TextRetention) -> int:
    """Count the decisions whose text a setting would remove now."""
    if (kept_from := Project(text_days=setting.text_days).text_kept_from) is None:
        return 0
    expired = Decision.project_id == project.id, Decision.at < kept_from, _with_text(setting)
    return session.scalar(select(func.count()).where(*expired)) or 0


def _with_text(setting: TextRetention) -> ColumnElement[bool]:
    with_state = Decision.state.is_not(None)
    return with_state if setting.keep_meta else with_state | Decision.meta.is_not(None)


def start_due(session: Session) -> list[Job]:
    """Start the daily job of each project that keeps text for a limited time."""
    recent = Job.state.in_(UNENDED) | (Job.error.is_not(None) & (Job.finished_at > now() - _AFTER_A_FAILURE))
    busy = exists().where(Job.kind == JobKind.TEXT_RETENTION, Job.project_id == Project.id, recent)
    stale = Project.text_pruned_at.is_(None) | (Project.text_pruned_at < now() - _EVERY)
    due = select(Project.id).where(Project.text_days.is_not(None), stale, ~Project.hidden, ~busy)
    return [
        jobs.start(session, JobKind.TEXT_RETENTION, _RETENTION, project_id, "Removing the text of old decisions")
        for project_id in session.scalars(due).all()
    ]


def prune(session: Session, work: Work) -> dict[str, int]:
    """Remove the text of old decisions, also of those that wait in an audit. It follows the setting as that changes."""
    project = session.get_one(Project, work.job.project_id)
    rely_on(session, project)
    setting, kept_from = TextRetention.model_validate(project), project.text_kept_from
    if kept_from is None:
        return {"decisions": 0}
    going = {"state": None} if project.keep_meta else {"state": None, "meta": None}
    has_text = _with_text(setting)
    # The first turn under a setting also reads the decisions that have no state, for what else they say.
    first_turn = project.text_pruned_at is None
    wanted = Decision.at < kept_from, true() if first_turn else has_text
    for page in decisions.pages(session, project, [*_ANSWERS, has_text.label("has_text")], *wanted):
        with give_way():
            lock(session, project)
            if TextRetention.model_validate(project) != setting:
                return {"decisions": work.job.done}
            ids = {one.id for one in page if one.has_text}
            session.connection().execute(update(Decision).where(among(Decision.id.expression, ids)).values(going))
            decisions.erase_items(session, project, ids, skip=False)
            stripped = ((one, to_json(decisions.bare_answers(one))) for one in page)
            bare = [{"id": one.id, "answers": left} for one, left in stripped if left != one.answers]
            if bare:
                session.execute(update(Decision), bare)
            text_index.forget(session, ids)
            work.save(done=work.job.done + len(ids.union(one["id"] for one in bare)))
    forget_wordings(session, project, kept_from)
    work.save()
    if first_turn:
        _forget_quotes(work, project, kept_from)
    if work.job.done or first_turn:
        leave_no_trace()
    copies = any(expired_rows(session, project, dataset) for dataset in _datasets_of_decisions(session, project))
    lock(session, project)
    if copies:
        session.add(Erasure(project_id=project.id, kind=ErasureKind.RETENTION, author=_RETENTION.name))
    if TextRetention.model_validate(project) == setting:
        project.text_pruned_at = now()
    return {"decisions": work.job.done}


def expired_rows(session: Session, project: Project, dataset: Dataset) -> list[StoredRow]:
    """List the rows of a dataset that are copies of decisions, and have text which the project no longer keeps.

    An upload knows only the day of each decision. A row's text goes on the day when the first of that day's does.
    """
    if (kept_from := project.text_kept_from) is None:
        return []
    pages = (as_uploaded(session, dataset.id, page) for page in in_pages(_old_positions(session, dataset, kept_from)))
    return [row for page in pages for row in page if _has_text(row, keep_meta=project.keep_meta)]


def _datasets_of_decisions(session: Session, project: Project) -> list[Dataset]:
    copies = select(Upload.dataset_id).where(Upload.project_id == project.id, Upload.decided.is_not(None))
    return list(session.scalars(select(Dataset).where(Dataset.id.in_(copies))))


def _old_positions(session: Session, dataset: Dataset, kept_from: datetime) -> list[int]:
    return sorted(at for at, day in decision_days(session, dataset).items() if day <= kept_from.date().isoformat())


def _forget_quotes(work: Work, project: Project, kept_from: datetime) -> None:
    """Remove what may quote a decision that has no state: uploaded logs' errors, and runs' copies of answers."""
    logs = Job.project_id == project.id, Job.kind == JobKind.DECISION_IMPORT, Job.finished_at < kept_from
    jobs.erase(work.session, and_(*logs), lambda job: bool(job.error or (job.result or {}).get("problems")))
    logged = select(Run.id, Run.selection).join(Run.dataset_version).where(Run.kind == RunKind.AUDIT)
    for dataset in _datasets_of_decisions(work.session, project):
        old = set(_old_positions(work.session, dataset, kept_from))
        for run_id, selection in work.session.execute(logged.where(DatasetVersion.dataset_id == dataset.id)).all():
            for page in in_pages(sorted(old.intersection(selection.positions))):
                runs.erase_answers(work.session, run_id, page)
                work.save()
    work.save()


def _has_text(row: StoredRow, *, keep_meta: bool) -> bool:
    stateless = row.erased or is_stand_in(row.state)
    return not stateless or (not keep_meta and any(value != ERASED for value in row.meta.values()))
