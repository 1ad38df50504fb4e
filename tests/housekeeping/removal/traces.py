"""Where text can be found in a site's storage."""

import io
import subprocess

import numpy as np
from sqlalchemy import func, select, text

from app.core.db.engine import transaction
from app.core.db.tables.base import Base
from app.core.db.tables.runs import RunArrays
from app.core.settings import settings
from jevboard.formats.hashes import pairing_hash

_EVERY_TABLE = "SELECT format('%I.%I', schemaname, relname) FROM pg_stat_user_tables"


def holders_of(words):
    """The files in the data folder, the database and its log included, and the Postgres tables, that hold the words."""
    files = [file for file in settings().data_dir.rglob("*") if file.is_file() and not file.name.endswith("-shm")]
    found = {file.name for file in files if words.encode() in read_elsewhere(file)}
    if not settings().sqlite_file:
        with transaction() as session:
            for table in session.scalars(text(_EVERY_TABLE)).all():
                search = text(f"SELECT 1 FROM {table} AS t WHERE t::text LIKE :plain OR t::text LIKE :hex LIMIT 1")
                if session.scalar(search, {"plain": f"%{words}%", "hex": f"%{words.encode().hex()}%"}):
                    found.add(table)
    return found


def read_elsewhere(file):
    """Closing a file drops every lock that this process's SQLite connections hold on it."""
    return subprocess.run(["cat", file], capture_output=True, check=True).stdout


def row_counts():
    with transaction() as session:
        counts = {name: session.scalar(select(func.count()).select_from(t)) for name, t in Base.metadata.tables.items()}
    return {name: count for name, count in counts.items() if count}


def places_with(*traces):
    """The columns that hold any of these texts or bytes, with packed arrays unpacked."""
    traces, found = [one if isinstance(one, bytes) else one.encode() for one in traces], set()
    with transaction() as session:
        for table in Base.metadata.tables.values():
            for record in session.execute(select(table)):
                for column, value in record._mapping.items():
                    if table is RunArrays.__table__ and column == "data":
                        value = b"".join(array.tobytes() for array in np.load(io.BytesIO(value)).values())
                    written = value if isinstance(value, bytes) else repr(value).encode()
                    found |= {f"{table.name}.{column}" for trace in traces if trace in written}
    return found


def traces_of(state):
    written = pairing_hash(state)
    return written, bytes.fromhex(written)[::-1]
