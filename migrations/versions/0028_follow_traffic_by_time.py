"""Follow a channel's traffic by when its decisions were made, count what callers did, and let an id repeat."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"

_SHORT_SILENCE = 8 * 3600
_decisions = sa.table(
    "decisions",
    *map(sa.column, ("id", "project_id", "channel", "revision", "model", "reason")),
    sa.column("at", sa.DateTime()),
    sa.column("acted", sa.Boolean()),
)
_days = sa.table(
    "decision_days",
    *map(sa.column, ("project_id", "channel", "revision", "model", "acted", "counts")),
    sa.column("day", sa.Date()),
)
_MOMENTS = "silent_after", "model_at", "other_model_at", "watch_from", "filling_to"
_streams = sa.table(
    "decision_streams",
    *map(sa.column, ("id", "project_id", "channel", "model", "other_model", "spells", "filling", "windows")),
    *(sa.column(name, sa.DateTime()) for name in ("last_at", *_MOMENTS)),
)


def upgrade() -> None:
    _let_ids_repeat()
    op.alter_column("decision_streams", "other_model_look", new_column_name="measured_since")
    op.execute("UPDATE decision_streams SET measured_since = 0")
    for name in _MOMENTS:
        op.add_column("decision_streams", sa.Column(name, sa.DateTime()))
    for name in ("model", "usual_mix"):
        op.add_column("decision_streams", sa.Column(name, sa.Text()))
    for name, empty in (("spells", "[]"), ("shifted", "{}")):
        op.add_column("decision_streams", sa.Column(name, sa.Text(), nullable=False, server_default=empty))
    bind = op.get_bind()
    for stream in bind.execute(sa.select(_streams).where(_streams.c.last_at.is_not(None))).all():
        bind.execute(sa.update(_streams).where(_streams.c.id == stream.id).values(_followed(stream)))
    of_stream = "a.project_id = decision_streams.project_id AND a.channel = decision_streams.channel"
    alerted = f"SELECT 1 FROM alerts a WHERE {of_stream} AND a.kind = 'traffic' AND a.resolved_at IS NULL"
    shifted = json.dumps({"coverage": 1, "missing": 1, "wording": 1})
    bind.execute(
        sa.text(f"UPDATE decision_streams SET shifted = :shifted WHERE EXISTS ({alerted})"), {"shifted": shifted}
    )
    _count_what_callers_did()


def _let_ids_repeat() -> None:
    # SQLite copies the table, and would forget which ids its deleted records have used up.
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    used = on_sqlite and op.get_bind().scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'decisions'"))
    with op.batch_alter_table("decisions", table_kwargs={"sqlite_autoincrement": True}) as batch:
        batch.drop_constraint("uq_decisions_project_id_key", type_="unique")
    op.create_index("ix_decisions_project_id_key", "decisions", ["project_id", "key"])
    if used:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'decisions'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('decisions', {used})")


def _followed(stream: Any) -> dict[str, Any]:
    """Work out a stream's new columns from the decisions that are still kept."""
    bind, at = op.get_bind(), _decisions.c.at
    now = datetime.now(UTC).replace(tzinfo=None)
    last = min(stream.last_at, now)
    own = _decisions.c.project_id == stream.project_id, _decisions.c.channel == stream.channel
    # No silence that matters fits within an hour, so each hour's first and last decisions stand for the rest.
    hours = sa.select(sa.func.min(at), sa.func.max(at)).where(*own, at >= last - timedelta(days=28))
    edges = bind.execute(hours.group_by(sa.func.substr(sa.cast(at, sa.Text()), 1, 13)))
    spells: list[list[float]] = []
    for moment in sorted({last, *(min(edge, last) for hour in edges for edge in hour)}):
        seconds = moment.replace(tzinfo=UTC).timestamp()
        if spells and seconds - spells[-1][1] <= _SHORT_SILENCE:
            spells[-1][1] = seconds
        else:
            spells.append([seconds, seconds])
    longest = max((after[0] - before[1] for before, after in pairwise(spells)), default=_SHORT_SILENCE)
    versions = sa.select(_decisions.c.model).where(*own, _decisions.c.model.is_not(None)).distinct()
    numbered = [name for name in bind.scalars(versions) if any(map(str.isdigit, name))]
    newest = sa.select(_decisions.c.model, at).where(*own, _decisions.c.model.in_(numbered))
    model = bind.execute(newest.order_by(at.desc(), _decisions.c.id.desc()).limit(1)).first()
    return {
        "last_at": last,
        "spells": json.dumps(spells),
        "silent_after": last + timedelta(seconds=3 * longest),
        "model": model and model.model,
        "model_at": model and min(model.at, last),
        "other_model_at": last if stream.other_model else None,
        "watch_from": last,
        "filling": "[]",
        "windows": "[]",
    }


def _count_what_callers_did() -> None:
    bind, of = op.get_bind(), _decisions.c
    key = of.project_id, sa.func.date(of.at), of.channel, of.revision, of.model, of.reason
    differing = sa.select(*key, sa.func.count()).where(of.acted != (of.reason == "confident")).group_by(*key)
    by_day: defaultdict[tuple[Any, ...], dict[str, int]] = defaultdict(dict)
    for project_id, day, channel, number, model, reason, decisions in bind.execute(differing):
        by_day[project_id, str(day), channel, number or 0, model or ""][reason] = decisions
    names = "project_id", "day", "channel", "revision", "model"
    for row in bind.execute(sa.select(_days)).all():
        found = by_day.get((row.project_id, str(row.day), row.channel, row.revision, row.model), {})
        acted = row.acted + sum(-count if reason == "confident" else count for reason, count in found.items())
        counts = json.dumps(json.loads(row.counts) | {"disagreements": found, "lost_spans": {}})
        same = (_days.c[name] == getattr(row, name) for name in names)
        bind.execute(sa.update(_days).where(*same).values(acted=acted, counts=counts))
