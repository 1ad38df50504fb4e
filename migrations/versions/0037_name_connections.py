"""Record the connection that a run calls, and keep a pace for each connection."""

import sqlalchemy as sa
from alembic import op

revision = "0037"
down_revision = "0036"


def upgrade() -> None:
    op.add_column("runs", sa.Column("connection", sa.Text(), nullable=False, server_default="default"))
    # Of the endpoints that the one connection has had, the last one to be called keeps its pace.
    op.execute("DELETE FROM paces WHERE endpoint <> (SELECT endpoint FROM paces ORDER BY hold_until DESC LIMIT 1)")
    op.execute("UPDATE paces SET endpoint = 'default'")
    op.execute("ALTER TABLE paces RENAME COLUMN endpoint TO connection")
