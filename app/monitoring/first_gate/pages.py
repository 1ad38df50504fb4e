"""The form that leads from a service's traffic to a blind queue, and the note that leads on to the first audit."""

from fastapi import Request, Response
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import Queue, QueueStatus
from app.core.db.tables.runs import Run, RunKind
from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit import numbers
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, PathProject
from app.core.kit.render import redirect, render
from app.data.questions.service import recent_question_sets
from app.monitoring.decisions.wordings import wordings_of
from app.monitoring.first_gate import service
from app.monitoring.first_gate.guide import decisions_logged
from app.monitoring.first_gate.schemas import NewSample
from app.projects.service import Slug
from app.publishing.revisions.channels import channel_named
from app.publishing.revisions.connections import connection_of
from app.publishing.revisions.snippets import logging_snippets
from app.runs.queues.schemas import NewQueue
from app.runs.queues.service import create_queue, labels_needed
from jevboard.errors import InputError
from jevboard.formats.hashes import pairing_hash

router = page_router()


@router.get("/projects/{slug}/decisions/sample")
def sample_page(request: Request, _: Editor, session: Db, project: PathProject, channel: Slug = PRODUCTION) -> Response:
    return _form(request, session, project, channel)


@router.post("/projects/{slug}/decisions/sample")
def sample_and_label(
    request: Request, actor: Editor, session: Db, project: PathProject, form: Typed, channel: Slug = PRODUCTION
) -> Response:
    """Draw a sample and open its queue. Where it is not what was asked for, a person first reads why."""
    try:
        kind, _, chosen = text_of(form, "questions").partition(":")
        given = {"wording_id" if kind == "wording" else "question_set_id": chosen, "from": text_of(form, "from")}
        size = numbers.amount(text_of(form, "size"), "The number of decisions", whole=True)
        new = parse(NewSample, form, size=size, channel=channel, **{name: one for name, one in given.items() if one})
        drawn = service.draw(session, project, new)
        # The counts change while traffic comes in, so agreeing is to the form as it was filled, and to any caveat.
        agreed = pairing_hash([new.model_dump(mode="json"), len(drawn.surprises), len(drawn.caveats)])
        if drawn.surprises and text_of(form, "agreed") != agreed:
            return _form(request, session, project, channel, drawn=drawn, agreed=agreed)
        sample = service.store(session, actor, project, channel, drawn)
        queue = create_queue(session, actor, project, NewQueue(run_id=sample.run_id, size=sample.rows))
    except InputError as error:
        session.rollback()
        return _form(request, session, project, channel, error)
    return redirect(f"/queues/{queue.id}", "The sample is drawn. Label it, then finish the queue to choose your gate.")


@router.get("/projects/{slug}/first-decisions/progress")
def first_decisions(
    request: Request, _: Viewer, session: Db, project: PathProject, channel: Slug = PRODUCTION
) -> Response:
    """Say whether a published gate has made its first decisions, as a fragment of the Gates tab."""
    return render(
        request,
        "monitoring/first_gate/first_decisions.html",
        channel=channel,
        decisions=decisions_logged(session, project, channel, gated=True),
        audited=session.scalar(select(exists().where(Audit.project_id == project.id))),
    )


def _form(
    request: Request, session: Session, project: Project, channel: str, error: InputError | None = None, **shown: object
) -> Response:
    live = channel_named(session, project, channel)
    of_logged = select(Queue).join(Run, Run.id == Queue.run_id).where(Run.kind == RunKind.AUDIT)
    under_way = of_logged.where(Queue.project_id == project.id, Queue.status == QueueStatus.OPEN)
    return render(
        request,
        "monitoring/first_gate/sample.html",
        error,
        channel=channel,
        under_way=session.scalar(under_way.order_by(Queue.id.desc()).limit(1)),
        decisions=decisions_logged(session, project, channel),
        wordings=wordings_of(session, project, channel),
        question_sets=recent_question_sets(session, project),
        connection=live and connection_of(session, live.revision),
        needs=[labels_needed(target) for target in (0.9, 0.95, 0.98)],
        snippets=logging_snippets(project.slug, channel),
        **{"drawn": None} | shown,
    )
