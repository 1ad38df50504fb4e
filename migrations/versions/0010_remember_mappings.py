"""A dataset remembers how its files were read. For one that exists, that is inferred when rows are next added."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("precedent", sa.Text()))
