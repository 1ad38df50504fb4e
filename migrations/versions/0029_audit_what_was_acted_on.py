"""Give each channel its own audit plan, and each audit a date when it is due."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from alembic import op
from croniter import croniter

revision = "0029"
down_revision = "0028"

_audits = sa.table(
    "audits",
    *map(sa.column, ("id", "project_id", "channel")),
    sa.column("created_at", sa.DateTime()),
    sa.column("due_at", sa.DateTime()),
)
_plans = sa.table("audit_plans", *map(sa.column, ("project_id", "channel", "cron", "timezone")))


def upgrade() -> None:
    with op.batch_alter_table("audit_plans", table_kwargs={"sqlite_autoincrement": True}) as batch:
        batch.drop_constraint("uq_audit_plans_project_id", type_="unique")
        batch.create_unique_constraint("uq_audit_plans_project_id_channel", ["project_id", "channel"])
        batch.add_column(sa.Column("problem", sa.Text()))
    # SQLite adds a required column only with a default. Every row gets its own date below.
    op.add_column("audits", sa.Column("due_at", sa.DateTime(), nullable=False, server_default="1970-01-01 00:00:00"))
    _set_due_dates()
    op.add_column("decisions", sa.Column("contradicted", sa.Boolean()))


def _set_due_dates() -> None:
    connection = op.get_bind()
    plans = {(plan.project_id, plan.channel): plan for plan in connection.execute(sa.select(_plans))}
    audits = sa.select(_audits.c.id, _audits.c.project_id, _audits.c.channel, _audits.c.created_at)
    for id_, project_id, channel, drawn_at in connection.execute(audits).all():
        plan = plans.get((project_id, channel))
        due_at = _next_date(plan.cron, plan.timezone, drawn_at) if plan else drawn_at + timedelta(days=14)
        connection.execute(_audits.update().where(_audits.c.id == id_).values(due_at=due_at))


def _next_date(cron: str, timezone: str, drawn_at: datetime) -> datetime:
    """Find the plan's first date that leaves at least half of a period for labeling."""
    ticks = croniter(cron, drawn_at.replace(tzinfo=UTC).astimezone(ZoneInfo(timezone)), second_at_beginning=True)
    dates: list[datetime] = [ticks.get_next(datetime).astimezone(UTC).replace(tzinfo=None) for _ in range(8)]
    period = min(later - earlier for earlier, later in pairwise(dates))
    return dates[0] if dates[0] - drawn_at >= period / 2 else dates[1]
