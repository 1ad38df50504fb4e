"""Every project that someone sees, worst first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.decisions import DailyTraffic
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.actors import Actor
from app.core.kit.lookup import visible_projects
from app.core.kit.matching import fold
from app.core.kit.paging import Page, Window
from app.monitoring.alerts.health import ProjectHealth, health_of
from app.monitoring.overview.schemas import Filters, Week
from jevboard.evals.health_facts import HealthStatus
from jevboard.evals.intervals import ratio


@dataclass(frozen=True)
class Listing:
    """`page` has the projects that pass the filters. The counts are of all that the search found."""

    page: Page[ProjectHealth]
    weeks: "Weeks"
    statuses: Counter[HealthStatus]
    needing_attention: int


class Weeks:
    """The traffic of some projects in the last 7 days, read in one query."""

    def __init__(self, session: Session, projects: Sequence[Project]) -> None:
        own = (
            DailyTraffic.project_id.in_([project.id for project in projects]),
            DailyTraffic.day > now().date() - timedelta(days=7),
        )
        sums = select(
            DailyTraffic.project_id,
            DailyTraffic.channel,
            func.sum(DailyTraffic.decisions),
            func.sum(DailyTraffic.acted),
        ).where(*own)
        rows = session.execute(sums.group_by(DailyTraffic.project_id, DailyTraffic.channel))
        self._counts = {(id_, name): (int(decisions), int(acted)) for id_, name, decisions, acted in rows}

    def of(self, health: ProjectHealth, channel: str | None = None) -> Week:
        """Give a channel's week. The default is the channel that speaks for the project."""
        channel = channel or (health.deciding.channel.name if health.deciding else PRODUCTION)
        decisions, acted = self._counts.get((health.project.id, channel), (0, 0))
        return Week(channel=channel, decisions=decisions, coverage=ratio(acted, decisions))


def list_projects(session: Session, actor: Actor, filters: Filters, window: Window) -> Listing:
    """List the projects worst first, and by name where they are as bad. Any number takes the same few queries."""
    words = fold(filters.q).split()
    visible = session.scalars(visible_projects(actor))
    found = [each for each in visible if all(word in fold(f"{each.name} {each.slug}") for word in words)]
    healths = sorted(health_of(session, found), key=lambda each: (each.status.rank, not each.needs_attention))
    passing = [
        each
        for each in healths
        if filters.status in (None, each.status) and filters.needs_attention in (None, each.needs_attention)
    ]
    shown = passing[window.offset : window.offset + window.limit]
    return Listing(
        Page(shown, len(passing)),
        Weeks(session, [each.project for each in shown]),
        Counter(each.status for each in healths),
        sum(each.needs_attention for each in healths),
    )
