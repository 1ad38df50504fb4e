"""Which decisions a sample is drawn from. A gate is for one wording and one version, so the others are left out."""

import random
from array import array
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from sqlalchemy import ColumnElement, and_, case, false, func, or_, select
from sqlalchemy.orm import Session

from app.core.db.tables.decisions import DailyTraffic, Decision
from app.core.db.tables.projects import Project
from app.core.kit.errors import Conflict, Refusal
from app.core.kit.wording import count
from app.data.datasets.admission import questions_of
from app.data.datasets.rows import ERASED_JSON
from app.monitoring.audits.sampling import shuffled
from app.monitoring.decisions.causes import SpanLoss
from app.monitoring.decisions.finding import counted_in, made_in
from app.monitoring.decisions.tallies import Tally
from app.monitoring.decisions.wordings import digest_of, reworded_in, wordings_of
from app.monitoring.first_gate.schemas import NewSample
from app.publishing.revisions.channels import listed_revisions
from app.publishing.revisions.connections import connection_of
from jevboard.evals.contract import source_of
from jevboard.evals.questions import Questions
from jevboard.evals.versions import same_version
from jevboard.formats.problems import quoted

_NEWEST = 99  # decisions that vote on which version answers now, so that a stray one does not decide it
_HAS_TEXT = Decision.state.is_not(None) & (Decision.state != ERASED_JSON)
_FAILED = Decision.answers == "{}"  # the call failed, so that no version answered it


class Wording(Enum):
    """What is known of the wording that a decision asked, beside the sample's."""

    SAME = auto()
    UNKNOWN = auto()  # a client logged it under no revision, or under a file that does not record its questions
    OTHER = auto()


_WHY = {
    Wording.SAME: "with a known wording, since most have none and the same call may be among both",
    Wording.UNKNOWN: "with no known wording",
    Wording.OTHER: "asked with another wording, or on another connection",
}


@dataclass(frozen=True)
class Population:
    """The decisions that `matches` selects. `size` of them have their text, and `missing` more are without it or lost.

    `left_out` says which other decisions of those days are no part of it.
    """

    matches: ColumnElement[bool]
    wording: Wording
    version: str | None
    size: int
    missing: int
    failed: int  # of `size`, the calls that got no answer
    left_out: list[str]

    def draw(self, session: Session, size: int, seed: int) -> list[int]:
        """Draw the ids of up to `size` of the decisions that have their text, uniformly."""
        listed = select(Decision.id).where(self.matches, _HAS_TEXT).order_by(Decision.at, Decision.id)
        ids = array("q", session.scalars(listed.execution_options(yield_per=10_000)))
        return list(islice(shuffled(ids, random.Random(seed)), size))


def population_of(
    session: Session, project: Project, new: NewSample, questions: Questions, connection: str
) -> Population:
    """Find the decisions that asked these questions and that the newest version answered, or refuse with the cause."""
    within, left_out = _within(project, new)
    known = _known_wordings(session, project, new.channel, questions, connection)
    kind = case(*((matches, wording.name) for wording, matches in known.items()), else_=Wording.OTHER.name)
    facts = select(kind.label("kind"), Decision.model, _FAILED.label("failed"), _HAS_TEXT.label("has_text"))
    each = facts.where(within).subquery()
    groups = session.execute(select(*each.c, func.count().label("decisions")).group_by(*each.c)).all()
    by_wording = Counter[Wording]()
    for group in groups:
        by_wording[Wording[group.kind]] += group.decisions
    if not by_wording:
        raise Conflict(" ".join([f"No decision was logged on {new.channel} in these days.", *left_out]))
    wording = max(known, key=by_wording.__getitem__) if new.question_set_id else Wording.SAME
    if not by_wording[wording]:
        raise Refusal(_never_asked(session, project, new.channel, questions))
    left_out += [f"Left out: {count(by_wording[one], 'decision')} {_WHY[one]}." for one in by_wording if one != wording]

    within &= known[wording]
    groups = [group for group in groups if group.kind == wording.name]
    version = _newest_version(session, within)
    others = [group for group in groups if not group.failed and not _is_version(group.model, version)]
    if others:
        names = ", ".join(sorted({group.model or "an unnamed version" for group in others})[:5])
        decisions = count(sum(group.decisions for group in others), "decision")
        left_out.append(f"Left out: {decisions} answered by {names}, not by {version or 'the newest, unnamed one'}.")
    groups = [group for group in groups if group not in others]
    names_in = Decision.model.in_({group.model for group in groups if group.model and not group.failed})
    size = sum(group.decisions for group in groups if group.has_text)
    missing = sum(group.decisions for group in groups) - size + _lost_spans(session, project, new)
    failed = sum(group.decisions for group in groups if group.has_text and group.failed)
    matches = within & (_FAILED | (names_in if version else Decision.model.is_(None)))
    return Population(matches, wording, version, size, missing, failed, left_out)


def _within(project: Project, new: NewSample) -> tuple[ColumnElement[bool], list[str]]:
    """Select a channel's decisions in the days asked for. Those whose text has expired are before the first."""
    if project.text_days == 0:
        raise Conflict(
            "This project stores no text of its decisions, so nobody could label them. "
            "Keep their text for some days, or upload the texts as a dataset."
        )
    new.require_order()
    within = and_(Decision.project_id == project.id, Decision.channel == new.channel, *made_in(new))
    if (kept_from := project.text_kept_from) is None or (new.first_at and new.first_at >= kept_from):
        return within, []
    expired = f"Left out: any from before {kept_from:%Y-%m-%d}, whose text is no longer kept."
    return within & (Decision.at >= kept_from), [expired]


def _known_wordings(
    session: Session, project: Project, channel: str, questions: Questions, connection: str
) -> dict[Wording, ColumnElement[bool]]:
    """Select the decisions that are known to have asked these questions, and those of which it is not known."""
    digests = [
        one.digest for one in wordings_of(session, project, channel) if not reworded_in(one.questions, questions)
    ]
    same, unknown = [], []
    for revision in session.scalars(listed_revisions(project)).all():
        asked, ordered = questions_of(session, revision), source_of(revision.document).as_sent
        if connection_of(session, revision) != connection:
            continue
        if not asked:
            unknown.append(revision.number)
        elif not reworded_in(asked, questions, ordered=ordered):
            same.append(revision.number)
    unpublished = Decision.revision.is_(None) & Decision.wording.is_(None) & (Decision.reworded == false())
    return {
        Wording.SAME: or_(Decision.wording.in_([digest_of(questions), *digests]), Decision.revision.in_(same)),
        Wording.UNKNOWN: or_(unpublished, Decision.revision.in_(unknown)),
    }


def _never_asked(session: Session, project: Project, channel: str, questions: Questions) -> str:
    cause = "They asked another wording, or another connection."
    if (spans := wordings_of(session, project, channel)) and (qid := reworded_in(spans[0].questions, questions)):
        cause = f"Your service {'has other words for' if qid in spans[0].questions else 'does not ask'} {quoted(qid)}."
    return f"No decision on {channel} in these days asked these questions. {cause} Choose the wording that it asks."


def _newest_version(session: Session, within: ColumnElement[bool]) -> str | None:
    newest = select(Decision.model).where(within, ~_FAILED).order_by(Decision.at.desc(), Decision.id.desc())
    names = session.scalars(newest.limit(_NEWEST)).all()
    return max(names, key=lambda name: sum(_is_version(other, name) for other in names), default=None)


def _is_version(name: str | None, version: str | None) -> bool:
    return same_version(name, version) if name and version else name == version


def _lost_spans(session: Session, project: Project, new: NewSample) -> int:
    """Count the calls whose spans were cut, hidden or refused, as those of long texts are. Sampling is no such loss."""
    days = select(DailyTraffic).filter_by(project_id=project.id, channel=new.channel, revision=0, model="")
    kept = [DailyTraffic.day >= moment.date() for moment in (project.text_kept_from, project.pruned_to) if moment]
    lost = Tally.of(session.scalars(days.where(counted_in(new), *kept))).lost_spans
    return lost.total() - lost[SpanLoss.SAMPLED]
