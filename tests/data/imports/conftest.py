import pytest

from app.core.jobs.turns import Work
from app.data.imports import uploads


@pytest.fixture
def between_batches(monkeypatch):
    """Functions that are called with the rows stored so far, after each batch of two."""
    calls, save = [], Work.save

    def saving(work, cursor=None, **progress):
        save(work, cursor, **progress)
        if cursor and "rows" in cursor:
            for call in calls:
                call(cursor["rows"])

    monkeypatch.setattr(Work, "save", saving)
    monkeypatch.setattr(uploads, "BATCH_ROWS", 2)
    return calls
