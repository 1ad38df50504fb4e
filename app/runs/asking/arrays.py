"""NumPy arrays that are derived from a run and kept with it, as .npz files by name."""

import io
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import upsert
from app.core.db.read_ahead import KeyedQuery
from app.core.db.tables.runs import RunArrays

Arrays = dict[str, NDArray[Any]]
Files = dict[str, bytes]

KEPT = KeyedQuery(select(RunArrays.data), RunArrays.run_id, RunArrays.name)


def kept(session: Session, run_id: int, name: str) -> Arrays:
    """Load a run's arrays of this name. The result is empty if there are none."""
    data = KEPT.first(session, run_id, name)
    return {} if data is None else dict(np.load(io.BytesIO(data)))


def keep_files(session: Session, run_id: int, files: Files) -> None:
    """Store a run's files. A file that is there already stays, since it was derived from the same rows."""
    for name, data in files.items():
        session.execute(upsert(RunArrays).values(run_id=run_id, name=name, data=data).on_conflict_do_nothing())


def npz(arrays: Arrays) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def as_json(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_json(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())
