"""An upload of decisions keeps their days, which only an audit did, so that retention reaches every copy."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0038"
down_revision = "0037"

_AUDITS = sa.text("SELECT dataset_id, decided FROM audits WHERE dataset_id IS NOT NULL")
_MOVE = sa.text("""
    UPDATE uploads SET decided = :decided WHERE dataset_id = :dataset_id AND start <= :first AND :first < start + rows
""")


def upgrade() -> None:
    op.add_column("uploads", sa.Column("decided", sa.Text()))
    connection = op.get_bind()
    for dataset_id, decided in connection.execute(_AUDITS).all():
        if pairs := json.loads(decided):
            connection.execute(_MOVE, {"decided": decided, "dataset_id": dataset_id, "first": min(pairs)[0]})
    op.drop_column("audits", "decided")
