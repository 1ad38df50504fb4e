"""A month of production, for people who do not use Jevboard."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.base import now
from app.core.db.tables.monitors import UNRESOLVED, Alert, Check
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import ChannelMove, MoveKind, Pause
from app.core.kit.wording import count, dollars, percent
from app.monitoring.alerts.health import health_of_period
from app.monitoring.alerts.service import alerts_of
from app.monitoring.production.schemas import Happening, Period, ReportOut
from app.monitoring.production.service import figures_of
from app.monitoring.results.exports import plain
from app.publishing.revisions.moves import DONE
from app.publishing.revisions.pauses import listed_pauses
from jevboard.evals.drift import CheckStatus

_NO_COSTS = "Not known: the project's costs are not set"


def report_of(session: Session, project: Project, month: str | None, channel: str) -> ReportOut:
    """Report on a UTC month, by default this one."""
    start = datetime.strptime(month or f"{now():%Y-%m}", "%Y-%m").replace(tzinfo=UTC)
    end = (start + timedelta(days=32)).replace(day=1)
    figures = figures_of(
        session, project, Period(start=start.date(), to=end.date() - timedelta(days=1), channel=channel)
    )
    own = {"project_id": project.id, "channel": channel}
    moves = select(ChannelMove).filter_by(**own).where(ChannelMove.created_at >= start, ChannelMove.created_at < end)
    pauses = listed_pauses(project.id, channel).where(
        Pause.created_at < end, Pause.resumed_at.is_(None) | (Pause.resumed_at >= start)
    )
    changes = [*map(_moved, session.scalars(moves.order_by(ChannelMove.id))), *map(_paused, session.scalars(pauses))]
    alerts = select(Alert).filter_by(**own).where(Alert.created_at < end, UNRESOLVED | (Alert.resolved_at >= start))
    # The month's last decisions may be audited after it has ended. An audit that reaches into the next is not quoted.
    found_later = (
        select(Check)
        .join(Audit, Audit.check_id == Check.id)
        .where(Audit.project_id == project.id, Audit.channel == channel, Audit.last_at >= start, Audit.last_at < end)
        .where(Check.created_at >= end, Check.status == CheckStatus.FAILED)
    )

    def times(each: float | None, share: float | None = 1.0) -> float | None:
        return None if each is None or share is None else figures.acted * share * each

    health, saved = health_of_period(session, project, channel, start, end), times(project.escalation_cost)
    promises = health.promises if health else []
    errors, most, least = (
        times(project.wrong_cost, None if accuracy is None else 1 - accuracy)
        for accuracy in (figures.accuracy, *(figures.accuracy_range or (None, None)))
    )
    return ReportOut(
        month=f"{start:%Y-%m}",
        complete=end <= now(),
        health=health.summary if health else None,
        promises=[f"{each.promised}: {each.status}. {each.shown}." for each in promises if len(promises) > 1],
        figures=figures,
        hours_saved=times(project.escalation_minutes, 1 / 60),
        escalations_saved=saved,
        errors_cost=errors,
        money_saved=None if saved is None or errors is None else saved - errors,
        money_saved_range=None if saved is None or most is None or least is None else (saved - most, saved - least),
        revisions=sorted(changes, key=attrgetter("at")),
        alerts=[_alerted(session, alert, end) for alert in session.scalars(alerts.order_by(Alert.id))]
        + [_failed_later(check) for check in session.scalars(found_later.order_by(Check.id))],
    )


def title_of(project: Project, report: ReportOut) -> str:
    month = datetime.strptime(report.month, "%Y-%m").replace(tzinfo=UTC)
    return f"{project.name}: {report.figures.channel} in {month:%B %Y}{'' if report.complete else ', so far'}"


def lines_of(report: ReportOut) -> dict[str, str]:
    """Put the figures in words, under their headings."""
    figures = report.figures
    published = f"; {percent(figures.published_coverage)} when published" * (figures.published_coverage is not None)
    time, money = _NO_COSTS, _NO_COSTS
    if report.hours_saved is not None:
        time = f"{report.hours_saved:,.{0 if report.hours_saved >= 10 else 1}f} hours, against escalating every row"
    if report.money_saved is not None and report.money_saved_range:
        low, high = map(_money, report.money_saved_range)
        money = (
            f"{_money(report.money_saved)} ({low} to {high}): {dollars(report.escalations_saved)} of escalations, "
            f"less about {dollars(report.errors_cost)} for wrong answers, going by "
            f"{count(figures.audited_acted, 'audited decision')} of this month"
        )
    elif report.escalations_saved is not None:
        money = (
            f"{dollars(report.escalations_saved)} of escalations, before the cost of wrong answers. "
            "To count that takes an audit of this month and a price for a wrong answer"
        )
    return {
        "The promise": report.health or "No gates were live",
        "Decisions": f"{figures.decisions:,}"
        + f"; {figures.dropped:,} more were lost on the way" * bool(figures.dropped),
        "Handled without a person": f"{figures.acted:,}"
        + f" ({percent(figures.coverage)}{published})" * bool(figures.decisions),
        "Time saved": time,
        "Money saved": money,
    }


def as_markdown(project: Project, report: ReportOut) -> Iterator[str]:
    yield f"# {plain(title_of(project, report))}\n\n"
    if project.demo_version:
        yield "This is synthetic data, answered by the demo model.\n\n"
    yield "| Figure | This month |\n|---|---|\n"
    yield from (f"| {heading} | {plain(line)} |\n" for heading, line in lines_of(report).items())
    if report.promises:
        yield "\n## Each promise\n\n"
        yield from (f"- {plain(line)}\n" for line in report.promises)
    yield "\n## Revisions\n\n"
    for each in report.figures.revisions:
        name = f"Revision {each.name}" if each.name else "No revision"
        yield f"- {name}: {count(each.decisions, 'decision')}, from {each.first_day} to {each.last_day}.\n"
    yield from _listed(report.revisions, "The channel was not moved.")
    yield "\n## Alerts\n\n"
    yield from _listed(report.alerts, "None.")


def _listed(happenings: list[Happening], nothing: str) -> list[str]:
    return [f"- {each.at:%Y-%m-%d}: {plain(each.what)}\n" for each in happenings] or [f"- {nothing}\n"]


def _money(amount: float) -> str:
    return f"−{dollars(-amount)}" if amount < 0 else dollars(amount)


def _moved(move: ChannelMove) -> Happening:
    what = "The channel" if move.action is MoveKind.REMOVE else f"Revision {move.revision}"
    done = "rolled back to" if move.action is MoveKind.ROLLBACK else DONE[move.action]
    return Happening(at=move.created_at, what=f"{what} was {done} by {move.author}.")


def _paused(pause: Pause) -> Happening:
    ended = f"{pause.resumed_by} ended that on {pause.resumed_at:%Y-%m-%d}" if pause.resumed_at else "It still is"
    return Happening(at=pause.created_at, what=f"The channel was paused by {pause.author}. {ended}.")


def _alerted(session: Session, alert: Alert, end: datetime) -> Happening:
    """Say why an alert opened, and how it stood at the month's `end`. Its own reasons are its latest failure's."""
    reasons = alert.reasons
    if alert.check and alert.failures > 1:
        failed = select(Check).filter_by(project_id=alert.project_id, status=CheckStatus.FAILED).order_by(Check.id)
        from_then = session.scalars(failed.where(Check.created_at > alert.created_at - timedelta(days=1)))
        reasons = next((check.reasons for check in from_then if alert in alerts_of(session, check)), [])
    if alert.resolved_at and alert.resolved_at < end:
        ended = f"Resolved on {alert.resolved_at:%Y-%m-%d}."
    else:
        ended = "It was open at the month's end." if end <= now() else "It is not resolved."
    return Happening(at=alert.created_at, what=" ".join([*reasons[:1], ended]))


def _failed_later(check: Check) -> Happening:
    said = "A later audit of this month's decisions failed."
    return Happening(at=check.created_at, what=" ".join([said, *check.reasons[:1]]))
