"""Right answers that a service learns later.

Reported outcomes come for what somebody noticed, so they can disprove a promise and never prove one. Only a project's
independent outcomes label the items of its audits.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session, load_only

from app.core.db.engine import lock
from app.core.db.tables.audits import OPEN_AUDIT, Audit
from app.core.db.tables.base import now
from app.core.db.tables.decisions import DailyTraffic, Decision
from app.core.db.tables.projects import OutcomeKind, Project
from app.core.db.tables.queues import ItemStatus, QueueItem
from app.core.db.tables.thresholds import Revision
from app.core.kit.wording import count, percent
from app.data.datasets.admission import questions_of
from app.monitoring.checks.audited import (
    discount_audits,
    disproof_of,
    fail_by_outcomes,
    outcomes_judged_until,
    take_disproof_back,
)
from app.monitoring.decisions.duplicates import under_keys
from app.monitoring.decisions.finding import with_ids
from app.monitoring.decisions.reading import Unsound, key_of, read_json
from app.monitoring.decisions.schemas import OutcomesTaken, Refused
from app.monitoring.decisions.tallies import DayKey, Tally, add_to_days
from app.publishing.revisions.channels import channel_named, find_revision
from app.runs.queues.items import Ballot, restate
from app.runs.queues.service import listed_items
from jevboard.errors import InputError
from jevboard.evals.applying import leading_gates, row_questions
from jevboard.evals.contract import Document, in_force
from jevboard.evals.disproof import disproving_days
from jevboard.evals.evidence import floor_of
from jevboard.evals.health import WINDOW
from jevboard.evals.questions import Questions, label_name, label_names
from jevboard.formats.json_values import flaw

BY_OUTCOME = "outcome"  # in a vote, in place of who gave it


@dataclass(frozen=True)
class _Wording:
    """What a revision asked, for reading the outcomes of its decisions."""

    document: Document
    questions: Questions
    ballot: Ballot

    def contradicts(self, outcome: dict[str, Any], predicted: dict[str, str]) -> bool | None:
        """Say whether an outcome differs from an answer that decides the row. None if it labels none of those."""
        compared = [qid for qid in row_questions(in_force(self.document)) if qid in outcome and qid in predicted]
        return (
            any(self._differ(qid, label_name(outcome[qid]), predicted[qid]) for qid in compared) if compared else None
        )

    def _differ(self, qid: str, gold: str, answer: str) -> bool:
        question = self.questions[qid]
        levels = label_names(question) if question["type"] == "score" else []
        if gold in levels and answer in levels:
            return bool(abs(levels.index(gold) - levels.index(answer)) > self.document.get("tolerance", 0))
        return gold != answer


def take_outcomes(session: Session, project: Project, sent: Sequence[Any]) -> OutcomesTaken:
    """Store each outcome on the newest decision with its id. It adds to an earlier one's labels, or replaces them."""
    taken, sound = OutcomesTaken(), []
    for index, each in enumerate(sent):
        try:
            sound.append((index, *_read(each)))
        except Unsound as why:
            taken.problems.append(Refused(index=index, message=str(why)))

    @cache
    def wording_of(number: int | None) -> _Wording | None:
        revision = find_revision(session, project, number) if number else None
        questions = questions_of(session, revision) if revision else None
        return _Wording(revision.document, questions, Ballot(questions)) if revision and questions else None

    lock(session, project)
    found = _newest_decisions(session, project, [key for _, key, _ in sound])
    tallies: defaultdict[DayKey, Tally] = defaultdict(Tally)
    for index, key, labels in sound:
        if (decision := found.get(key)) is None:
            taken.unknown.append(key)
            continue
        wording = wording_of(decision.revision)
        try:
            spelled = wording.ballot.spelled(labels) if wording else labels
        except InputError as error:
            taken.problems.append(Refused(index=index, message=error.detail))
            continue
        tally = tallies[decision.at.date(), decision.channel, decision.revision or 0, decision.model or ""]
        _count(tally, decision, -1)
        decision.outcome = (decision.outcome or {}) | spelled
        if wording:
            decision.contradicted = wording.contradicts(decision.outcome, read_json(decision.predicted))
        _count(tally, decision, +1)
        taken.accepted += 1
    disputed = {key[1:3] for key, tally in tallies.items() if tally.acted_contradicted and key[2]}
    add_to_days(session, project.id, tallies)
    for channel, number in disputed:
        _judge(session, project, find_revision(session, project, number), channel)
    if project.outcomes is OutcomeKind.INDEPENDENT:
        for audit in _open_audits(session, project):
            fill_items(session, project, audit, {each.id for each in found.values()})
    taken.problems.sort(key=lambda problem: problem.index)
    return taken


def fill_items(session: Session, project: Project, audit: Audit, only: Collection[int] | None = None) -> None:
    """Label an open audit's items with independent outcomes, of all its decisions or `only` those with these ids.

    An item takes an outcome that answers every question, unless a person has dealt with it.
    """
    assert audit.queue
    subjects = {id_: at for at, id_ in enumerate(audit.drawn[: audit.size]) if only is None or id_ in only}
    if project.outcomes is not OutcomeKind.INDEPENDENT or not subjects:
        return
    lock(session, audit.queue)
    questions = audit.queue.questions
    known = select(Decision.id, Decision.outcome).where(with_ids(subjects))
    whole = {
        subjects[id_]: labels for id_, labels in session.execute(known) if labels and labels.keys() >= set(questions)
    }
    open_to_outcomes = (QueueItem.status == ItemStatus.WAITING) | (QueueItem.first_by == BY_OUTCOME)
    for item in session.scalars(listed_items(audit.queue).where(open_to_outcomes)).all() if whole else ():
        if item.subject in whole and not item.ruling:
            labels = {qid: whole[item.subject][qid] for qid in questions}
            item.votes = [{"who": BY_OUTCOME, "name": "An independent outcome", "labels": labels, "skip": None}]
            restate(item)


def refill_open_audits(session: Session, project: Project) -> None:
    """Bring the audits in line with the project's kind of outcomes, which has just changed."""
    if project.outcomes is OutcomeKind.REPORTED:
        filled = exists().where(QueueItem.queue_id == Audit.queue_id, QueueItem.first_by == BY_OUTCOME)
        finished = select(Audit).where(Audit.project_id == project.id, Audit.finished_at.is_not(None), filled)
        caveat = "Outcomes labeled these rows, and the project's outcomes are no longer said to be independent."
        discount_audits(session, session.scalars(finished).all(), caveat)
    for audit in _open_audits(session, project):
        assert audit.queue
        lock(session, audit.queue)
        for item in session.scalars(listed_items(audit.queue).where(QueueItem.first_by == BY_OUTCOME)).all():
            item.votes = []
            restate(item)
        fill_items(session, project, audit)


def _read(sent: Any) -> tuple[str, dict[str, Any]]:
    """Return an outcome's id and labels, or raise Unsound."""
    if type(sent) is not dict or sent.keys() != {"id", "labels"} or type(sent["labels"]) is not dict:
        raise Unsound('An outcome is an object such as {"id": "…", "labels": {"team": "billing"}}.')
    if not sent["labels"] or flaw(sent["labels"]):
        raise Unsound("labels must have a label for at least one question.")
    return key_of(sent["id"]), sent["labels"]


def _newest_decisions(session: Session, project: Project, keys: list[str]) -> dict[str, Decision]:
    rank = func.row_number().over(partition_by=Decision.key, order_by=(Decision.at.desc(), Decision.id.desc()))
    ranked = select(Decision.id, rank.label("rank")).where(under_keys(project, keys)).subquery()
    facts = Decision.key, Decision.at, Decision.channel, Decision.revision, Decision.model, Decision.acted_on
    judged = Decision.group, Decision.predicted, Decision.outcome, Decision.contradicted
    query = select(Decision).options(load_only(*facts, *judged))
    newest = Decision.id.in_(select(ranked.c.id).where(ranked.c.rank == 1))
    return {each.key: each for each in session.scalars(query.where(newest))}


def _count(tally: Tally, decision: Decision, sign: int) -> None:
    """Add a decision's outcome to its day's counts, or with a `sign` of -1 take it out."""
    tally.outcomes += sign * (decision.outcome is not None)
    tally.agreed += sign * (decision.contradicted is False)
    tally.contradicted += sign * (decision.contradicted is True)
    tally.acted_contradicted += sign * (decision.contradicted is True and decision.acted_on)
    if decision.group is not None and decision.contradicted and decision.acted_on:
        tally.contradicted_in[str(decision.group)] += sign


def _judge(session: Session, project: Project, revision: Revision, channel: str) -> None:
    """Fail a live revision that outcomes disprove, and take back a failure whose outcomes have been corrected."""
    if standing := disproof_of(session, revision, channel):
        if not _disproof(session, revision, channel, standing.created_at):
            take_disproof_back(session, revision, channel, standing)
    elif (
        (live := channel_named(session, project, channel))
        and live.revision_id == revision.id
        and (found := _disproof(session, revision, channel, now()))
    ):
        fail_by_outcomes(session, revision, channel, *found)


def _disproof(session: Session, revision: Revision, channel: str, as_of: datetime) -> tuple[str, datetime] | None:
    """Say why, and up to when, the acted decisions that outcomes contradict are alone more than a promise allows."""
    if not (gates := leading_gates(revision.document)):
        return None
    judged_until = outcomes_judged_until(session, revision, channel)
    after = max(filter(None, (judged_until, as_of - WINDOW))).date()
    own = select(DailyTraffic).filter_by(project_id=revision.project_id, revision=revision.number, channel=channel)
    stored = session.scalars(
        own.where(DailyTraffic.day > after).order_by(DailyTraffic.day).execution_options(populate_existing=True)
    )
    tallies = {day: Tally.of(rows) for day, rows in groupby(stored, attrgetter("day"))}
    floors: dict[str | None, float] = {str(at): floor_of(gate) for at, gate in enumerate(gates) if gate.by}
    # A row that follows several gates may be wrong on any. One in a group has at least the lowest group's floor.
    floors[None] = min(floors.values(), default=1 - sum(1 - floor_of(gate) for gate in gates))
    for group, floor in floors.items():
        acted = [each.acted_in[group] if group else each.acted for each in tallies.values()]
        wrong = [each.contradicted_in[group] if group else each.acted_contradicted for each in tallies.values()]
        if found := disproving_days(floor, acted, wrong, among=len(floors)):
            days, errors, rows = list(tallies)[found], sum(wrong[found]), count(sum(acted[found]), "decision")
            rows += f" of {gates[int(group)].name}" if group else ""
            reason = (
                f"Outcomes contradict {errors:,} of the {rows} handled from {days[0]} to {days[-1]}. Accuracy was "
                f"therefore at most {percent(1 - errors / sum(acted[found]))}, under the promised {percent(floor)}."
            )
            return reason, datetime.combine(days[-1], time.max, UTC)
    return None


def _open_audits(session: Session, project: Project) -> Sequence[Audit]:
    return session.scalars(select(Audit).where(Audit.project_id == project.id, OPEN_AUDIT).order_by(Audit.id)).all()
