"""Storing decisions. Each is stored once, in one transaction with the daily figures that count it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from msgspec import structs
from sqlalchemy import func, select
from sqlalchemy.orm import Session, undefer

from app.core.db.bulk import insert_tuples, moments_as_stored
from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.decisions import DailyTraffic, Decision, Stream
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION, Channel
from app.core.kit import disk
from app.core.kit.actors import Actor
from app.monitoring.decisions import streams
from app.monitoring.decisions.causes import SpanLoss
from app.monitoring.decisions.duplicates import CROWDED, sift, under_keys
from app.monitoring.decisions.judging import Judged, KnownAnswers, judge
from app.monitoring.decisions.outcomes import take_outcomes
from app.monitoring.decisions.reading import Logged, Unsound, logged
from app.monitoring.decisions.schemas import MOST_MODELS_A_DAY, MOST_UNPUBLISHED_CHANNELS, OTHER_MODELS, Refused, Taken
from app.monitoring.decisions.serving import OF_CHANNEL, Served
from app.monitoring.decisions.streams import Seen
from app.monitoring.decisions.tallies import DayKey, Tally, add_to_days, bin_of
from app.monitoring.decisions.wordings import digest_of, note_wordings
from jevboard.evals.applying import Reason
from jevboard.evals.traffic import WINDOW
from jevboard.formats.hashes import to_json

_PRUNED = "Decisions as old as this have been pruned, so it might be counted twice."
_TOO_MANY_CHANNELS = (
    f"A project takes decisions on at most {MOST_UNPUBLISHED_CHANNELS} channels that serve no revision. "
    "Publish to this channel first, or put what varies under meta."
)
# The columns that store one field of a `Judged` as it is.
_FIELDS = {name: name for name in ("ordinal", "revision", "model", "confidence", "group", "wording")} | {
    "key": "sent.key",
    "acted": "sent.acted",
    "answers": "sent.answers_json",
    "meta": "sent.meta",
    "state": "sent.state",
}
_STREAM = select(Stream).filter_by(**OF_CHANNEL).execution_options(populate_existing=True)
_STREAM_WITH_WINDOWS = _STREAM.options(undefer("*"))
_counted_by = attrgetter("served", "revision", "model", "reason", "predicted", "group", "sent.acted")


class Lost(NamedTuple):
    """Decisions that were made and never arrived. They have no `cause` where a client reports them."""

    at: datetime
    channel: str
    decisions: int
    cause: SpanLoss | None = None


def take_sent(
    session: Session,
    project: Project,
    sent: Sequence[Any],
    dropped: int = 0,
    sender: Actor | None = None,
    channel: str | None = None,
) -> Taken:
    """Store decisions that are in the API's shape. Any of them may be unsound. `channel` has lost the `dropped`."""
    arrived = now()
    decisions = [logged(each, arrived) for each in sent]
    channel = channel or next((each.channel for each in decisions if isinstance(each, Logged)), PRODUCTION)
    return take(session, project, decisions, [Lost(arrived, channel, dropped)] if dropped else [], sender)


def take(
    session: Session,
    project: Project,
    decisions: Sequence[Logged | str],
    losses: Sequence[Lost] = (),
    sender: Actor | None = None,
) -> Taken:
    """Store the new ones of a batch of decisions. In place of an unsound one, the batch has the reason."""
    disk.require_room()
    served, known = Served(session, project), KnownAnswers()
    judged, problems = dict[int, Judged](), dict[int, str]()
    for index, each in enumerate(decisions):
        if isinstance(each, str):
            problems[index] = each
            continue
        try:
            judged[index] = judge(served, each, known)
        except Unsound as why:
            problems[index] = str(why)

    lock(session, project)
    if pruned_to := project.pruned_to:
        problems |= {index: _PRUNED for index, one in judged.items() if one.sent.at <= pruned_to}
    batch = {index: one.sent for index, one in judged.items() if index not in problems}
    resent, crowded = sift(session, project, batch, lambda index: judged[index].answers_without_text())
    problems |= dict.fromkeys(crowded, CROWDED)
    by_channel: defaultdict[str, dict[int, Judged]] = defaultdict(dict)
    for index, one in judged.items():
        if index not in resent and index not in problems:
            by_channel[one.sent.channel][index] = one
    if resent and not by_channel:
        losses = ()  # The whole batch is a retry, so its losses have been counted.

    accepted, labeled = 0, dict[int, Logged]()
    for channel in dict.fromkeys([*by_channel, *(loss.channel for loss in losses)]):
        new = by_channel[channel]
        if (stream := _stream(session, project, served, channel, len(new))) is None:
            problems |= dict.fromkeys(new, _TOO_MANY_CHANNELS)
            continue
        own, lost = list(new.values()), [loss for loss in losses if loss.channel == channel]
        _store(session, project, stream, own)
        add_to_days(session, project.id, _tallies(channel, own, lost))
        _follow(session, project, served, stream, own, lost, sender)
        accepted += len(own)
        labeled |= {index: one.sent for index, one in new.items() if one.sent.labels}
    if labeled:
        problems |= _take_labels(session, project, labeled)
    refused = [Refused(index=index, message=message) for index, message in sorted(problems.items())]
    return Taken(accepted=accepted, duplicates=len(resent), problems=refused)


def _stream(session: Session, project: Project, served: Served, channel: str, arriving: int) -> Stream | None:
    """Read or start a channel's stream, or give None if the project has no room for another."""
    # Its windows come with it if enough decisions are arriving to fill one.
    query = _STREAM_WITH_WINDOWS if arriving >= WINDOW else _STREAM
    if stream := session.scalar(query, {"project_id": project.id, "channel": channel}):
        return stream
    if served.live(channel) is None and channel != PRODUCTION:
        published = select(Channel.name).filter_by(project_id=project.id)
        others = select(func.count()).where(Stream.project_id == project.id, Stream.channel.not_in(published))
        if (session.scalar(others) or 0) >= MOST_UNPUBLISHED_CHANNELS:
            return None
    session.add(stream := Stream(project_id=project.id, channel=channel))
    session.flush()
    return stream


def _store(session: Session, project: Project, stream: Stream, new: list[Judged]) -> None:
    """Number new decisions, drop the text that the project does not keep, and insert them."""
    _limit_models(session, stream, new)
    ordinal, kept_from = stream.ordinal, project.text_kept_from
    for each in new:
        if each.revision:
            each.ordinal = ordinal = ordinal + 1
        elif each.sent.asked is not None:
            each.wording = digest_of(each.sent.asked)
        if kept_from and each.sent.at < kept_from:
            meta, answers = each.sent.meta if project.keep_meta else None, to_json(each.answers_without_text())
            each.sent = structs.replace(each.sent, state=None, meta=meta, answers_json=answers)
    stream.ordinal = ordinal
    fields = {name: list(map(attrgetter(field), new)) for name, field in _FIELDS.items()}
    # SQLite's driver is slow to bind None and booleans, so empty columns are left out and `reworded` is a number.
    columns = {name: values for name, values in fields.items() if any(values) or set(values) != {None}} | {
        "project_id": [project.id] * len(new),
        "channel": [stream.channel] * len(new),
        "at": moments_as_stored([each.sent.at for each in new]),
        "reason": [str(each.reason) for each in new],
        "reworded": [int(each.revision != each.served) for each in new],
        "predicted": [_as_json(each.predicted) for each in new],
    }
    insert_tuples(session, Decision, list(columns), list(zip(*columns.values(), strict=True)), scattered=True)
    note_wordings(session, project, stream.channel, [(each.wording, each.sent) for each in new if each.wording])


def _limit_models(session: Session, stream: Stream, new: list[Judged]) -> None:
    """Give one name to the models past a day's limit, since each name has daily figures that are kept for good."""
    if {each.model for each in new} <= {None, stream.model}:
        return
    days = select(DailyTraffic.day, DailyTraffic.model).filter_by(project_id=stream.project_id, channel=stream.channel)
    named: defaultdict[date, set[str]] = defaultdict(set)
    for day, model in session.execute(
        days.where(DailyTraffic.day.in_({each.sent.at.date() for each in new}), DailyTraffic.model != "")
    ):
        named[day].add(model)
    for each in new:
        names = named[each.sent.at.date()]
        if each.model and len(names) < MOST_MODELS_A_DAY:
            names.add(each.model)
        elif each.model and each.model not in names:
            each.model = OTHER_MODELS


def _tallies(channel: str, new: list[Judged], losses: list[Lost]) -> dict[DayKey, Tally]:
    """Count decisions and losses by day. Decisions that differ only in confidence are counted at once."""
    tallies: defaultdict[DayKey, Tally] = defaultdict(Tally)
    alike: defaultdict[tuple[Any, ...], list[float | None]] = defaultdict(list)
    for each in new:
        alike[each.sent.at.date(), _counted_by(each)].append(each.confidence)
    for (day, (served, revision, model, reason, predicted, group, acted)), confidences in alike.items():
        tally, count = tallies[day, channel, revision or 0, model or ""], len(confidences)
        tally.reasons[reason] += count
        tally.reworded += count * (revision != served)
        for confidence in confidences:
            if confidence is not None:
                tally.confidences[bin_of(confidence)] += 1
        for qid, name in predicted:
            tally.options[qid][name] += count
        if acted is (reason is not Reason.CONFIDENT):
            tally.disagreed += count
            tally.disagreements[reason] += count
        if group is not None and (reason is Reason.CONFIDENT if acted is None else acted):
            tally.acted_in[str(group)] += count
    for loss in losses:
        tally = tallies[loss.at.date(), channel, 0, ""]
        tally.dropped += loss.decisions
        if loss.cause:
            tally.lost_spans[loss.cause] += loss.decisions
    return tallies


def _follow(
    session: Session,
    project: Project,
    served: Served,
    stream: Stream,
    new: list[Judged],
    losses: list[Lost],
    sender: Actor | None,
) -> None:
    """Hand the new traffic to the alerts. A time from a clock that runs ahead counts as the present."""
    present, live = now(), served.live(stream.channel)
    made = [(each.sent.at if each.sent.at < present else present, each) for each in new]
    made.sort(key=itemgetter(0))
    if made:
        streams.note_decisions(session, project, stream, [(at, each.model) for at, each in made])
    if live is None:
        return
    if sender and (last := {each.revision: at for at, each in made if each.revision}):
        streams.note_sender(stream, sender, last)
    seen = []
    for at, each in made:
        if each.revision == live:
            in_flight = each.reason is not each.gate_reason and served.was_in_flight(each.sent)
            seen.append(Seen(at, each.gate_reason, each.predicted, None if in_flight else each.model))
        elif each.served and served.asks_a_stale_wording(each.sent, each.revision):
            seen.append(Seen(at))
    if losses:
        seen += [Seen(min(loss.at, present), lost=loss.decisions) for loss in losses]
        seen.sort(key=attrgetter("at"))
    streams.look_for_shifts(session, project, stream, live, served.rules(live), seen)


def _take_labels(session: Session, project: Project, labeled: dict[int, Logged]) -> dict[int, str]:
    """Report the labels that came with decisions as their outcomes, which go to the newest decision of each id."""
    own = under_keys(project, {each.key for each in labeled.values()})
    stored = select(Decision.key, Decision.at, Decision.state).where(own).order_by(Decision.at, Decision.id)
    newest = {key: (at, hash(state)) for key, at, state in session.execute(stored.execution_options(yield_per=100))}
    indexes = [index for index, each in labeled.items() if newest[each.key] == (each.at, hash(each.state))]
    outcomes = [{"id": labeled[index].key, "labels": labeled[index].labels} for index in indexes]
    unfit = [indexes[each.index] for each in take_outcomes(session, project, outcomes).problems]
    reasons = dict.fromkeys(labeled.keys() - indexes, "a newer decision has its id")
    reasons |= dict.fromkeys(unfit, "they do not fit its revision's questions")
    return {index: f"It was stored without its labels, since {why}." for index, why in reasons.items()}


@lru_cache(maxsize=4096)
def _as_json(predicted: tuple[tuple[str, str], ...]) -> str:
    return to_json(dict(predicted))
