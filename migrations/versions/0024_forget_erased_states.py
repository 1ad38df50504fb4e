"""Have the search index built again, and have rows that are already erased lose their hashes and lengths."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.add_column("erasures", sa.Column("stand_ins", sa.LargeBinary()))
    # The worker starts a job for each of these.
    op.execute(
        """INSERT INTO erasures (project_id, created_at, kind, author, rows, decisions, warnings)
        SELECT project_id, max(created_at), 'leftovers', 'upgrade', 0, 0, '[]' FROM erasures
        WHERE rows > 0 GROUP BY project_id"""
    )
    # Text retention now reaches further, so its next turn is due at once.
    op.execute("UPDATE projects SET text_pruned_at = NULL")
    # SQLite's index is in files, whose names say how their text was folded.
    if op.get_bind().dialect.name == "postgresql":
        op.execute("TRUNCATE search_texts, search_progress")
