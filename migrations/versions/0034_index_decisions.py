"""Add the tables of the decisions' text index. They start empty, and the worker fills them.

Have text retention read old decisions once more, since it now takes more out of their answers.
"""

import sqlalchemy as sa
from alembic import op

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    op.execute("UPDATE projects SET text_pruned_at = NULL")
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
