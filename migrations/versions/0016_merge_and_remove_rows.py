"""Let a dataset lose a row, take a file's labels, and gain options."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("added_options", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("dataset_versions", sa.Column("removals", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("dataset_versions", sa.Column("removed", sa.Integer()))
    op.add_column("runs", sa.Column("holes", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("ticks", sa.Column("holes", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("staged_files", sa.Column("merging", sa.Boolean(), nullable=False, server_default=sa.false()))
