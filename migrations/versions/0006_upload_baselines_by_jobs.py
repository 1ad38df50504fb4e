"""Store uploaded predictions by a job, after a preview, and let a baseline be retired."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    # One that was left half stored was never shown, and its file is gone.
    op.execute("DELETE FROM predictions WHERE baseline_id IN (SELECT id FROM baselines WHERE NOT ready)")
    op.execute("DELETE FROM baselines WHERE NOT ready")
    op.drop_column("baselines", "ready")
    op.add_column("baselines", sa.Column("job_id", sa.Integer(), nullable=True))
    op.add_column("baselines", sa.Column("retired_at", sa.DateTime(), nullable=True))
    op.add_column("staged_files", sa.Column("predictions", sa.Boolean(), nullable=False, server_default=sa.false()))
