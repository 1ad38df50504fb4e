"""Keep decisions, their daily figures, audits and running evidence."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def _refers(name: str, table: str, on_delete: str = "SET NULL", **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), sa.ForeignKey(f"{table}.id", ondelete=on_delete), **options)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _create_record(table: str, *parts: Any) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.Integer(), primary_key=True),
        _refers("project_id", "projects", "CASCADE", nullable=False, index=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        *parts,
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    op.add_column("projects", sa.Column("retention_days", sa.Integer(), nullable=False, server_default="90"))
    op.add_column("projects", sa.Column("pruned_to", sa.DateTime()))
    for name in ("escalation_minutes", "escalation_cost", "wrong_cost"):
        op.add_column("projects", sa.Column(name, sa.Double()))
    for table in ("runs", "checks"):
        op.add_column(table, sa.Column("biased", sa.Boolean(), nullable=False, server_default=sa.false()))
    # SQLite copies the table, and would forget which ids its deleted records have used up.
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    used = on_sqlite and op.get_bind().scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'alerts'"))
    with op.batch_alter_table("alerts", table_kwargs={"sqlite_autoincrement": True}) as batch:
        batch.alter_column("check_id", existing_type=sa.Integer(), nullable=True)
        batch.add_column(sa.Column("said", sa.Text(), nullable=False, server_default="[]"))
    if used:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'alerts'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('alerts', {used})")

    op.create_table(
        "decisions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        _refers("project_id", "projects", "CASCADE", nullable=False),
        *_required(sa.Text(), "key"),
        *_required(sa.DateTime(), "at"),
        *_required(sa.Text(), "channel"),
        sa.Column("ordinal", sa.BigInteger()),
        sa.Column("revision", sa.Integer()),
        sa.Column("model", sa.Text()),
        *_required(sa.Text(), "reason"),
        sa.Column("confidence", sa.Double()),
        sa.Column("acted", sa.Boolean()),
        *_required(sa.Boolean(), "reworded"),
        *_required(sa.Text(), "predicted"),
        sa.Column("outcome", sa.Text()),
        *_required(sa.Text(), "answers"),
        sa.Column("meta", sa.Text()),
        sa.Column("state", sa.Text()),
        sa.UniqueConstraint("project_id", "key"),
        sa.Index("ix_decisions_project_id_at", "project_id", "at"),
        sa.Index("ix_decisions_project_id_channel_ordinal", "project_id", "channel", "ordinal"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "decision_days",
        _refers("project_id", "projects", "CASCADE", primary_key=True),
        sa.Column("day", sa.Date(), primary_key=True),
        sa.Column("channel", sa.Text(), primary_key=True),
        sa.Column("revision", sa.Integer(), primary_key=True),
        sa.Column("model", sa.Text(), primary_key=True),
        *_required(sa.BigInteger(), "decisions", "acted"),
        *_required(sa.Text(), "counts"),
    )
    _create_record(
        "decision_streams",
        *_required(sa.Text(), "channel", "filling", "windows"),
        *_required(sa.BigInteger(), "ordinal"),
        *_required(sa.Integer(), "looks", "other_model_look"),
        sa.Column("last_at", sa.DateTime()),
        sa.Column("revision", sa.Integer()),
        sa.Column("other_model", sa.Text()),
        sa.UniqueConstraint("project_id", "channel"),
    )
    _create_record(
        "audits",
        *_required(sa.Text(), "channel", "author", "drawn", "rows"),
        *_required(sa.Boolean(), "planned"),
        *_required(sa.Integer(), "revision", "version"),
        *_required(sa.BigInteger(), "population", "up_to"),
        *_required(sa.DateTime(), "first_at", "last_at"),
        _refers("queue_id", "labeling_queues", index=True),
        _refers("dataset_id", "datasets"),
        _refers("run_id", "runs"),
        _refers("check_id", "checks"),
        sa.Column("finished_at", sa.DateTime()),
    )
    _create_record(
        "audit_plans",
        *_required(sa.Text(), "channel", "cron", "timezone", "author"),
        *_required(sa.Integer(), "size"),
        *_required(sa.DateTime(), "next_at"),
        sa.UniqueConstraint("project_id"),
    )
    _create_record(
        "counted_rows",
        *_required(sa.Integer(), "revision", "version"),
        _refers("check_id", "checks", "CASCADE", nullable=False, index=True),
        _refers("dataset_id", "datasets"),
        *_required(sa.DateTime(), "first_at"),
        *_required(sa.BigInteger(), "labels_a_year"),
        *_required(sa.Text(), "wrong", "positions"),
        *_required(sa.LargeBinary(), "states"),
        sa.Index("ix_counted_rows_project_id_revision", "project_id", "revision"),
    )
