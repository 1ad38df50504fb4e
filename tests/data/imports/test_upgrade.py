"""What the first release left: unfinished imports, and datasets with no record of their files' columns."""

import gzip
import json
import sqlite3
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import select, text

from app.core.db.engine import engine, transaction
from app.core.db.tables.datasets import Dataset, StagedFile, Upload
from app.core.db.tables.jobs import Job, JobKind
from app.core.jobs.turns import take_turn
from app.core.settings import Settings, configure
from app.data.imports.service import earlier_mapping
from app.server import features
from app.server.startup import prepare_storage
from tests.databases import postgres_database
from tests.storage.snapshot import FOLDER

AT = "'2026-12-26 10:00:00.000000'"
LEFT = f"""
    INSERT INTO uploads (id, project_id, created_at, filename, start, rows, touched_at)
    VALUES (90, 1, {AT}, 'half.csv', 0, 1, {AT});
    INSERT INTO dataset_rows VALUES (90, 0, 2, 'ab', 4, '{{}}', '{{}}', '"half"');
    INSERT INTO staged_files (id, project_id, created_at, key, filename, size, dataset_id, status, rows_done, error,
                              status_at, touched_at)
    VALUES (91, 1, {AT}, 'a', 'half.csv', 9, NULL, 'storing', 1, NULL, {AT}, {AT}),
           (92, 1, {AT}, 'b', 'bad.csv', 9, NULL, 'failed', 0, '{{"detail": "No rows.", "problems": []}}', {AT}, {AT}),
           (93, 1, {AT}, 'c', 'good.csv', 9, 1, 'done', 7, NULL, {AT}, {AT});
"""


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    sql = json.loads(gzip.decompress((FOLDER / f"0001-{request.param}.json.gz").read_bytes()))["sql"]
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "jevboard.sqlite3")) as connection:
            connection.executescript(sql + LEFT)
        yield ""
        return
    with postgres_database() as url:
        for statements in (sql, LEFT):
            with psycopg.connect(url) as connection:
                connection.execute(statements)
        yield url


def test_half_stored_rows_are_removed_their_files_are_offered_again_and_columns_are_recorded(
    database, tmp_path, monkeypatch
):
    monkeypatch.setenv("JEVBOARD_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("JEVBOARD_DATABASE_URL", database)
    configure(Settings())
    prepare_storage()
    features.register_tasks()
    with transaction() as session:
        half, bad, good, rows = session.scalars(select(Job).where(Job.kind == JobKind.DATASET_IMPORT).order_by(Job.id))
    take_turn(rows.id)
    assert (half.subject_id, half.state, "interrupted" in half.error["detail"]) == (91, "failed", True)
    assert bad.error == {"status": 422, "detail": "No rows.", "problems": []}
    assert (good.state, good.done, good.result) == ("done", 7, {"dataset_id": 1})
    with transaction() as session:
        assert set(session.scalars(select(StagedFile.id).where(StagedFile.id > 90))) == {91, 92}
        assert session.get(Upload, 90) is None
        assert session.scalar(text("SELECT count(*) FROM dataset_rows WHERE upload_id = 90")) == 0
        earlier = earlier_mapping(session.get(Dataset, 1))
        assert set(earlier.labels) == {"team~1", "urgent~1", "mood"}
        assert ("source~1" in earlier.meta, bool(earlier.left_out)) == (True, True)
        purposes = session.scalars(select(StagedFile.purpose).where(StagedFile.id > 90))
        assert set(purposes) == {JobKind.DATASET_IMPORT}
    engine().dispose()
