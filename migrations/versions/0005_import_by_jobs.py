"""A job, and no longer the staged file, says how an import stands."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_INTERRUPTED = {"detail": "The import was interrupted, and nothing was stored. Start it again.", "problems": []}
_DELETED_START = -1


def upgrade() -> None:
    connection = op.get_bind()
    for staged in connection.execute(sa.text("SELECT * FROM staged_files WHERE status != 'waiting'")).all():
        if staged.status == "done":
            result = json.dumps({"dataset_id": staged.dataset_id})
            _add_job(staged, "done", subject_id=staged.id, done=staged.rows_done, result=result)
        else:
            # How the file was to be read was never stored, so its page offers it again.
            error = json.dumps((json.loads(staged.error) if staged.error else _INTERRUPTED) | {"status": 422})
            _add_job(staged, "failed", subject_id=staged.id, error=error)
    loose = sa.text(f"SELECT * FROM uploads WHERE dataset_id IS NULL AND start != {_DELETED_START}")
    for upload in connection.execute(loose).all():
        _add_job(upload, "stopping", cursor=json.dumps({"upload": upload.id}), finished_at=None)
    op.execute("DELETE FROM staged_files WHERE status = 'done'")
    for column in ("status", "rows_done", "rows", "error", "status_at"):
        op.drop_column("staged_files", column)


def _add_job(file: sa.Row[Any], state: str, **values: Any) -> None:
    times = dict.fromkeys(["created_at", "stage_at", "free_at", "finished_at"], datetime.now(UTC).replace(tzinfo=None))
    job = {"project_id": file.project_id, "kind": "dataset_import", "state": state, "author": "", "lost_turns": 0}
    job |= {"title": f"Importing {file.filename}", "params": "{}", "cursor": "{}", "result": "{}", "done": 0}
    job |= times | values
    columns = (sa.column(name, sa.DateTime() if name in times else None) for name in job)
    op.execute(sa.table("jobs", *columns).insert().values(job))
