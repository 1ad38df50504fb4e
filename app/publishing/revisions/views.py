"""What the pages about revisions and channels show."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION, Channel, ChannelMove, Fetch, MoveKind, Revision
from app.core.kit.paging import Window, page_of
from app.publishing.gates.goal_form import fields_of
from app.publishing.revisions import channels
from app.publishing.revisions.channels import STAGING
from app.publishing.revisions.moves import DONE
from app.publishing.revisions.schemas import RevisionOut
from app.publishing.revisions.service import Impact, impact_on
from app.publishing.revisions.snippets import snippets
from jevboard.evals.applying import leading_first
from jevboard.evals.contract import answered_by
from jevboard.evals.goals import Goal
from jevboard.evals.readers import row_verdict

History = Literal["revisions", "moves"]
_FETCHES_SHOWN = 8


@dataclass(frozen=True)
class Step:
    """A move that a button offers."""

    revision: int
    kind: MoveKind
    impact: Impact


@dataclass(frozen=True)
class Served:
    channel: Channel
    revision: RevisionOut
    moved: ChannelMove
    fetches: list[Fetch]
    back: Step | None
    promotion: Step | None


SHARED = {"leading_first": leading_first, "section": "thresholds"}


def channel_names(existing: list[Channel], *others: str) -> list[str]:
    return list(dict.fromkeys([PRODUCTION, STAGING, *(channel.name for channel in existing), *others]))


def overview(session: Session, project: Project, window: Window, history: History, use: str) -> dict[str, Any]:
    """Gather the Thresholds page. `use` is the channel that the snippets fetch."""
    existing = channels.channels_of(session, project)
    channels.read_moves_ahead(session, existing)
    context: dict[str, Any] = {"history": history, "window": window, "done": DONE}
    context["choices"] = [(name, name) for name in channel_names(existing)]
    context["served"] = [_served(session, project, channel, existing) for channel in existing]
    numbers = {channel.name: channel.revision.number for channel in existing}
    context["serving"] = {f"serving.{name}": numbers.get(name, 0) for name in channel_names(existing)}
    if history == "moves":
        context["page"] = page_of(session, channels.listed_moves(project), window)
    else:
        revisions = page_of(session, channels.listed_revisions(project), window)
        context["page"] = revisions.map(lambda revision: RevisionOut.of(revision, existing))
    if existing:
        used = next((channel for channel in existing if channel.name == use), existing[0])
        context |= {"used": used.name, "snippets": snippets(project.slug, used.name, used.revision.document)}
        context["jev_sort"] = row_verdict("jev-sort", used.revision.document)
    return SHARED | context


def one_revision(session: Session, project: Project, revision: Revision) -> dict[str, Any]:
    existing = channels.channels_of(session, project)
    channels.read_moves_ahead(session, existing)
    goal = Goal.model_validate(revision.goal) if revision.goal else None
    steps = (_step(session, existing, revision, name) for name in channel_names(existing))
    return SHARED | {
        "revision": RevisionOut.of(revision, existing),
        "versions": answered_by(revision.document),
        "text": revision.content.decode(),
        "goal": goal,
        "goal_fields": fields_of(goal) if goal else {},
        "steps": [step for step in steps if step],
        "own_number": revision.document.get("provenance", {}).get("revision", revision.number),
    }


def _served(session: Session, project: Project, channel: Channel, existing: list[Channel]) -> Served:
    here, back = channel.revision, None
    if (earlier := channels.rollback_target(session, channel)) is not None:
        back = _step(session, existing, channels.find_revision(session, project, earlier), channel.name)
    fetches = list(session.scalars(channels.listed_fetches(channel).limit(_FETCHES_SHOWN)))
    moved, promotion = channels.last_move(session, channel), _step(session, existing, here, PRODUCTION)
    return Served(channel, RevisionOut.of(here, existing), moved, fetches, back, promotion)


def _step(session: Session, existing: list[Channel], revision: Revision, name: str) -> Step | None:
    """Offer to serve a revision on a channel, unless the channel serves it already."""
    channel = next((each for each in existing if each.name == name), None)
    if channel and channel.revision_id == revision.id:
        return None
    kind = channels.kind_of_move(session, channel, revision.number)
    return Step(revision.number, kind, impact_on(channel, name, revision.document))
