"""Let a webhook have no project, and so serve all of them."""

import sqlalchemy as sa
from alembic import op

revision = "0042"
down_revision = "0041"


def upgrade() -> None:
    # SQLite copies the table, and would forget which ids its deleted records have used up.
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    used = on_sqlite and op.get_bind().scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'webhooks'"))
    with op.batch_alter_table("webhooks", table_kwargs={"sqlite_autoincrement": True}) as batch:
        batch.alter_column("project_id", existing_type=sa.Integer(), nullable=True)
    if used:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'webhooks'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('webhooks', {used})")
