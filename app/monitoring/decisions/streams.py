"""Following a channel's traffic as it comes in, and raising the alerts that need no labels.

Everything goes by when decisions were made, since they arrive late, out of order and in logs of long ago.
Callers hold the project's lock.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from msgspec import Struct
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.decisions import Stream
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor
from app.monitoring.alerts import model_changes
from app.monitoring.alerts import traffic as alerts
from app.monitoring.decisions.measured import measured_answers, measured_run
from app.publishing.revisions.channels import find_revision
from jevboard.evals import silence, traffic
from jevboard.evals.applying import Reason, Rules, overall_gates
from jevboard.evals.traffic import WINDOW, Window
from jevboard.evals.versions import same_version, version_number

_RECENT = timedelta(days=7)  # an older log says nothing of how the traffic is now
_SUPERSEDED = timedelta(days=1)  # nor does a decision this much older than one that is here already
_SIMULTANEOUS = timedelta(minutes=5)  # workers send what they decided at one moment up to this far apart
_MOST_SENDERS, _MOST_REVISIONS = 50, 5
_made_at = attrgetter("at")


class Seen(Struct, gc=False):
    """A decision under the live revision, or a number of `lost` ones.

    `reason` is the gate's, whichever version answered and whatever the caller did. It is None for another wording.
    """

    at: datetime
    reason: Reason | None = None
    predicted: tuple[tuple[str, str], ...] = ()
    model: str | None = None
    lost: int = 0


def note_decisions(session: Session, project: Project, stream: Stream, made: list[tuple[datetime, str | None]]) -> None:
    """Note when some new decisions were made, oldest first, and which model answered each."""
    first, last = made[0][0], made[-1][0]
    moments = [first, last] if (last - first).total_seconds() <= silence.SHORT else [at for at, _ in made]
    was_silent = stream.silent_after and stream.silent_after < now()
    if stream.last_at:
        stream.watch_from = max(filter(None, (stream.watch_from, stream.last_at - _SUPERSEDED)))
    stream.last_at = max(stream.last_at or last, last)
    stream.spells = silence.spells_with(stream.spells, [at.timestamp() for at in moments])
    stream.silent_after = datetime.fromtimestamp(silence.silent_after(stream.spells), UTC)
    newest = next(((at, model) for at, model in reversed(made) if model and version_number(model)), None)
    if newest and newest[0] >= (stream.model_at or newest[0]):
        stream.model_at, stream.model = newest
    if was_silent and stream.silent_after > now():
        alerts.resumed(session, project, stream)


def note_sender(stream: Stream, actor: Actor, last: Mapping[int, datetime]) -> None:
    """Note the time of a sender's newest decision under each revision. Long silent senders are forgotten."""
    others = dict(stream.senders)
    _, before = others.pop(actor.key, (None, []))
    known = {number: datetime.fromisoformat(at) for number, at in before}
    known |= {number: max(at, known.get(number, at)) for number, at in last.items()}
    newest = sorted(known.items(), key=lambda pair: pair[1])[-_MOST_REVISIONS:]
    own = [actor.name, [[number, at.isoformat()] for number, at in newest]]
    stream.senders = dict([*others.items(), (actor.key, own)][-_MOST_SENDERS:])


def look_for_shifts(
    session: Session, project: Project, stream: Stream, revision: int, rules: Rules, seen: list[Seen]
) -> None:
    """Count new traffic of the live `revision`, oldest first, and test it once a window is full."""
    if stream.revision != revision:
        _start_revision(stream, revision)
    since = max(filter(None, (now() - _RECENT, stream.watch_from)))
    if not (seen := seen[bisect_left(seen, since, key=_made_at) :]):
        return
    _note_other_model(session, project, stream, rules, seen)
    filling = Window(*stream.filling)
    if stream.filling_to:
        # Decisions that are older than those at hand count only as far as they are among the last 500.
        late = bisect_left(seen, stream.filling_to - _SIMULTANEOUS, key=_made_at)
        seen = seen[min(late, max(0, len(seen) + filling.size - WINDOW)) :]
    newest_at = max(stream.filling_to or seen[-1].at, seen[-1].at)
    if len(seen) >= WINDOW:
        # The newest window has no more of the past than it needs, so that it shows the traffic as it is now.
        cut = bisect_left(seen, seen[-WINDOW].at - _SIMULTANEOUS, key=_made_at)
        older, newest = Window.total([filling, _counted(seen[:cut])]), _counted(seen[cut:])
    else:
        older, newest = Window(), Window.total([filling, _counted(seen)])
    if newest.size < WINDOW:
        stream.filling, stream.filling_to = list(newest), newest_at
    else:
        stream.filling, stream.filling_to = [], None
        _look(session, project, stream, rules, [older, newest] if older.size else [newest], newest_at)


def _start_revision(stream: Stream, revision: int) -> None:
    """Count afresh. An alert that stands is ended by the first window of the new revision that is as usual."""
    stream.revision, stream.looks, stream.windows, stream.usual_mix = revision, 0, [], None
    stream.filling, stream.filling_to, stream.other_model, stream.other_model_at = [], None, None, None
    if stream.shifted:
        stream.shifted = dict.fromkeys([*stream.shifted, traffic.COVERAGE, traffic.MISSING, traffic.WORDING], 1)


def _note_other_model(session: Session, project: Project, stream: Stream, rules: Rules, seen: list[Seen]) -> None:
    """Keep a version that was not measured in view until over 500 decisions have been made after its last."""
    others, before = set(filter(rules.is_another_model, {each.model for each in seen})), stream.other_model
    last = next(each for each in reversed(seen) if each.model in others) if others else None
    if last and last.at >= (stream.other_model_at or last.at):
        stream.other_model, stream.other_model_at, stream.measured_since = last.model, last.at, 0
        seen = seen[len(seen) - seen[::-1].index(last) :]
    if not stream.other_model or not stream.other_model_at:
        return
    stream.measured_since += sum(not each.lost and each.at >= stream.other_model_at for each in seen)
    if stream.measured_since > WINDOW:
        stream.other_model = None
    elif not (before and same_version(before, stream.other_model)):
        model_changes.announce(session, project)


def _counted(seen: Sequence[Seen]) -> Window:
    reasons: Counter[Reason | None] = Counter()
    answers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    alike = Counter([(each.reason, each.predicted) for each in seen if not each.lost])
    for (reason, predicted), count in alike.items():
        reasons[reason] += count
        for qid, name in predicted:
            answers[qid][name] += count
    counts = reasons.total(), reasons[Reason.CONFIDENT], reasons[Reason.UNANSWERED], reasons[None]
    return Window(*counts, sum([each.lost for each in seen]), answers)


def _look(session: Session, project: Project, stream: Stream, rules: Rules, new: list[Window], until: datetime) -> None:
    """Test the traffic now that these windows are full, and raise or end its alert."""
    assert stream.revision
    stream.looks += 1
    windows, before = [*(Window(*each) for each in stream.windows), *new][-traffic.KEPT_WINDOWS :], stream.shifted
    if stream.usual_mix is None:
        stream.usual_mix = _usual_mix(session, project, stream.revision, new[-1])
    shares = traffic.tracked_shares(overall_gates(rules.document), stream.usual_mix or {})
    reasons, stream.shifted = traffic.look_at(windows, stream.looks, shares, before)
    if before.keys() - stream.shifted.keys():
        windows = windows[-1:]  # or those of the shift would raise it again
    stream.windows = [list(each) for each in windows]
    # Around an alert no late decision is let in, so that only newer traffic ends it or raises it again.
    watch_from = until if before or stream.shifted else until - _SIMULTANEOUS
    stream.watch_from = max(stream.watch_from or watch_from, watch_from)
    if reasons:
        alerts.shifted(session, project, stream.channel, stream.revision, reasons)
    elif before and not stream.shifted:
        alerts.recovered(session, project, stream.channel, stream.revision, new[-1].decisions)


def _usual_mix(session: Session, project: Project, number: int, first: Window) -> dict[str, dict[str, int]] | None:
    """Count the answers of the rows that a revision was measured on. Without those rows, its first window stands in."""
    revision = find_revision(session, project, number)
    if measured_run(session, revision) is None and first.judged - first.unanswered < WINDOW / 2:
        return None
    return measured_answers(session, revision, otherwise=first.answers)
