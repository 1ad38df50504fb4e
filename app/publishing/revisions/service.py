"""Making revisions, from a run or from a file."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run, RunPurpose
from app.core.db.tables.thresholds import Channel, MoveKind, Revision
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.publishing.gates.goals import USUAL_LEVEL, changed
from app.publishing.gates.service import Draft, draft_of, run_refusals
from app.publishing.revisions.channels import channel_named, channels_of, next_number
from app.publishing.revisions.connections import connection_caution
from app.publishing.revisions.moves import move, point, refuse_if_moved
from app.publishing.revisions.project_goal import goal_in_force
from app.publishing.revisions.schemas import Destination
from app.runs.asking.columns import outcomes_of, with_groups
from app.runs.asking.tries import tries_of
from app.runs.queues.by_group import groups_drawn
from jevboard.evals.applying import leading_gates
from jevboard.evals.contract import Document, gates_in, is_paused
from jevboard.evals.escalating import offered
from jevboard.evals.goals import Goal
from jevboard.evals.promises import carried
from jevboard.evals.readers import Diff, Verdict, diff, hazards, reader_verdicts, weakenings
from jevboard.evals.recommend import unmeasured_gates
from jevboard.formats.thresholds import read_thresholds, served_bytes, thresholds_bytes

USUAL_GOAL = Goal(target_accuracy=0.95)
_REFUSED = "This cannot be published."


@dataclass(frozen=True)
class Impact:
    """What serving `document` on a channel would do. `serving` is the revision there now.

    `hazards` could break a reader. `cautions` could not, but pages ask before going past them.
    """

    channel: str
    serving: int | None
    document: Document
    diff: Diff
    readers: list[Verdict]
    hazards: list[str]
    cautions: list[str]


def starting_goal(session: Session, run: Run) -> tuple[Goal, Revision | None]:
    """Return the project's goal, as far as it fits this run, and the revision in production if it is that one's."""
    goal, revision = goal_in_force(session, project_of(session, run))
    if goal is None or groups_drawn(run) not in (None, goal.by):
        return usual_goal(session, run), None
    if goal.has_promises:
        promises = carried(goal, with_groups(session, run, outcomes_of(session, run), goal.by))
        if not goal.gates_rows and not promises["max_missed"]:
            return usual_goal(session, run), None
        goal = changed(goal, **promises)
    elif not goal.gates_rows and not any(question["type"] == "noul" for question in run.questions.values()):
        return usual_goal(session, run), None
    names = [gate.name for gate in unmeasured_gates(run.questions, goal)]
    targets = {name: target for name, target in goal.targets.items() if name in names}
    # A threshold was set by hand for one run's answers. Corrected labels keep those answers; another run has others.
    published = session.get(Run, revision.run_id) if revision and revision.run_id else None
    if not published or published.rows_id != run.rows_id:
        goal = changed(goal, thresholds={}, min_thresholds={})
    escalate = (offered(run.questions, goal.escalate) or None) if isinstance(goal.escalate, dict) else goal.escalate
    if run.purpose == RunPurpose.SEALED and goal.max_escalation is None:  # certifying is what the rows were kept for
        goal = changed(goal, certify=goal.certify or USUAL_LEVEL)
    return changed(goal, targets=targets, escalate=escalate), revision


def usual_goal(session: Session, run: Run) -> Goal:
    """Return the usual goal, certified if the rows allow that for the gates that a row follows.

    Rows that were drawn with a size for each group get a gate for each.
    """
    usual = changed(USUAL_GOAL, by=by) if (by := groups_drawn(run)) else USUAL_GOAL
    certified = changed(usual, certify=USUAL_LEVEL)
    tried = draft_of(session, run, changed(certified, guard="none"))
    return certified if leading_gates(tried.document(0)) else usual


def preview(
    session: Session, project: Project, document: Document, channel: str, unneeded: Collection[str] = ()
) -> Impact:
    """Work out what serving a file would change. The gates of `unneeded` questions may be dropped with no hazard."""
    return impact_on(channel_named(session, project, channel), channel, document, unneeded)


def impact_on(current: Channel | None, channel: str, document: Document, unneeded: Collection[str] = ()) -> Impact:
    """Do the same for a channel that has been read. `current` is None if nothing is published to it yet."""
    before, serving = (current.revision.document, current.revision.number) if current else (None, None)
    risks = hazards(before, document, unneeded), weakenings(before, document)
    return Impact(channel, serving, document, diff(before, document), reader_verdicts(document), *risks)


def preview_draft(session: Session, draft: Draft, channel: str) -> Impact:
    project = project_of(session, draft.run)
    impact = preview(session, project, draft.document(next_number(session, project)), channel, _unneeded(draft))
    tries = tries_of(session, draft.run)
    # It says what certifying allows for, and what it cannot, where the wording may have been chosen on these rows.
    tried = [tries.sentence] if draft.goal.certify and tries.chosen_here else []
    moved = connection_caution(session, project, channel, draft.run)
    return replace(impact, cautions=draft.under_goal + tried + moved + draft.warnings + impact.cautions)


def _unneeded(draft: Draft) -> list[str]:
    """Return the questions that audits left too few labels for, where the row follows another gate anyway.

    No reader throws without such a gate, and a client that asks about that question alone escalates it.
    """
    leading = leading_gates(draft.document(0))
    unlabeled = [gate for gate in draft.gates if gate.limit is not None and not gate.usable]
    return [gate.name for gate in unlabeled if leading and gate.type in ("choice", "score", "noul")]


def twins_of(session: Session, run: Run, document: Document) -> dict[str, Revision]:
    """Find, by channel, the served revisions that are this run's `document` but for their number and time."""

    def essence(file: Document) -> bytes:
        return thresholds_bytes(file | {"generatedAt": "", "provenance": file["provenance"] | {"revision": 0}})

    served = {channel.name: channel.revision for channel in channels_of(session, project_of(session, run))}
    return {
        name: each
        for name, each in served.items()
        if each.run_id == run.id and essence(each.document) == essence(document)
    }


def publish(
    session: Session, actor: Actor, run: Run, goal: Goal, to: Destination, accepted: Collection[str] | None = None
) -> tuple[Revision, bool]:
    """Make a revision from a run's gates and serve it. The flag is false where `to.reuse` found one that would do.

    `to.force` overrides every hazard. A page gives `accepted`: the hazards and cautions that a person has agreed to.
    Any other still stops them.
    """
    if reasons := run_refusals(run):
        raise Conflict(_REFUSED, reasons)
    draft = draft_of(session, run, goal)
    if draft.refusals:
        raise Conflict(_REFUSED, draft.refusals)

    project = project_of(session, run)
    lock(session, project)
    planned = preview_draft(session, draft, to.channel)
    twins = twins_of(session, run, planned.document) if to.reuse else {}
    if to.channel in twins:
        return twins[to.channel], False
    refuse_if_moved(session, project, to.channel, to.replaces)
    if accepted is not None:
        _ask_first(planned.hazards + planned.cautions, accepted)
    _stop_or_record(session, actor, project, planned, to.force or accepted is not None)
    if twin := next((each for each in twins.values() if to.note in ("", each.note)), None):
        point(session, actor, project, to.channel, twin.number)
        return twin, False
    revision = Revision(content=thresholds_bytes(planned.document), run_id=run.id, goal=goal.stated())
    return _serve(session, actor, project, revision, to, MoveKind.PUBLISH), True


def import_file(
    session: Session, actor: Actor, project: Project, data: bytes, to: Destination, *, careful: bool = False
) -> tuple[Revision, bool]:
    """Make a revision of an existing file and serve it. As a channel's first it replaces nothing, so needs no force.

    With `careful`, cautions take force too. The flag is false where `to.reuse` found the channel serving this file.
    """
    content = served_bytes(data)
    document = read_thresholds(content)
    if is_paused(document):
        raise Conflict(
            _REFUSED, ["The file is that of a paused channel. Download the revision itself, and import that."]
        )
    if not gates_in(document):
        raise Conflict(_REFUSED, ["The file holds no gates."])

    lock(session, project)
    if to.reuse and (current := channel_named(session, project, to.channel)) and current.revision.content == content:
        return current.revision, False
    refuse_if_moved(session, project, to.channel, to.replaces)
    planned = preview(session, project, document, to.channel)
    if careful and not to.force and planned.cautions:
        _ask_first(planned.hazards + planned.cautions, ())
    if planned.serving is not None:
        _stop_or_record(session, actor, project, planned, to.force)
    return _serve(session, actor, project, Revision(content=content), to, MoveKind.IMPORT), True


def _ask_first(risks: list[str], accepted: Collection[str]) -> None:
    if not set(risks) <= set(accepted):
        raise Conflict("This needs your confirmation.", risks, forceable=True)


def _stop_or_record(session: Session, actor: Actor, project: Project, planned: Impact, forced: bool) -> None:
    if not planned.hazards:
        return
    if not forced:
        detail = f"This could break what reads {planned.channel}, so it needs your confirmation."
        raise Conflict(detail, planned.hazards, forceable=True)
    log_activity(session, actor, "thresholds.forced", " ".join([f"{planned.channel}:", *planned.hazards]), project)


def _serve(session: Session, actor: Actor, project: Project, new: Revision, to: Destination, how: MoveKind) -> Revision:
    """Store a new revision under the next number, and move the channel to it."""
    new.project_id, new.number, new.note, new.author = project.id, next_number(session, project), to.note, actor.name
    session.add(new)
    session.flush()
    move(session, actor, project, to.channel, new, how)
    return new
