"""Keep each tick of a monitor as a record, and drop the events' unused key."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from alembic import op
from alembic.operations import BatchOperations

revision = "0004"
down_revision = "0003"

ON_THE_MONITOR = ("claimed_at", "ticks", "run_id", "revision", "judged_rows", "unjudged_rows", "capped_rows")
COLUMNS = "project_id, created_at, monitor_id, status, run_id, revision, dataset_id, version, first_row, rows, max_cost"
OF_THE_RUN = "v.dataset_id, v.number, COALESCE(r.first_row, 0), COALESCE(r.rows, 0), r.max_cost"
ITS_VERSION = "LEFT JOIN dataset_versions v ON v.id = r.dataset_version_id"

# In the order in which they happened.
TICKS = [
    # How far a monitor had got, where the run that shows it has been deleted.
    f"""SELECT project_id, created_at, id, 'judged', NULL, revision, dataset_id, NULL, 0, judged_rows, NULL
        FROM monitors m WHERE judged_rows > 0 AND NOT EXISTS (
            SELECT 1 FROM checks c JOIN runs r ON r.id = c.run_id {ITS_VERSION}
            WHERE c.monitor_id = m.id AND c.error IS NULL AND c.status != 'inconclusive'
                AND v.dataset_id = m.dataset_id AND r.first_row + r.rows >= m.judged_rows)""",
    f"""SELECT c.project_id, c.created_at, c.monitor_id,
            CASE WHEN c.status = 'inconclusive' THEN 'inconclusive' WHEN c.error IS NULL THEN 'judged'
                 WHEN r.status = 'paused' AND r.error IS NOT NULL THEN 'capped' ELSE 'failed' END,
            r.id, c.revision, {OF_THE_RUN}
        FROM checks c LEFT JOIN runs r ON r.id = c.run_id {ITS_VERSION}
        WHERE c.monitor_id IS NOT NULL ORDER BY c.id""",
    f"""SELECT m.project_id, COALESCE(r.created_at, m.claimed_at), m.id,
            CASE WHEN r.id IS NULL THEN 'due' ELSE 'asking' END,
            r.id, CASE WHEN r.id IS NOT NULL THEN m.revision END, {OF_THE_RUN}
        FROM monitors m LEFT JOIN runs r ON r.id = m.run_id {ITS_VERSION}
        WHERE m.run_id IS NOT NULL OR m.claimed_at IS NOT NULL""",
]


def upgrade() -> None:
    op.create_table(
        "ticks",
        sa.Column("id", sa.Integer(), primary_key=True),
        _reference("project_id", "projects", "CASCADE", nullable=False, index=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        _reference("monitor_id", "monitors", "CASCADE", nullable=False, index=True),
        sa.Column("status", sa.Text(), nullable=False, index=True),
        _reference("run_id", "runs", "SET NULL", index=True),
        sa.Column("revision", sa.Integer()),
        _reference("dataset_id", "datasets", "SET NULL"),
        sa.Column("version", sa.Integer()),
        sa.Column("first_row", sa.Integer(), nullable=False),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("max_cost", sa.Double()),
        sqlite_autoincrement=True,
    )
    for ticks in TICKS:
        op.execute(f"INSERT INTO ticks ({COLUMNS}) {ticks}")
    with _altering("monitors") as monitors:
        monitors.drop_index("ix_monitors_run_id")
        for column in ON_THE_MONITOR:
            monitors.drop_column(column)
    with _altering("events") as events:
        events.drop_constraint("uq_events_project_id_once")
        events.drop_column("once")


def _reference(name: str, table: str, on_delete: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), sa.ForeignKey(f"{table}.id", ondelete=on_delete), **options)


@contextmanager
def _altering(table: str) -> Iterator[BatchOperations]:
    """SQLite copies the table, and would forget which ids its deleted records have used up."""
    connection = op.get_bind()
    on_sqlite = connection.dialect.name == "sqlite"
    used = on_sqlite and connection.scalar(sa.text(f"SELECT seq FROM sqlite_sequence WHERE name = '{table}'"))
    with op.batch_alter_table(table, table_kwargs={"sqlite_autoincrement": True}) as batch:
        yield batch
    if used:
        op.execute(f"DELETE FROM sqlite_sequence WHERE name = '{table}'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('{table}', {used})")
