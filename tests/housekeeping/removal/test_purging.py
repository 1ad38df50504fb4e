import random

from app.core.db.engine import insert_many, transaction
from app.core.db.tables.datasets import Row, Upload
from app.core.db.tables.jobs import JobKind
from app.core.jobs import batches, service
from app.core.kit.actors import COMMAND_LINE
from app.housekeeping.removal import purging
from tests.databases import sqlite_only
from tests.housekeeping.removal.traces import holders_of


@sqlite_only
def test_rows_that_shared_pages_with_others_leave_no_copies_there(site, monkeypatch):
    """With secure_delete alone, SQLite leaves some of these in the file."""
    monkeypatch.setattr(purging, "REWRITTEN_BYTES", 0)
    monkeypatch.setattr(batches, "FIRST_BATCH", 1000)
    project_id, chance = site.get(site.project())["id"], random.Random(0)
    with transaction() as session:
        for upload_id in range(1, 241):
            session.add(Upload(id=upload_id, project_id=project_id, filename=""))
            session.flush()
            word, same = (
                "kept " if upload_id % 2 else "quokka ",
                {"state_hash": "", "chars": 0, "labels": "", "meta": ""},
            )
            states = [word * chance.randint(2, chance.choice([10, 60])) for _ in range(chance.randint(5, 100))]
            insert_many(
                session, Row, [{"upload_id": upload_id, "number": n, "state": s} | same for n, s in enumerate(states)]
            )
        service.start(session, JobKind.DELETION, COMMAND_LINE, None, "", {"runs": [], "uploads": [*range(2, 241, 2)]})
    site.work()
    assert (holders_of("kept kept"), holders_of("quokka")) == ({"jevboard.sqlite3"}, set())
