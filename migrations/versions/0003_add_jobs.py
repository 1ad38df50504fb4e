"""Keep a record of each piece of long work."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("project_id", sa.Integer(), sa.ForeignKey("projects.id", ondelete="CASCADE"), index=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("subject_id", sa.Integer()),
        sa.Column("params", sa.Text(), nullable=False),
        sa.Column("file", sa.Text()),
        sa.Column("cursor", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text()),
        sa.Column("stage_at", sa.DateTime(), nullable=False),
        sa.Column("done", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.BigInteger()),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("finished_at", sa.DateTime()),
        sa.Column("holder", sa.Text()),
        sa.Column("free_at", sa.DateTime(), nullable=False),
        sa.Column("lost_turns", sa.Integer(), nullable=False),
        sqlite_autoincrement=True,
    )
