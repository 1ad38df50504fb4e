from datetime import UTC, datetime

import pytest
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from app.core.db.bulk import insert_tuples, moments_as_stored
from app.core.db.engine import among, transaction
from app.core.db.tables.datasets import Row
from app.core.db.tables.decisions import Decision
from tests.team import tickets

COLUMNS = Row.__table__.columns.keys()


def test_rows_arrive_as_they_are_and_a_missing_parent_is_sqlalchemys_error(site):
    site.dataset(tickets(1))
    rows = [(1, number, None, "\\N", 0, "a\tb", "c\r\nd", "é\\", None) for number in range(1, 251)]
    with transaction() as session:
        insert_tuples(session, Row, COLUMNS, rows)
        assert session.execute(select(Row.__table__).where(Row.number > 0).order_by(Row.number)).all() == rows
    with pytest.raises(IntegrityError), transaction() as session:
        insert_tuples(session, Row, COLUMNS, [(99, *rows[0][1:])])


def test_times_written_in_bulk_compare_as_others_do_and_any_words_are_found(site):
    site.project()
    keys, whole = ['a"b\\', "é😀", "7"], datetime(2026, 5, 31, 9, 30, tzinfo=UTC)
    moments = [whole, whole.replace(microsecond=120_000), whole.replace(microsecond=1)]
    fixed = {"project_id": 1, "channel": "c", "reason": "no_gate", "reworded": False, "predicted": "", "answers": ""}
    rows = [(key, at, *fixed.values()) for key, at in zip(keys, moments_as_stored(moments), strict=True)]
    with transaction() as session:
        insert_tuples(session, Decision, ["key", "at", *fixed], rows)
        assert [session.scalar(select(Decision.key).filter_by(at=moment)) for moment in moments] == keys
        for wanted, found in ([*keys[:2], "7\0", "\ud800"], keys[:2]), ([], []):
            query = select(Decision.key).where(among(Decision.key.expression, wanted)).order_by(Decision.id)
            assert session.scalars(query).all() == found
