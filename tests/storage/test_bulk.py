import pytest
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from app.core.db.bulk import insert_tuples
from app.core.db.engine import transaction
from app.core.db.tables.datasets import Row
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
