"""Queries that are made for one record at a time, and that a list can make for all of its records at once."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Select, bindparam
from sqlalchemy.orm import Session

Values = tuple[Any, ...]


class KeyedQuery:
    """A query for the rows that have given values in some `key` columns."""

    def __init__(self, query: Select[*Values], *key: Any) -> None:
        self._width = len(key)
        wanted = (column.in_(bindparam(f"key_{at}")) for at, column in enumerate(key))
        self._query = query.add_columns(*key).where(*wanted)

    def rows(self, session: Session, *key: Any) -> list[Values]:
        return self.rows_of_each(session, [key])[key]

    def first(self, session: Session, *key: Any) -> Any:
        """Give the first value of a key's first row, or None."""
        return next((row[0] for row in self.rows(session, *key)), None)

    def rows_of_each(self, session: Session, keys: Iterable[Values]) -> dict[Values, list[Values]]:
        """Give each key's rows. That takes one statement, or none if they have all been read ahead."""
        found: dict[Values, list[Values]] = {key: [] for key in keys}
        ahead = session.info.get(self, {})
        if found.keys() <= ahead.keys():
            return {key: ahead[key] for key in found}
        values = {f"key_{at}": list({key[at] for key in found}) for at in range(self._width)}
        for row in session.execute(self._query, values):
            if (key := row[-self._width :]) in found:
                found[key].append(row[: -self._width])
        return found

    def read_ahead(self, session: Session, keys: Iterable[Values]) -> None:
        """Read these keys' rows now, and keep them as long as the session. Use it only in a request that shows them."""
        session.info[self] = self.rows_of_each(session, keys)

    def forget(self, session: Session, *key: Any) -> None:
        """Drop what was read ahead for a key whose rows have changed."""
        session.info.get(self, {}).pop(key, None)
