"""Let a monitor ask another connection than that of the revision which it checks."""

import sqlalchemy as sa
from alembic import op

revision = "0039"
down_revision = "0038"


def upgrade() -> None:
    op.add_column("monitors", sa.Column("connection", sa.Text()))
