"""Let a run hold a sample of a dataset's rows, and say what is doubtful about its labels."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("runs", sa.Column("sample", sa.Text()))
    for table in ("runs", "datasets"):
        op.add_column(table, sa.Column("caveats", sa.Text(), nullable=False, server_default="[]"))
