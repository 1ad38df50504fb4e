"""What is being deleted or imported is hidden, and a job says which. What was left half done is removed by one."""

import json
from collections import defaultdict
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_LEFT = {
    "runs": "SELECT project_id, id FROM runs WHERE status = 'importing'",
    "uploads": "SELECT project_id, id FROM uploads WHERE dataset_id IS NULL AND start = -1",
}


def upgrade() -> None:
    for table in ("projects", "runs"):
        op.add_column(table, sa.Column("hidden", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.drop_column("uploads", "touched_at")

    left: dict[int, dict[str, list[int]]] = defaultdict(lambda: {"runs": [], "uploads": []})
    for kind, query in _LEFT.items():
        for project_id, id_ in op.get_bind().execute(sa.text(query)).all():
            left[project_id][kind].append(id_)
    op.execute("UPDATE runs SET hidden = true, status = 'cancelled', kind = 'import' WHERE status = 'importing'")
    times = dict.fromkeys(["created_at", "stage_at", "free_at"], datetime.now(UTC).replace(tzinfo=None))
    for project_id, params in left.items():
        job = {"project_id": project_id, "kind": "deletion", "state": "queued", "params": json.dumps(params)} | times
        job |= {"title": "Removing what an interrupted import or deletion left", "author": "the upgrade"}
        job |= {"cursor": "{}", "result": "{}", "done": 0, "lost_turns": 0}
        columns = (sa.column(name, sa.DateTime() if name in times else None) for name in job)
        op.execute(sa.table("jobs", *columns).insert().values(job))
