"""Record where each role comes from, drop the hidden roles of limited users, and mark a cascade's fallbacks."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.add_column("baselines", sa.Column("fallback", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("users", sa.Column("role_source", sa.Text(), nullable=False, server_default="jevboard"))
    # Until now, a role claim replaced the role of everyone who signed on and was not limited.
    op.execute("UPDATE users SET role_source = 'claim' WHERE subject IS NOT NULL AND NOT limited")
    held = "SELECT 1 FROM memberships WHERE memberships.user_id = users.id"
    op.execute(
        f"UPDATE users SET role = CASE WHEN EXISTS ({held}) AND NOT EXISTS ({held} AND memberships.role <> 'labeler') "
        "THEN 'labeler' ELSE 'viewer' END WHERE limited AND role <> 'labeler'"
    )
    connection = op.get_bind()
    invitations = sa.text("SELECT id, limits FROM links WHERE limits IS NOT NULL AND role <> 'labeler'")
    for link_id, stored in connection.execute(invitations).all():
        if (limits := json.loads(stored)) is not None:
            role = "labeler" if {one["role"] for one in limits} == {"labeler"} else "viewer"
            connection.execute(sa.text("UPDATE links SET role = :role WHERE id = :id"), {"role": role, "id": link_id})
