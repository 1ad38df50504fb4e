"""The pages that every staged file goes through: its preview, the progress of its job, and the way on to the result.

A `Flow` holds what is particular to one purpose, and that purpose's routes hand their requests to it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData, UploadFile

from app.core.db.tables.datasets import Dataset, StagedFile
from app.core.db.tables.jobs import WORKING, Job, JobKind, JobState
from app.core.db.tables.projects import Project
from app.core.jobs import service as jobs
from app.core.jobs.waiting import WhenDone, has_worker
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound
from app.core.kit.lookup import find, project_of
from app.core.kit.render import redirect, render, with_choices
from app.data.imports import staging
from app.data.imports.form import ImportForm
from app.data.imports.roles import Choices
from app.data.imports.staging import FileOrder
from jevboard.errors import InputError


@dataclass(frozen=True)
class Flow:
    purpose: JobKind
    # The preview, which extends data/imports/staged.html.
    template: str
    # Reads the file as the user's choices say.
    read: Callable[[Session, StagedFile, Choices], ImportForm]
    # Gives the order that the choices add up to, or raises InputError.
    order: Callable[[ImportForm], FileOrder]
    # Gives what the template needs besides the form. The job is the latest one, if it had the same choices.
    details: Callable[[Session, Actor, ImportForm, Job | None], dict[str, Any]]
    # Leads from the job that stored the file to what it made.
    result: Callable[[Job], Response]

    def stage(
        self, session: Session, project: Project, file: UploadFile, dataset: Dataset | None = None, **choices: Any
    ) -> Response:
        """Keep an uploaded file, and go to its preview with these choices made."""
        filename = staging.plain_filename(file.filename)
        staged = staging.stage(session, project, file.file, filename, dataset, self.purpose)
        return redirect(_page_of(self.purpose, staged.id), None, **choices)

    def show(self, request: Request, session: Session, staged_id: int) -> Response:
        """Show the step that the file has reached."""
        # htmx asks only for the part that it shows. If the file has left that step, the whole page must load again.
        in_part, reload = "hx-request" in request.headers, Response(headers={"HX-Refresh": "true"})
        try:
            staged, job = find_staged(request, session, staged_id)
        except NotFound:
            if in_part:
                return reload
            raise
        working = job is not None and job.state in WORKING
        if in_part and (staged is None or working != request.headers.get("hx-source", "").endswith("#progress")):
            return reload
        if working:
            return render(request, "data/imports/progress.html", staged=staged, job=job)
        if staged is None:
            assert job
            return self.result(job) if job.kind == self.purpose else _open(job.kind, staged_id)
        if not self._takes(staged):
            return _open(staged.purpose, staged_id)
        form = self.read(session, staged, request.query_params)
        job = job if job and self._was_tried(form, job, untouched=not request.query_params) else None
        response = self._preview(request, session, form, job, form.error or (jobs.failure_of(job) if job else None))
        response.status_code = 200  # the page is what was asked for, whatever is wrong with the file
        return response

    def confirm(self, request: Request, session: Session, staged_id: int, typed: FormData) -> Response:
        """Start the job. The choices go into the page's address, so that they are still there if the job fails."""
        staged, _ = find_staged(request, session, staged_id)
        onward = with_choices(_page_of(self.purpose, staged_id), typed)
        if staged is None or not self._takes(staged):
            return onward
        form = self.read(session, staged, typed)
        try:
            order = self.order(form)
        except InputError as error:
            return self._preview(request, session, form, None, error)
        job = staging.confirm(session, request.state.actor, staged, order)
        if job is None or not form.is_small(session) or not has_worker(session):
            return onward
        return WhenDone(job, lambda *_: onward, lambda *_: onward)

    def _takes(self, staged: StagedFile) -> bool:
        """Tell whether the file is for this purpose. Rows that were to be added to a dataset may be merged instead."""
        return staged.purpose == self.purpose or (self.purpose == JobKind.LABEL_MERGE and staged.dataset_id is not None)

    def _was_tried(self, form: ImportForm, job: Job, *, untouched: bool) -> bool:
        """Tell whether the job's outcome holds for the form. A failure also shows on a form with no choices."""
        if job.kind != self.purpose:
            return False
        if job.error and untouched:
            return True
        with suppress(InputError):
            order = self.order(form)
            return job.params | {"dry_run": order.dry_run} == order.model_dump()
        return False

    def _preview(
        self, request: Request, session: Session, form: ImportForm, job: Job | None, error: InputError | None
    ) -> Response:
        details = self.details(session, request.state.actor, form, job)
        shared: dict[str, Any] = {"error": error, "path": _page_of(self.purpose, form.staged.id)}
        return render(request, self.template, **(form.context() | shared | details))


def find_staged(request: Request, session: Session, staged_id: int) -> tuple[StagedFile | None, Job | None]:
    """Find a staged file and its latest job. There is no job before it is confirmed, and no file once it is stored."""
    actor, staged = request.state.actor, None
    with suppress(NotFound):
        staged = find(session, StagedFile, staged_id, actor)
    job = staging.latest_job(session, staged_id)
    if job and job.state == JobState.DONE and not staging.is_dry_run(job) and actor.enter(job.project_id):
        return None, job
    if staged is None:
        raise NotFound("No such file is waiting. If it was discarded or left for a day, upload it again.")
    request.state.project = project_of(session, staged)
    return staged, job


def _page_of(purpose: JobKind, staged_id: int) -> str:
    return staging.PREVIEW_PAGES[purpose].format(staged_id)


def _open(purpose: JobKind, staged_id: int) -> Response:
    return redirect(_page_of(purpose, staged_id))
