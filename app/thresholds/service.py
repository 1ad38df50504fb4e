"""Making revisions, from a run or from a file."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy.orm import Session

from app.db.engine import lock
from app.db.tables.projects import Project
from app.db.tables.runs import Run
from app.db.tables.thresholds import MoveKind, Revision
from app.gates.service import Draft, draft_of, run_refusals
from app.kit.actors import Actor, audit
from app.kit.errors import Conflict
from app.kit.lookup import project_of
from app.thresholds.channels import PRODUCTION, channel_named, next_number
from app.thresholds.moves import move
from jevboard.evals.contract import Document, gates_in
from jevboard.evals.goals import Goal
from jevboard.evals.readers import Diff, Verdict, diff, hazards, reader_verdicts
from jevboard.formats.thresholds import read_thresholds, served_bytes, thresholds_bytes

USUAL_GOAL = Goal(target_accuracy=0.95)
_REFUSED = "This cannot be published."


@dataclass(frozen=True)
class Impact:
    """What serving `document` on a channel would do. `serving` is the revision there now."""

    channel: str
    serving: int | None
    document: Document
    diff: Diff
    readers: list[Verdict]
    hazards: list[str]


def starting_goal(session: Session, run: Run) -> tuple[Goal, int | None]:
    """The goal of the revision in production, as far as it fits this run, with that revision's number."""
    channel = channel_named(session, project_of(session, run), PRODUCTION)
    if not channel or not channel.revision.goal:
        return USUAL_GOAL, None
    goal = Goal.model_validate(channel.revision.goal)
    if not goal.gates_rows and not any(question["type"] == "noul" for question in run.questions.values()):
        return USUAL_GOAL, None
    targets = {qid: target for qid, target in goal.targets.items() if qid in run.questions}
    return goal.model_copy(update={"targets": targets}), channel.revision.number


def preview(session: Session, project: Project, document: Document, channel: str) -> Impact:
    current = channel_named(session, project, channel)
    before, serving = (current.revision.document, current.revision.number) if current else (None, None)
    readers = reader_verdicts(document)
    return Impact(channel, serving, document, diff(before, document), readers, hazards(before, document))


def preview_draft(session: Session, draft: Draft, channel: str) -> Impact:
    project = project_of(session, draft.run)
    return preview(session, project, draft.document(next_number(session, project)), channel)


def publish(
    session: Session,
    actor: Actor,
    run: Run,
    goal: Goal,
    *,
    channel: str = PRODUCTION,
    note: str = "",
    force: bool = False,
    accepted: Collection[str] = (),
) -> Revision:
    """Make a revision from a run's gates and serve it.

    `force` overrides every hazard. `accepted` overrides only those that a person was shown, so that one which
    another's publishing has made since still stops them.
    """
    if reasons := run_refusals(run):
        raise Conflict(_REFUSED, reasons)
    draft = draft_of(session, run, goal)
    if draft.refusals:
        raise Conflict(_REFUSED, draft.refusals)

    project = project_of(session, run)
    lock(session, project)
    planned = preview_draft(session, draft, channel)
    _stop_or_record(session, actor, project, planned, force or set(planned.hazards) <= set(accepted))
    revision = _add(session, actor, project, thresholds_bytes(planned.document), note, run.id, goal)
    move(session, actor, project, channel, revision, MoveKind.PUBLISH)
    return revision


def import_file(
    session: Session,
    actor: Actor,
    project: Project,
    data: bytes,
    *,
    channel: str = PRODUCTION,
    note: str = "",
    force: bool = False,
) -> Revision:
    """Make a revision of an existing file and serve it. As a channel's first it replaces nothing, so needs no force."""
    content = served_bytes(data)
    document = read_thresholds(content)
    if not gates_in(document):
        raise Conflict(_REFUSED, ["The file holds no gates."])

    lock(session, project)
    planned = preview(session, project, document, channel)
    if planned.serving is not None:
        _stop_or_record(session, actor, project, planned, force)
    revision = _add(session, actor, project, content, note)
    move(session, actor, project, channel, revision, MoveKind.IMPORT)
    return revision


def _stop_or_record(session: Session, actor: Actor, project: Project, planned: Impact, forced: bool) -> None:
    if not planned.hazards:
        return
    if not forced:
        detail = f"This file could break what reads {planned.channel}, so publishing it takes force."
        raise Conflict(detail, planned.hazards, forceable=True)
    audit(session, actor, "thresholds.forced", " ".join([f"{planned.channel}:", *planned.hazards]), project)


def _add(
    session: Session,
    actor: Actor,
    project: Project,
    content: bytes,
    note: str,
    run_id: int | None = None,
    goal: Goal | None = None,
) -> Revision:
    revision = Revision(
        project_id=project.id,
        number=next_number(session, project),
        content=content,
        run_id=run_id,
        goal=goal.stated() if goal else None,
        note=note,
        author=actor.name,
    )
    session.add(revision)
    session.flush()
    return revision
