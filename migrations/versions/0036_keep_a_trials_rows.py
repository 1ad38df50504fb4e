"""Keep a trial's rows on its try, so that deleting the trial does not let those rows certify its wording."""

import sqlalchemy as sa
from alembic import op

revision = "0036"
down_revision = "0035"


def upgrade() -> None:
    op.add_column("tries", sa.Column("picked", sa.Text()))
    op.execute("UPDATE tries SET picked = (SELECT selection FROM runs WHERE id = tries.run_id AND purpose = 'trial')")
