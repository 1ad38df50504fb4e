"""Let channels be paused, tell fetchers of the same name apart, and note who sends decisions under which revision."""

import sqlalchemy as sa
from alembic import op

revision = "0041"
down_revision = "0040"

_OLD_FETCHES = """
    SELECT channel_id, fetcher, revision, fetched_at, client, coalesce(
        (SELECT 'token ' || max(id) FROM tokens WHERE name || ' (token)' = fetcher),
        (SELECT 'user ' || max(id) FROM users WHERE email = fetcher),
        fetcher
    ) AS key
    FROM fetches
"""


def upgrade() -> None:
    op.add_column("projects", sa.Column("auto_pause", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("decision_streams", sa.Column("senders", sa.Text(), nullable=False, server_default="{}"))
    op.create_table(
        "pauses",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column(
            "project_id", sa.Integer(), sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("resumed_at", sa.DateTime()),
        sa.Column("resumed_by", sa.Text()),
        sa.Column("resumed_revision", sa.Integer()),
        sqlite_autoincrement=True,
    )
    old = op.get_bind().execute(sa.text(_OLD_FETCHES).columns(fetched_at=sa.DateTime())).mappings().all()
    op.drop_table("fetches")
    fetches = op.create_table(
        "fetches",
        sa.Column("channel_id", sa.Integer(), sa.ForeignKey("channels.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("fetcher", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("fetched_at", sa.DateTime(), nullable=False),
        sa.Column("client", sa.Text()),
    )
    op.bulk_insert(fetches, [dict(row) for row in old])
