"""A token belongs to the user who made it, in person or through another token."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("owner_id", sa.Integer))
    connection = op.get_bind()
    owners = {user.email: user.id for user in connection.execute(sa.text("SELECT id, email FROM users"))}
    own = sa.text("UPDATE tokens SET owner_id = :owner WHERE id = :id")
    for token in connection.execute(sa.text("SELECT id, name, role, author FROM tokens ORDER BY id")).all():
        owner = owners.get(token.author)
        connection.execute(own, {"owner": owner, "id": token.id})
        if token.role == "admin":
            # An author is only a name, so it is taken for the latest admin token of that name.
            owners[f"{token.name} (token)"] = owner
