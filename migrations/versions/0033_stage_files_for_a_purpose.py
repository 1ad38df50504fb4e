"""Give each staged file a purpose, and bring older records of columns and of baselines' answers to today's shape."""

import io
import json
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0033"
down_revision = "0032"

_UNKNOWN_COLUMNS = "(columns of the first files)"
_ANSWERS = """
    SELECT kept.run_id, kept.name, datasets.erased FROM run_arrays AS kept
    JOIN runs ON runs.id = kept.run_id
    LEFT JOIN dataset_versions ON dataset_versions.id = runs.dataset_version_id
    LEFT JOIN datasets ON datasets.id = dataset_versions.dataset_id
    WHERE kept.name LIKE 'baseline-%'
"""
_ONE_FILE = "run_id = :run_id AND name = :name"


def upgrade() -> None:
    _give_purposes()
    _note_unknown_columns()
    _mark_unread_rows()


def _give_purposes() -> None:
    # The table is not rebuilt, since SQLite would then reuse the ids of earlier files, which jobs still refer to.
    op.add_column("staged_files", sa.Column("purpose", sa.Text(), nullable=False, server_default="dataset_import"))
    for flag, purpose in (("merging", "label_merge"), ("predictions", "baseline_import")):
        op.execute(f"UPDATE staged_files SET purpose = '{purpose}' WHERE {flag}")
        op.drop_column("staged_files", flag)


def _note_unknown_columns() -> None:
    """Where the first files left no record, record that they left columns out, so that new columns still are."""
    for dataset_id, text in _run("SELECT id, precedent FROM datasets WHERE precedent IS NOT NULL").all():
        precedent = json.loads(text)
        if precedent and precedent.pop("inferred", False):
            precedent["left_out"] = [*precedent.get("left_out", ()), _UNKNOWN_COLUMNS]
            _run("UPDATE datasets SET precedent = :text WHERE id = :id", text=json.dumps(precedent), id=dataset_id)


def _mark_unread_rows() -> None:
    """Mark the kept answers of baselines as read from every row, or drop them to be worked out again if in doubt."""
    ruled = {f"baseline-{id_}" for id_ in _run("SELECT id FROM baselines WHERE rules IS NOT NULL").scalars()}
    for run_id, name, erased in _run(_ANSWERS).all():
        arrays = _arrays(run_id, name)
        if "unread" in arrays:
            continue
        predicted, spans = arrays["predicted"], json.loads(erased or "[]")
        if spans and name.split()[0] in ruled and _may_be_of_erased_text(run_id, predicted, spans):
            _run(f"DELETE FROM run_arrays WHERE {_ONE_FILE}", run_id=run_id, name=name)
            continue
        file = io.BytesIO()
        np.savez_compressed(file, predicted=predicted, unread=np.zeros(predicted.shape[1], np.bool_))
        _run(f"UPDATE run_arrays SET data = :data WHERE {_ONE_FILE}", data=file.getvalue(), run_id=run_id, name=name)


def _may_be_of_erased_text(run_id: int, predicted: Any, spans: list[list[int]]) -> bool:
    """Tell whether all the erased rows have one answer, as they would if the rules had read them after the erasure."""
    positions = _arrays(run_id, "outcomes").get("position", ())
    if len(positions) != predicted.shape[1]:
        return True
    answers = predicted[:, np.searchsorted(np.ravel(spans), positions, "right") % 2 == 1]
    return bool(answers.size and (answers == answers[:, :1]).all())


def _arrays(run_id: int, name: str) -> dict[str, Any]:
    data = _run(f"SELECT data FROM run_arrays WHERE {_ONE_FILE}", run_id=run_id, name=name).scalar()
    return {} if data is None else dict(np.load(io.BytesIO(data)))


def _run(sql: str, **values: Any) -> sa.CursorResult[*tuple[Any, ...]]:
    return op.get_bind().execute(sa.text(sql), values)
