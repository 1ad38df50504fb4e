"""Alerts that need no labels, raised as the decisions come in. Callers hold the project's lock."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from sqlalchemy.orm import Session

from app.alerts import model_changes
from app.alerts import traffic as alerts
from app.db.tables.decisions import Stream
from app.db.tables.projects import Project
from jevboard.evals import silence, traffic
from jevboard.evals.applying import Reason, Rules, leading_gates
from jevboard.evals.traffic import Expected, Window
from jevboard.evals.versions import version_number


def note_times(stream: Stream, made: Sequence[tuple[datetime, str]]) -> None:
    """Note when some new decisions were made, oldest first, and which model answered each."""
    stream.last_at = max(stream.last_at or made[-1][0], made[-1][0])
    stream.spells = silence.spells_with(stream.spells, [at.timestamp() for at, _ in made])
    stream.silent_after = datetime.fromtimestamp(silence.silent_after(stream.spells), UTC)
    newest = next((each for each in reversed(made) if version_number(each[1])), None)
    if newest and newest[0] >= (stream.model_at or newest[0]):
        stream.model_at, stream.model = newest


def watch(
    session: Session,
    project: Project,
    stream: Stream,
    revision: int,
    rules: Rules,
    seen: Sequence[tuple[Reason, bool]],
    models: Collection[str | None],
) -> None:
    """`seen` has the reason of each new decision under the live `revision`, and whether it was reworded."""
    if stream.revision != revision:
        stream.revision, stream.filling, stream.windows, stream.looks, stream.other_model = revision, [], [], 0, None
    if other := max(filter(rules.is_another_model, models), default=None, key=str):
        news, stream.other_model, stream.measured_since = other != stream.other_model, other, stream.looks
        if news:
            model_changes.announce(session, project)
    reasons = [reason for reason, _ in seen]
    counts = len(seen), reasons.count(Reason.CONFIDENT), reasons.count(Reason.UNANSWERED), sum(was for _, was in seen)
    window = Window.total([Window(*stream.filling), counts])
    stream.filling = list(window) if window.decisions < traffic.WINDOW else []
    if not stream.filling:
        _look(session, project, stream, revision, window, Expected.of(leading_gates(rules.document)))


def _look(
    session: Session, project: Project, stream: Stream, revision: int, window: Window, expected: Expected | None
) -> None:
    if stream.looks > stream.measured_since:
        stream.other_model = None
    stream.looks += 1
    windows = [*(Window(*each) for each in stream.windows), window][-traffic.KEPT_WINDOWS :]
    if traffic.is_usual(window, expected):
        if alerts.recovered(session, project, stream.channel, revision, window.decisions):
            windows = [window]  # or those of the shift would raise it again
    elif reasons := traffic.shifts(windows, stream.looks, expected):
        alerts.shifted(session, project, stream.channel, revision, reasons)
    stream.windows = [list(each) for each in windows]
