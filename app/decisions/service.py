"""Storing decisions. Each is stored once, in one transaction with the daily figures that count it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.bulk import insert_tuples
from app.db.engine import among, lock
from app.db.tables.base import now
from app.db.tables.decisions import Decision, Stream
from app.db.tables.projects import Project
from app.db.tables.thresholds import PRODUCTION
from app.decisions import watching
from app.decisions.reading import Logged, Unsound, logged
from app.decisions.schemas import Refused, Taken
from app.decisions.serving import Served, asks_its_wording
from app.decisions.tallies import DayKey, Tally, add_to_days, bin_of
from app.kit import disk
from jevboard.evals.applying import Reason
from jevboard.evals.questions import label_name
from jevboard.formats.hashes import to_json

_COLUMNS = (
    "project_id key at channel ordinal revision model reason confidence acted reworded predicted answers meta state"
)
_RECENT = timedelta(days=7)  # an older log says nothing of how the traffic is now


@dataclass(slots=True)
class _Judged:
    """`served` is the revision that it would count under, had it asked that one's wording."""

    sent: Logged
    served: int | None
    revision: int | None = None
    reason: Reason = Reason.NO_THRESHOLDS
    confidence: float | None = None
    predicted: tuple[tuple[str, str], ...] = ()

    @property
    def reworded(self) -> bool:
        return self.revision != self.served


def take_sent(session: Session, project: Project, sent: Sequence[Any], dropped: int = 0) -> Taken:
    """From decisions in the API's shape, of which any may be unsound."""
    arrived, sound, problems = now(), [], []
    for index, each in enumerate(sent):
        try:
            sound.append((index, logged(each, arrived)))
        except Unsound as why:
            problems.append(Refused(index=index, message=str(why)))
    taken = take(session, project, sound, dropped)
    taken.problems = sorted(taken.problems + problems, key=lambda problem: problem.index)
    return taken


def take(session: Session, project: Project, decisions: Iterable[tuple[int, Logged]], dropped: int = 0) -> Taken:
    """Each comes with the index that a problem with it is to name."""
    disk.require_room()
    served, taken = Served(session, project), Taken()
    judged: dict[str, _Judged] = {}
    for index, each in decisions:
        try:
            if project.pruned_to and each.at <= project.pruned_to:
                raise Unsound("Decisions as old as this have been pruned, so it might be counted twice.")
            one = _judged(served, each)
        except Unsound as why:
            taken.problems.append(Refused(index=index, message=str(why)))
        else:
            taken.duplicates += judged.setdefault(each.key, one) is not one

    lock(session, project)
    known = select(Decision.key).where(Decision.project_id == project.id, among(Decision.key.expression, list(judged)))
    there = set(session.connection().scalars(known))
    new = [each for key, each in judged.items() if key not in there]
    taken.accepted, taken.duplicates = len(new), taken.duplicates + len(there)
    tallies = _store(session, project, served, new)
    # A batch that is all there already is a retry, whose losses have been counted.
    if dropped and (new or not there):
        channel = next((each.sent.channel for each in new), PRODUCTION)
        tallies[now().date(), channel, 0, ""].dropped += dropped
    add_to_days(session, project.id, tallies)
    return taken


def _judged(served: Served, sent: Logged) -> _Judged:
    number = served.revision_for(sent)
    if number is None:
        return _Judged(sent, None)
    rules = served.rules(number)
    if sent.asked is not None and not asks_its_wording(sent.asked, rules.document):
        return _Judged(sent, number)
    read = rules.read(sent.answers)
    reason = rules.reason(read)
    confidence = None if reason is Reason.UNANSWERED else min([read[qid][1] for qid in rules.row_ids], default=None)
    predicted = tuple([(qid, label_name(answer[0])) for qid, answer in read.items()])
    return _Judged(sent, number, number, reason, confidence and round(confidence, 12), predicted)


def _store(session: Session, project: Project, served: Served, new: list[_Judged]) -> defaultdict[DayKey, Tally]:
    tallies: defaultdict[DayKey, Tally] = defaultdict(Tally)
    by_channel: dict[str, list[_Judged]] = {}
    for each in new:
        by_channel.setdefault(each.sent.channel, []).append(each)
    for channel, own in by_channel.items():
        stream = _stream(session, project, channel)
        insert_tuples(session, Decision, _COLUMNS.split(), _rows(project, stream, own))
        for each in own:
            _count(tallies[each.sent.at.date(), channel, each.revision or 0, each.sent.model or ""], each)
        watching.note_times(stream, sorted([(min(each.sent.at, now()), each.sent.model or "") for each in own]))
        if live := served.live(channel):
            since = now() - _RECENT
            recent = [each for each in own if each.served == live and each.sent.at >= since]
            seen = [(each.reason, each.reworded) for each in recent]
            watching.watch(session, project, stream, live, served.rules(live), seen, {e.sent.model for e in recent})
    return tallies


def _rows(project: Project, stream: Stream, own: list[_Judged]) -> list[tuple[Any, ...]]:
    rows, ordinal, project_id = [], stream.ordinal, stream.project_id
    kept_from = project.text_kept_from
    for each in own:
        sent, numbered = each.sent, each.revision is not None
        if kept_from and sent.at < kept_from:
            sent = sent._replace(state=None, meta=sent.meta if project.keep_meta else None)
        ordinal += numbered
        at = sent.at.isoformat(" ", "microseconds")[:26]
        facts = each.revision, sent.model, each.reason.value, each.confidence, sent.acted, each.reworded
        texts = _as_json(each.predicted), sent.answers_json, sent.meta, sent.state
        rows.append((project_id, sent.key, at, sent.channel, ordinal if numbered else None, *facts, *texts))
    stream.ordinal = ordinal
    return rows


def _count(tally: Tally, each: _Judged) -> None:
    tally.reasons[each.reason] += 1
    if each.confidence is not None:
        tally.confidences[bin_of(each.confidence)] += 1
    for qid, name in each.predicted:
        tally.options[qid][name] += 1
    if each.sent.acted is (each.reason is not Reason.CONFIDENT):
        tally.disagreed += 1
        tally.disagreements[each.reason] += 1
    tally.reworded += each.reworded


@lru_cache(maxsize=4096)
def _as_json(predicted: tuple[tuple[str, str], ...]) -> str:
    return to_json(dict(predicted))


def _stream(session: Session, project: Project, channel: str) -> Stream:
    query = select(Stream).filter_by(project_id=project.id, channel=channel).execution_options(populate_existing=True)
    if (stream := session.scalar(query)) is None:
        session.add(stream := Stream(project_id=project.id, channel=channel))
        session.flush()
    return stream
