"""Keep a record of each erasure, and let a project keep the text of decisions for less long."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.add_column("projects", sa.Column("text_days", sa.Integer()))
    op.add_column("projects", sa.Column("keep_meta", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("projects", sa.Column("text_pruned_at", sa.DateTime()))
    op.create_table(
        "erasures",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column(
            "project_id", sa.Integer(), sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("wanted", sa.Text()),
        sa.Column("dataset_id", sa.Integer()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Integer()),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("decisions", sa.Integer(), nullable=False),
        sa.Column("warnings", sa.Text(), nullable=False),
        sa.Column("finished_at", sa.DateTime()),
        sqlite_autoincrement=True,
    )
