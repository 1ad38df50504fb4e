"""Alerts that need no labels, raised as the decisions come in. Callers hold the project's lock."""

from collections.abc import Collection, Sequence

from sqlalchemy.orm import Session

from app.alerts import model_changes
from app.alerts import traffic as alerts
from app.db.tables.decisions import Stream
from app.db.tables.projects import Project
from jevboard.evals import traffic
from jevboard.evals.applying import Reason, Rules, leading_gates
from jevboard.evals.traffic import Expected, Window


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
        news, stream.other_model, stream.other_model_look = other != stream.other_model, other, stream.looks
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
    if stream.looks > stream.other_model_look:
        stream.other_model = None
    stream.looks += 1
    windows = [*(Window(*each) for each in stream.windows), window][-traffic.KEPT_WINDOWS :]
    if traffic.is_usual(window, expected):
        if alerts.recovered(session, project, stream.channel, revision, window.decisions):
            windows = [window]  # or those of the shift would raise it again
    elif reasons := traffic.shifts(windows, stream.looks, expected):
        alerts.shifted(session, project, stream.channel, revision, reasons)
    stream.windows = [list(each) for each in windows]
