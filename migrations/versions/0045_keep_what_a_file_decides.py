"""Keep a project's goal, and the variable that stands for a webhook's address in a file of projects."""

import sqlalchemy as sa
from alembic import op

revision = "0045"
down_revision = "0044"


def upgrade() -> None:
    op.add_column("projects", sa.Column("goal", sa.Text()))
    op.add_column("webhooks", sa.Column("url_variable", sa.Text()))
