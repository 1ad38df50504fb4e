"""A deletion and a cache import that the first release left unfinished."""

import pytest
from sqlalchemy import select, text

from app.core.db.engine import engine, transaction
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.runs import Run
from app.core.jobs.turns import take_turn
from app.core.settings import Settings, configure
from app.server import features
from app.server.startup import prepare_storage
from tests.data.imports import test_upgrade as release
from tests.data.imports.test_upgrade import AT, database  # noqa: F401
from tests.housekeeping.removal.traces import row_counts

LEFT = f"""
    INSERT INTO uploads (id, project_id, created_at, filename, start, rows) VALUES (90, 1, {AT}, '', -1, 1);
    INSERT INTO dataset_rows VALUES (90, 0, 2, 'ab', 4, '{{}}', '{{}}', '"quokka"');
    UPDATE runs SET status = 'importing' WHERE kind = 'import';
    UPDATE runs SET status = 'importing', kind = 'deleted', dataset_version_id = NULL WHERE status = 'paused';
"""


@pytest.fixture(autouse=True)
def left(monkeypatch):
    monkeypatch.setattr(release, "LEFT", LEFT)


def test_a_job_removes_what_they_left(database, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("JEVBOARD_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("JEVBOARD_DATABASE_URL", database)
    configure(Settings())
    prepare_storage()
    features.register_tasks()
    with transaction() as session:
        job = session.scalars(select(Job).where(Job.kind == JobKind.DELETION)).one()
        kept = session.scalars(select(Run.rows_done).where(~Run.hidden)).all()
    assert row_counts()["runs"] == len(kept) + 2
    take_turn(job.id)
    assert (row_counts()["runs"], row_counts()["run_rows"]) == (len(kept), sum(kept))
    with transaction() as session:
        assert session.scalar(text("SELECT count(*) FROM dataset_rows WHERE upload_id = 90")) == 0
    engine().dispose()
