"""Right answers that a service learns later. They fill in audits, and otherwise are shown and never judged."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session, load_only

from app.datasets.admission import questions_of
from app.db.engine import among, lock
from app.db.tables.audits import OPEN_AUDIT, Audit
from app.db.tables.decisions import Decision
from app.db.tables.projects import Project
from app.db.tables.queues import ItemStatus, QueueItem
from app.decisions.reading import Unsound, key_of
from app.decisions.schemas import OutcomesTaken, Refused
from app.decisions.tallies import DayKey, Tally, add_to_days
from app.queues.items import Ballot, restate
from app.queues.service import listed_items
from app.thresholds.channels import find_revision
from jevboard.errors import InputError
from jevboard.formats.json_values import flaw

REPORTED = "outcome"  # in a vote, in place of who gave it


def take_outcomes(session: Session, project: Project, sent: Sequence[Any]) -> OutcomesTaken:
    """A later one adds to the labels of an earlier one, or replaces them."""
    taken, sound = OutcomesTaken(), []
    for index, each in enumerate(sent):
        try:
            if type(each) is not dict or each.keys() != {"id", "labels"} or type(each["labels"]) is not dict:
                raise Unsound('An outcome is an object such as {"id": "…", "labels": {"team": "billing"}}.')
            if not each["labels"] or flaw(each["labels"]):
                raise Unsound("labels must have a label for at least one question.")
            sound.append((index, key_of(each["id"]), each["labels"]))
        except Unsound as why:
            taken.problems.append(Refused(index=index, message=str(why)))

    @cache
    def ballot_for(number: int | None) -> Ballot | None:
        questions = questions_of(session, find_revision(session, project, number)) if number else None
        return Ballot(questions) if questions else None

    lock(session, project)
    wanted = Decision.project_id == project.id, among(Decision.key.expression, [key for _, key, _ in sound])
    facts = Decision.key, Decision.at, Decision.channel, Decision.revision, Decision.model, Decision.outcome
    found = {each.key: each for each in session.scalars(select(Decision).where(*wanted).options(load_only(*facts)))}
    tallies: defaultdict[DayKey, Tally] = defaultdict(Tally)
    for index, key, labels in sound:
        if (decision := found.get(key)) is None:
            taken.unknown.append(key)
            continue
        try:
            spelled = ballot.spelled(labels) if (ballot := ballot_for(decision.revision)) else labels
        except InputError as error:
            taken.problems.append(Refused(index=index, message=error.detail))
            continue
        if decision.outcome is None:
            tallies[decision.at.date(), decision.channel, decision.revision or 0, decision.model or ""].outcomes += 1
        decision.outcome = (decision.outcome or {}) | spelled
        taken.accepted += 1
    add_to_days(session, project.id, tallies)
    reported = {each.id: each.outcome for each in found.values() if each.outcome}
    for audit in session.scalars(select(Audit).where(Audit.project_id == project.id, OPEN_AUDIT)).all():
        fill_in(session, audit, reported)
    taken.problems.sort(key=lambda problem: problem.index)
    return taken


def fill_in(session: Session, audit: Audit, reported: dict[int, dict[str, Any]]) -> None:
    """`reported` has outcomes by decision id. An item takes one that labels every question, unless a person has."""
    assert audit.queue
    questions = audit.queue.questions
    whole = {
        at: labels
        for at, id_ in enumerate(audit.drawn)
        if (labels := reported.get(id_)) and labels.keys() >= questions.keys()
    }
    unlabeled = (QueueItem.status == ItemStatus.WAITING) | (QueueItem.first_by == REPORTED)
    for item in session.scalars(listed_items(audit.queue).where(unlabeled)).all() if whole else ():
        if item.subject in whole and not item.ruling:
            labels = {qid: whole[item.subject][qid] for qid in questions}
            item.votes = [{"who": REPORTED, "name": "A reported outcome", "labels": labels, "skip": None}]
            restate(item)
