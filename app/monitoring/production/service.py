"""A channel's figures over some days, from the daily counts and the audits. No decision is read."""

from collections.abc import Callable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.decisions import DailyTraffic, Stream
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import Revision
from app.core.kit.actors import Actor, log_activity
from app.monitoring.alerts.pausing import pause_failing
from app.monitoring.decisions.causes import causes_of
from app.monitoring.decisions.finding import counted_in
from app.monitoring.decisions.outcomes import refill_open_audits
from app.monitoring.decisions.tallies import Tally
from app.monitoring.evidence.audited import figures_of_period
from app.monitoring.production.schemas import DayOut, InUse, Period, ProductionOut, SettingsChanges
from jevboard.evals.applying import overall_gates
from jevboard.evals.intervals import ratio


def figures_of(session: Session, project: Project, period: Period) -> ProductionOut:
    period.require_order()
    own = {"project_id": project.id, "channel": period.channel}
    days = session.scalars(
        select(DailyTraffic).filter_by(**own).where(counted_in(period)).order_by(DailyTraffic.day)
    ).all()
    used = select(Revision).filter_by(project_id=project.id).where(Revision.number.in_({day.revision for day in days}))
    published = {revision.number: share_handled(revision) for revision in session.scalars(used)}
    audited = figures_of_period(session, project.id, period.channel, period.first_at, period.last_at)
    tally, accuracy, rows = Tally.of(days), audited.accuracy, [day for day in days if day.decisions]
    disagreements, losses = causes_of(tally)
    return ProductionOut(
        channel=period.channel,
        decisions=tally.decisions,
        acted=tally.acted,
        coverage=ratio(tally.acted, tally.decisions),
        published_coverage=_expected(rows, published),
        audited=audited.labeled,
        audited_acted=accuracy.n if accuracy else 0,
        accuracy=accuracy.accuracy if accuracy else None,
        accuracy_range=(accuracy.low, accuracy.high) if accuracy else None,
        days=[_day(each, published) for each in _grouped(rows, lambda row: row.day)],
        reasons=dict(tally.reasons.most_common()),
        confidences=tally.confidences,
        options={qid: dict(names.most_common()) for qid, names in tally.options.items()},
        models=[_in_use(each, each[0].model) for each in _grouped(rows, lambda row: row.model)],
        revisions=[_in_use(each, each[0].revision) for each in _grouped(rows, lambda row: row.revision)],
        disagreed=tally.disagreed,
        reworded=tally.reworded,
        outcomes=tally.outcomes,
        agreed=tally.agreed,
        contradicted=tally.contradicted,
        dropped=tally.dropped,
        disagreements=disagreements,
        losses=losses,
        last_at=session.scalar(select(Stream.last_at).filter_by(**own)),
    )


def channels_with_traffic(session: Session, project: Project) -> list[str]:
    return list(session.scalars(select(Stream.channel).filter_by(project_id=project.id).order_by(Stream.channel)))


def change_settings(session: Session, actor: Actor, project: Project, changes: SettingsChanges) -> None:
    lock(session, project)
    given = changes.model_dump(exclude_unset=True)
    if changed := {name: value for name, value in given.items() if getattr(project, name) != value}:
        for name, value in changed.items():
            setattr(project, name, value)
        if "outcomes" in changed:
            refill_open_audits(session, project)
        said = ", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in changed.items())
        log_activity(session, actor, "project.configured", said, project)
        pause_failing(session, project)


def share_handled(revision: Revision) -> float | None:
    """Give the share that a revision promises to handle. A file does not say it for several gates together."""
    leading = overall_gates(revision.document)
    return leading[0].handled if len(leading) == 1 else None


def _expected(rows: Sequence[DailyTraffic], published: dict[int, float | None]) -> float | None:
    known = [(row.decisions, share) for row in rows if (share := published.get(row.revision)) is not None]
    return ratio(sum(decisions * share for decisions, share in known), sum(decisions for decisions, _ in known))


def _grouped(rows: Sequence[DailyTraffic], key: Callable[[DailyTraffic], object]) -> list[list[DailyTraffic]]:
    groups: dict[object, list[DailyTraffic]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())


def _day(rows: list[DailyTraffic], published: dict[int, float | None]) -> DayOut:
    decisions, acted = sum(row.decisions for row in rows), sum(row.acted for row in rows)
    shares = {"coverage": ratio(acted, decisions), "published_coverage": _expected(rows, published)}
    return DayOut(day=rows[0].day, decisions=decisions, acted=acted, **shares)


def _in_use(rows: list[DailyTraffic], name: int | str) -> InUse:
    decisions, acted = sum(row.decisions for row in rows), sum(row.acted for row in rows)
    return InUse(name=name or None, decisions=decisions, acted=acted, first_day=rows[0].day, last_day=rows[-1].day)
