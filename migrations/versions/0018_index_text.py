"""Note a dataset's erased rows, and make Postgres's search index. SQLite's is in files of its own."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("erased", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("datasets", sa.Column("text_revision", sa.Integer(), nullable=False, server_default="0"))
    if op.get_bind().dialect.name != "postgresql":
        return
    op.execute("CREATE TABLE search_progress (dataset_id integer PRIMARY KEY, indexed integer NOT NULL)")
    op.execute(
        "CREATE TABLE search_texts "
        "(dataset_id integer, position integer, words text NOT NULL, PRIMARY KEY (dataset_id, position))"
    )
    # Where the extension is missing or forbidden, a search reads this table instead.
    op.execute("""
        DO $$ BEGIN
            CREATE EXTENSION IF NOT EXISTS pg_trgm;
            CREATE INDEX ix_search_texts_words ON search_texts USING gin (words gin_trgm_ops);
        EXCEPTION WHEN insufficient_privilege OR undefined_file OR undefined_object OR feature_not_supported THEN
            RAISE WARNING 'Searches have no index, for want of pg_trgm';
        END $$
    """)
