"""The queue alone says who works on a job, and counts its failures. Every unfinished rescore has a job."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0031"
down_revision = "0030"

_ADD_RESCORE_JOBS = sa.text("""
    INSERT INTO jobs (
        project_id, kind, state, title, author, subject_id, params, cursor, result, done, created_at, stage_at)
    SELECT runs.project_id, 'rescore', 'queued', 'Rescoring ' || runs.name, runs.author, runs.id,
        '{"dataset_id": ' || CAST(dataset_versions.dataset_id AS TEXT) || '}', '{}', '{}', 0, :now, :now
    FROM runs JOIN dataset_versions ON dataset_versions.id = runs.dataset_version_id
    WHERE runs.kind = 'rescore' AND runs.status IN ('queued', 'running') AND NOT EXISTS (
        SELECT 1 FROM jobs WHERE jobs.kind = 'rescore' AND subject_id = runs.id AND state IN ('queued', 'running'))
""")


def upgrade() -> None:
    for column in ("holder", "free_at", "lost_turns"):
        op.drop_column("jobs", column)
    op.add_column("jobs", sa.Column("stuck", sa.Boolean(), nullable=False, server_default=sa.false()))
    now = sa.bindparam("now", datetime.now(UTC).replace(tzinfo=None), sa.DateTime())
    op.execute(_ADD_RESCORE_JOBS.bindparams(now))
