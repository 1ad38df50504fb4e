"""Add the tables of the decisions' text index. They start empty, and the worker fills them."""

import sqlalchemy as sa
from alembic import op

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    op.create_table(
        "decision_segments",
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("changes", sa.Integer(), nullable=False),
        sa.Column("indexed", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "decision_shards",
        sa.Column("segment", sa.Integer(), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("masks", sa.LargeBinary(), nullable=False),
    )
