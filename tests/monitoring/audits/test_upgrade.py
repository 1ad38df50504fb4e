import json
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from sqlalchemy import create_engine

from app.core.db.migrate import alembic_config
from tests.storage.test_promise import snapshot_of


@pytest.mark.slow
def test_an_upgrade_takes_back_what_reported_outcomes_labeled(tmp_path):
    # The snapshot's finished audit was labeled by 40 outcomes. Its open one is given an outcome here.
    file, config = tmp_path / "released.sqlite3", alembic_config()
    of_the_open_audit = "queue_id = (SELECT queue_id FROM audits WHERE finished_at IS NULL)"
    with closing(sqlite3.connect(file)) as database:
        database.executescript(snapshot_of("0021-sqlite.json.gz")["sql"])
        vote = json.dumps([{"who": "outcome", "name": "A reported outcome", "labels": {}, "skip": None}])
        filling = (
            f"UPDATE queue_items SET votes = ?, first_by = 'outcome', status = 'labeled' WHERE {of_the_open_audit}"
        )
        database.execute(filling, [vote])
        database.commit()

    engine = create_engine(f"sqlite:///{file}")
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0029")
        read = connection.exec_driver_sql
        items = read(f"SELECT status, votes, first_by FROM queue_items WHERE {of_the_open_audit}").all()
        audits = read("SELECT size, labeled, json_array_length(decided), rows, due_at > created_at FROM audits").all()
        caveats = read("SELECT caveats FROM runs WHERE kind = 'audit'").scalar_one()
        compared = read("SELECT sum(NOT contradicted), sum(contradicted) FROM decisions").one()
        counted = read("SELECT sum(counts ->> 'agreed'), sum(counts ->> 'contradicted') FROM decision_days").one()
        command.upgrade(config, "head")
        days = read("SELECT rows, json_array_length(decided) FROM uploads WHERE decided IS NOT NULL").all()
    engine.dispose()

    assert items == [("waiting", "[]", None)] * 3
    assert audits == [(40, 40, 40, "[]", True), (3, 0, 0, "[]", True)]
    assert days == [(40, 40)]
    assert "Reported outcomes labeled rows of audit 1" in caveats
    assert (counted, sum(compared), min(compared) > 0) == (compared, 40, True)
