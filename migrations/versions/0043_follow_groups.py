"""Keep the group of each decision, and let queues and audits draw a size for each group."""

import sqlalchemy as sa
from alembic import op

revision = "0043"
down_revision = "0042"


def upgrade() -> None:
    op.add_column("decisions", sa.Column("group", sa.Integer()))
    op.add_column("labeling_queues", sa.Column("by", sa.Text()))
    op.add_column("audits", sa.Column("strata", sa.Text()))
    op.add_column("audit_plans", sa.Column("by_group", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("evidence", sa.Column("weights", sa.Text(), nullable=False, server_default="{}"))
