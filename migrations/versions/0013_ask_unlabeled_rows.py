"""Let a run ask every question of every row, labeled or not."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("runs", sa.Column("unlabeled", sa.Boolean(), nullable=False, server_default=sa.false()))
