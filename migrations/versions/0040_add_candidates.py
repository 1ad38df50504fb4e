"""Try a candidate on production's rows, and keep its run to the gate that was fixed for it."""

import sqlalchemy as sa
from alembic import op

revision = "0040"
down_revision = "0039"


def upgrade() -> None:
    op.add_column("runs", sa.Column("reach", sa.Text()))
    op.add_column("runs", sa.Column("candidate_number", sa.Integer()))
    runs = ("drawn_run_id", "live_run_id", "asked_run_id", "run_id")
    op.create_table(
        "candidates",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column(
            "project_id", sa.Integer(), sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        *(sa.Column(name, sa.DateTime(), nullable=False) for name in ("created_at", "first_at", "last_at")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("channel", "name", "author", "added_options")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("revision", "missing", "left_out")),
        sa.Column("coverage", sa.Double(), nullable=False),
        *(sa.Column(name, sa.Integer(), sa.ForeignKey("runs.id", ondelete="SET NULL")) for name in runs),
        sa.Column("reach", sa.Text()),
        sa.Column("number", sa.Integer()),
        sa.Column("labels_asked", sa.Integer()),
        sa.Column("queue_id", sa.Integer(), sa.ForeignKey("labeling_queues.id", ondelete="SET NULL"), index=True),
        sa.Column("error", sa.Text()),
        sqlite_autoincrement=True,
    )
