"""Let a rescored run share the rows of an earlier one, and note the line of corrections that it belongs to."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for column in ("holder_id", "origin_id"):
        op.add_column("runs", sa.Column(column, sa.Integer(), nullable=True))
        op.create_index(op.f(f"ix_runs_{column}"), "runs", [column])

    # One that was left half copied drops its copies, and is finished like any other that shares its rows.
    unfinished = "kind = 'rescore' AND status != 'done'"
    op.execute(f"DELETE FROM run_rows WHERE run_id IN (SELECT id FROM runs WHERE {unfinished})")
    op.execute(f"DELETE FROM run_arrays WHERE run_id IN (SELECT id FROM runs WHERE {unfinished})")
    no_rows = "rows_done = 0, rows_rejected = 0, rows_unanswered = 0"
    op.execute(f"UPDATE runs SET holder_id = source_id, {no_rows} WHERE {unfinished}")
    answered_by = "(SELECT source.answered_by FROM runs AS source WHERE source.id = runs.source_id)"
    op.execute(f"UPDATE runs SET answered_by = {answered_by} WHERE holder_id IS NOT NULL")
    orphaned = "error = 'The run that it was rescoring has been deleted.', status = 'cancelled'"
    op.execute(f"UPDATE runs SET {orphaned} WHERE {unfinished} AND source_id IS NULL")

    # These took a missing value for the text "unknown". They are made again when they are asked for.
    op.execute("DELETE FROM run_arrays WHERE name LIKE 'slices %'")

    database = op.get_bind()
    # These counted a state once for each call that answered part of its row. They are worked out again when read.
    used = database.execute(sa.text("SELECT id, runs.rows, calls, usage FROM runs WHERE usage IS NOT NULL")).all()
    for run, rows, paid, usage in used:
        if (calls := json.loads(usage)["calls"]) > rows or 0 < paid < calls:
            database.execute(sa.text("UPDATE runs SET usage = NULL WHERE id = :id"), {"id": run})

    origins: dict[int, int] = {}
    rescored = "SELECT id, source_id FROM runs WHERE kind = 'rescore' AND source_id IS NOT NULL ORDER BY id"
    for run, source in database.execute(sa.text(rescored)).all():
        origins[run] = origins.get(source, source)
        database.execute(
            sa.text("UPDATE runs SET origin_id = :first WHERE id = :id"), {"first": origins[run], "id": run}
        )
