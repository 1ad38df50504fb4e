"""Finding a dataset's rows, a page at a time."""

from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from json import loads
from typing import Annotated, Literal

import numpy as np
from fastapi import Depends, Query
from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import DatasetVersion
from app.core.kit.paging import Page, Window
from app.data.datasets import search
from app.data.datasets.rows import StoredRow, positions_of, read_at, read_nth, read_range, scan
from app.data.datasets.sealed import rows_without, sealed_positions, unopened_seal_of
from app.data.datasets.summary import Labeling, repeat_counter
from jevboard.errors import InputError

Show = Literal["unlabeled", "long", "repeated", "conflicting"]
_NEARBY = 10  # rows


class Filter(BaseModel):
    question: str | None = None
    label: str | None = None
    text: str | None = None
    show: Show | None = None


async def _filter(
    question: Annotated[str | None, Query(description="Rows with a label for this question.")] = None,
    label: Annotated[str | None, Query(description="Rows with this label for `question`.")] = None,
    text: Annotated[str | None, Query(description="Rows whose state or meta holds this, in any letter case.")] = None,
    show: Annotated[Show | Literal[""] | None, Query(description="`long` is near the context budget.")] = None,
) -> Filter:
    return Filter(question=question or None, label=label or None, text=text or None, show=show or None)


Filtered = Annotated[Filter, Depends(_filter)]


def find_rows(session: Session, labeling: Labeling, wanted: Filter, window: Window) -> Page[StoredRow]:
    """Find a page of the rows that are not sealed and pass the filter.

    A filter without words reads the whole version, unless the census knows how many rows match.
    """
    if wanted.label and not wanted.question:
        raise InputError("Name the question that the label is for.")
    version, stop = labeling.version, window.offset + window.limit
    seal = unopened_seal_of(session, version.dataset_id)
    if wanted == Filter() and not seal:
        return Page(read_nth(session, version, window.offset, stop), version.rows)
    matches, total = _matcher(labeling, wanted), None if seal else _known_total(labeling, wanted)
    pages = search.pages_holding(session, version, wanted.text) if wanted.text else scan(version)
    found = (row.position for page in pages for row in rows_without(seal, page) if matches(row))
    if wanted == Filter():
        left_out = [*version.holes, *sealed_positions(session, version, seal)]
        positions: list[int] = np.delete(np.arange(version.stop), left_out).tolist()
    elif wanted.show in ("repeated", "conflicting"):
        counter, keys = repeat_counter(version)
        positions = positions_of(
            version, counter.repeated() if wanted.show == "repeated" else counter.conflicting(keys)
        )
        if wanted.question or wanted.text or seal:
            kept = set(found)
            positions = [position for position in positions if position in kept]
    else:
        positions = list(found if total is None else islice(found, min(stop, total)))
    shown = positions[window.offset : stop]
    rows = read_at(session, version, shown)
    return Page([rows[position] for position in shown], len(positions) if total is None else total)


def rows_beside(session: Session, version: DatasetVersion, position: int) -> list[int | None]:
    """Find the positions of the rows before and after this one, passing over removed and sealed rows."""
    seal = unopened_seal_of(session, version.dataset_id)

    def first_in(way: range) -> int | None:
        for start in range(0, len(way), _NEARBY):
            near = way[start : start + _NEARBY]
            if rows := rows_without(seal, read_range(session, version, min(near), max(near) + 1)):
                return min((row.position for row in rows), key=near.index)
        return None

    return [first_in(range(position - 1, -1, -1)), first_in(range(position + 1, version.stop))]


def _known_total(labeling: Labeling, wanted: Filter) -> int | None:
    balance = next((one for one in labeling.balances if one.question == wanted.question), None)
    if wanted.text or wanted.show or balance is None or balance.uncounted:
        return None
    return balance.labeled if wanted.label is None else (balance.counts | balance.misfits).get(wanted.label, 0)


def _matcher(labeling: Labeling, wanted: Filter) -> Callable[[StoredRow], bool]:
    @lru_cache(maxsize=4096)
    def labels_match(labels_json: str) -> bool:
        labels = labeling.named(loads(labels_json))
        if wanted.show == "unlabeled":
            return wanted.question not in labels if wanted.question else not labels
        if wanted.question is None:
            return True
        return wanted.question in labels and wanted.label in (None, labels[wanted.question])

    def matches(row: StoredRow) -> bool:
        if wanted.show == "long" and row.chars < labeling.near_budget_chars:
            return False
        return labels_match(row.labels_json)

    return matches
