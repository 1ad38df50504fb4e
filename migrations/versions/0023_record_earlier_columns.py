"""Give each dataset whose files left no record the columns that its rows show, for the next file to follow."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"

_LAST_STATE = """
    SELECT state FROM dataset_rows
    WHERE upload_id = (SELECT id FROM uploads WHERE dataset_id = :id AND rows > 0 ORDER BY start DESC LIMIT 1)
    ORDER BY number DESC LIMIT 1
"""


def upgrade() -> None:
    for dataset_id, version in _run("SELECT id, version FROM datasets WHERE precedent IS NULL").all():
        census = _census(dataset_id, version)
        # A version that added no rows holds only what differs from an earlier one.
        parts = [_census(dataset_id, census["since"]), census] if "since" in census else [census]
        state = json.loads(_run(_LAST_STATE, id=dataset_id).scalar() or "null")
        precedent = {
            "state": list(state) if isinstance(state, dict) else [],
            "labels": {key: key for part in parts for key in part.get("labels", ())},
            "meta": list({key: None for part in parts for key in part.get("meta", ())}),
            "inferred": True,
        }
        _run("UPDATE datasets SET precedent = :text WHERE id = :id", text=json.dumps(precedent), id=dataset_id)


def _census(dataset_id: int, version: int) -> Any:
    query = "SELECT census FROM dataset_versions WHERE dataset_id = :id AND number = :version"
    return json.loads(_run(query, id=dataset_id, version=version).scalar() or "{}")


def _run(sql: str, **values: Any) -> sa.CursorResult[*tuple[Any, ...]]:
    return op.get_bind().execute(sa.text(sql), values)
