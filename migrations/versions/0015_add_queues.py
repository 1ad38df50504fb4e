"""Keep labeling queues and their items."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def _owner(name: str, table: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def upgrade() -> None:
    op.create_table(
        "labeling_queues",
        sa.Column("id", sa.Integer(), primary_key=True),
        _owner("project_id", "projects", nullable=False, index=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("questions", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("second_review", sa.Double(), nullable=False),
        _owner("run_id", "runs", index=True),
        sa.Column("sample_run_id", sa.Integer(), sa.ForeignKey("runs.id", ondelete="SET NULL")),
        sa.Column("finished_at", sa.DateTime()),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "queue_items",
        sa.Column("id", sa.Integer(), primary_key=True),
        _owner("project_id", "projects", nullable=False, index=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        _owner("queue_id", "labeling_queues", nullable=False),
        sa.Column("subject", sa.Integer(), nullable=False),
        sa.Column("twice", sa.Boolean(), nullable=False),
        sa.Column("votes", sa.Text(), nullable=False),
        sa.Column("ruling", sa.Text()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("first_by", sa.Text()),
        sa.Column("holder", sa.Text()),
        sa.Column("held_until", sa.DateTime()),
        sa.Index("ix_queue_items_queue_id_status_id", "queue_id", "status", "id"),
        sqlite_autoincrement=True,
    )
