"""Note why a run waits or failed, which of its calls were not metered, and whose answers a fresh run may reuse."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("runs", sa.Column("reuses", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("runs", sa.Column("calls_unmetered", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("refused", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("active_at", sa.DateTime(), nullable=True))
    op.add_column("paces", sa.Column("held_by", sa.Text(), nullable=True))
    op.add_column("paces", sa.Column("held_at", sa.DateTime(), nullable=True))
