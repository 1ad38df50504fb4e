"""Keep notes on question sets, sealed shares, trials, and the wordings that were tried on each dataset."""

import hashlib
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def _refers(name: str, table: str, ondelete: str = "CASCADE", **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), sa.ForeignKey(f"{table}.id", ondelete=ondelete), **options)


def _create(table: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.Integer(), primary_key=True),
        _refers("project_id", "projects", nullable=False, index=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        *columns,
        sa.Column("author", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    op.add_column("question_sets", sa.Column("note", sa.Text(), nullable=False, server_default=""))
    op.add_column("runs", sa.Column("part", sa.Text()))
    op.add_column("runs", sa.Column("seal_id", sa.Integer()))
    _create(
        "seals",
        _refers("dataset_id", "datasets", nullable=False, index=True),
        sa.Column("share", sa.Double(), nullable=False),
        sa.Column("salt", sa.BigInteger(), nullable=False),
        sa.Column("lifted_at", sa.DateTime()),
    )
    _create(
        "tries",
        _refers("dataset_id", "datasets", nullable=False, index=True),
        _refers("run_id", "runs", "SET NULL", index=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("wording", "model", "name")),
        _refers("seal_id", "seals"),
        sa.Column("opening", sa.Boolean(), nullable=False),
    )
    _create(
        "trials",
        _refers("base_id", "runs", nullable=False, index=True),
        _refers("run_id", "runs", nullable=False, index=True),
        _refers("full_run_id", "runs", "SET NULL"),
        sa.Column("question", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("gold", "predicted")),
    )
    _count_earlier_runs()


def _count_earlier_runs() -> None:
    connection = op.get_bind()
    asked = "SELECT id FROM runs WHERE kind <> 'import' AND dataset_version_id IS NOT NULL AND NOT monitored"
    insert = sa.text(
        "INSERT INTO tries (project_id, created_at, dataset_id, run_id, wording, model, name, opening, author) "
        "SELECT r.project_id, r.created_at, v.dataset_id, r.id, :wording, r.model, r.name, false, r.author "
        "FROM runs r JOIN dataset_versions v ON v.id = r.dataset_version_id WHERE r.id = :id"
    )
    for run_id in connection.scalars(sa.text(f"{asked} ORDER BY id")).all():
        questions = connection.scalar(sa.text("SELECT questions FROM runs WHERE id = :id"), {"id": run_id})
        connection.execute(insert, {"id": run_id, "wording": hashlib.sha256(questions.encode()).hexdigest()})
