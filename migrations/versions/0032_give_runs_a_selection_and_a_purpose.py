"""Store a run's rows as one selection, and say in one column what a run or a queue is for."""

import json
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0032"
down_revision = "0031"


def upgrade() -> None:
    op.add_column("runs", sa.Column("purpose", sa.Text(), nullable=False, server_default="experiment"))
    op.add_column("runs", sa.Column("selection", sa.Text(), nullable=False, server_default=""))
    database = op.get_bind()
    read = sa.text("SELECT * FROM runs WHERE id = :id")
    write = sa.text("UPDATE runs SET purpose = :purpose, selection = :selection WHERE id = :id")
    purposes: dict[int, str] = {}
    for run_id in database.scalars(sa.text("SELECT id FROM runs ORDER BY id")).all():
        run = database.execute(read, {"id": run_id}).one()
        purposes[run_id] = _purpose_of(run, purposes)
        database.execute(write, {"id": run_id, "purpose": purposes[run_id], "selection": _selection_of(run)})
    for column in ("first_row", "holes", "sample", "seal_id", "part", "monitored", "failed_slices"):
        op.drop_column("runs", column)

    op.add_column("labeling_queues", sa.Column("purpose", sa.Text(), nullable=False, server_default="sample"))
    op.execute("UPDATE labeling_queues SET purpose = 'audit' WHERE run_id IS NULL")

    # The first release kept each run's evidence under this name. It is worked out from the run's columns now.
    op.execute("DELETE FROM run_arrays WHERE name = 'evidence'")


def _purpose_of(run: sa.Row[Any], earlier: dict[int, str]) -> str:
    """A rescored or retried run has the purpose of the run that it was made from, if that is still there."""
    made_from = [run.source_id, run.origin_id, run.holder_id] if run.kind in ("rescore", "retry") else []
    if inherited := next(filter(None, map(earlier.get, made_from)), None):
        return inherited
    if run.monitored:
        return "monitor"
    if run.kind == "audit":
        return "audit"
    return str(run.part or ("experiment" if run.sample is None else "sample"))


def _selection_of(run: sa.Row[Any]) -> str:
    if run.sample is None:
        holes = set(json.loads(run.holes))
        span = range(run.first_row, run.first_row + run.rows + len(holes))
        taken = (position not in holes for position in span)
    else:
        sample = set(json.loads(run.sample))
        span = range(min(sample, default=0), max(sample, default=-1) + 1)
        taken = (position in sample for position in span)
    stretches = [(is_taken, sum(1 for _ in stretch)) for is_taken, stretch in groupby(taken)]
    none_first = [] if stretches and stretches[0][0] else [0]
    lengths = none_first + [length for _, length in stretches]
    return json.dumps({"start": span.start, "lengths": lengths, "seal_id": run.seal_id}, separators=(",", ":"))
