"""Record when a check's middle row was added, so that one new row does not make an old dataset look new."""

import sqlalchemy as sa
from alembic import op

revision = "0035"
down_revision = "0034"


def upgrade() -> None:
    op.add_column("checks", sa.Column("most_rows_at", sa.DateTime()))
    op.execute("UPDATE checks SET most_rows_at = rows_at")
