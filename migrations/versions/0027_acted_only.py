"""Let a dataset say that only the rows which the live gate acted on are labeled."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("acted_only", sa.Boolean(), nullable=False, server_default=sa.false()))
