"""Let a rescored run share the rows of an earlier one, and note the line of corrections that it belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for column in ("holder_id", "origin_id"):
        op.add_column("runs", sa.Column(column, sa.Integer(), nullable=True))
        op.create_index(op.f(f"ix_runs_{column}"), "runs", [column])

    database = op.get_bind()
    origins: dict[int, int] = {}
    rescored = "SELECT id, source_id FROM runs WHERE kind = 'rescore' AND source_id IS NOT NULL ORDER BY id"
    for run, source in database.execute(sa.text(rescored)).all():
        origins[run] = origins.get(source, source)
        database.execute(
            sa.text("UPDATE runs SET origin_id = :first WHERE id = :id"), {"first": origins[run], "id": run}
        )
