"""Reading a dataset version's rows, with its corrections applied."""

import json
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.core.db.engine import among, transaction
from app.core.db.tables.datasets import ERASED, Correction, Dataset, DatasetVersion, Row, Upload
from app.core.kit.errors import NotFound
from app.core.kit.parsing import parse_json
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.labels import Fit
from jevboard.formats.problems import in_the_api

T = TypeVar("T")

PAGE_ROWS = 1000
ERASED_JSON = json.dumps(ERASED)
_HASH_ROWS = 50_000
_BETWEEN_SAVES = 10_000  # rows

Progress = Callable[..., None]  # a job's `Work.save`, which may commit


class StoredRow(NamedTuple):
    """A dataset's row. `position` counts from 0 through the dataset; `line` is in the file that the row came from."""

    position: int
    line: int | None
    state_hash: str
    chars: int
    labels_json: str
    meta_json: str
    state_json: str

    @property
    def state(self) -> Any:
        return parse_json(self.state_json)

    @property
    def erased(self) -> bool:
        return self.state_json == ERASED_JSON

    @property
    def labels(self) -> dict[str, Any]:
        return dict(parse_json(self.labels_json))

    @property
    def meta(self) -> dict[str, Any]:
        return dict(parse_json(self.meta_json))


def find_version(session: Session, dataset: Dataset, number: int | None = None) -> DatasetVersion:
    """Find the numbered version, or the latest."""
    wanted = DatasetVersion.number == (dataset.version if number is None else number)
    version = session.scalar(select(DatasetVersion).where(DatasetVersion.dataset_id == dataset.id, wanted))
    if version is None:
        raise NotFound(f"The dataset has no version {number}; its latest is {dataset.version}.")
    return version


def read_range(session: Session, version: DatasetVersion, start: int, stop: int) -> list[StoredRow]:
    return _read(session, version, range(start, min(stop, version.stop)))


def read_nth(session: Session, version: DatasetVersion, start: int, stop: int) -> list[StoredRow]:
    """Read a range of rows, counting only those that have not been removed."""
    return read_range(session, version, *positions_of(version, [start, stop]))


def positions_of(version: DatasetVersion, indexes: ArrayLike) -> list[int]:
    """Give the positions of the rows at these indexes, from 0, among those that have not been removed."""
    rows_before = np.array(version.holes, np.int64) - np.arange(version.removals)
    places = np.asarray(indexes, np.int64)
    positions: list[int] = (places + np.searchsorted(rows_before, places, "right")).tolist()
    return positions


def find_row(session: Session, version: DatasetVersion, position: int) -> StoredRow:
    if row := read_at(session, version, [position]).get(position):
        return row
    if position in version.holes:
        raise NotFound(f"Row {position + 1:,}, at position {position}, has been removed from the dataset.")
    raise NotFound(f"The dataset has no row at position {position}; its positions are 0 to {version.stop - 1}.")


@overload
def in_pages(items: NDArray[Any]) -> Iterator[NDArray[Any]]: ...
@overload
def in_pages(items: list[T]) -> Iterator[list[T]]: ...
def in_pages(items: NDArray[Any] | list[Any]) -> Iterator[Any]:
    """Split positions or ids into the pages that one query takes. None of them is empty."""
    return (items[first : first + PAGE_ROWS] for first in range(0, len(items), PAGE_ROWS))


def read_at(session: Session, version: DatasetVersion, positions: Collection[int]) -> dict[int, StoredRow]:
    """Read up to a page of rows, by position."""
    stop = version.stop
    wanted = sorted([position for position in positions if 0 <= position < stop])
    return {row.position: row for row in _read(session, version, wanted)}


def scan(version: DatasetVersion, start: int = 0, stop: int | None = None) -> Iterator[list[StoredRow]]:
    """Yield the rows a page at a time. No connection is held between pages."""
    stop = version.stop if stop is None else stop
    for first in range(start, stop, PAGE_ROWS):
        with transaction() as session:
            page = read_range(session, version, first, min(first + PAGE_ROWS, stop))
        yield page


def no_progress(*cursor: Any, **progress: Any) -> None:
    """Take the place of a Progress where there is no job, or where nothing may be committed."""


def read_all(session: Session, version: DatasetVersion, save: Progress, stage: str) -> Iterator[StoredRow]:
    """Yield every row, and report how far a job's stage has come."""
    for start in range(0, version.stop, PAGE_ROWS):
        if start % _BETWEEN_SAVES == 0:
            save(stage=stage, done=start, total=version.stop)
        yield from read_range(session, version, start, start + PAGE_ROWS)


def states_of(session: Session, version: DatasetVersion) -> NDArray[np.uint64]:
    """Give the pairing hash at each position, a removed row's too."""
    so_far = select(Upload).where(Upload.dataset_id == version.dataset_id, Upload.start < version.stop)
    return state_hashes(session, session.scalars(so_far.order_by(Upload.start)).all())


def state_hashes(session: Session, uploads: Iterable[Upload]) -> NDArray[np.uint64]:
    packed = bytearray()
    for upload in uploads:
        for first in range(0, upload.rows, _HASH_ROWS):
            wanted = Row.upload_id == upload.id, Row.number.between(first, first + _HASH_ROWS - 1)
            hashes = select(Row.state_hash).where(*wanted).order_by(Row.number)
            packed += bytes.fromhex("".join(session.connection().scalars(hashes)))
    return np.frombuffer(packed, ">u8").astype(np.uint64)


def label_fit(version: DatasetVersion, questions: Questions) -> Fit:
    """Work out how the version's labels meet the questions. `version` must be in a session."""
    dataset = version.dataset
    return Fit(Census.from_json(version.census), questions, version.first_level, unlisted=dataset.added_options)


def checked_fit(version: DatasetVersion, questions: Questions, *, unlabeled: bool = False) -> Fit:
    """Give the `label_fit`, or raise InputError with the line of every label that does not fit.

    Unless the run is of `unlabeled` rows too, some row must have a label.
    """
    fit = label_fit(version, questions)
    if not unlabeled:
        fit.require_labels(
            "To see the answers first and label later, have the run ask unlabeled rows too."
            + in_the_api({"unlabeled": True})
        )
    if fit.keys:
        fit.check((row.line, row.labels) for page in scan(version) for row in page)
    return fit


def holding(dataset_id: int, low: int, high: int) -> ColumnElement[bool]:
    """Match a dataset's uploads that hold any of the positions from `low` to `high`."""
    return (Upload.dataset_id == dataset_id) & (Upload.start <= high) & (Upload.start + Upload.rows > low)


def uploads_between(session: Session, dataset_id: int, low: int, high: int) -> list[tuple[int, int]]:
    """List the uploads that hold the positions from `low` to `high`, each as its id and its first position."""
    uploads = session.execute(
        select(Upload.id, Upload.start).where(holding(dataset_id, low, high)).order_by(Upload.start)
    )
    return [(upload_id, start or 0) for upload_id, start in uploads]


def as_uploaded(session: Session, dataset_id: int, positions: range | list[int]) -> list[StoredRow]:
    """Read the rows at ascending positions, with no correction, and whether or not they have been removed."""
    if not positions:
        return []
    uploads, rows = uploads_between(session, dataset_id, positions[0], positions[-1]), list[StoredRow]()
    edges = [*(bisect_left(positions, start) for _, start in uploads), len(positions)]
    for (upload_id, start), (first, stop) in zip(uploads, pairwise(edges), strict=True):
        if not (own := positions[first:stop]):
            continue
        wanted: ColumnElement[bool] = Row.number.between(own[0] - start, own[-1] - start)
        if isinstance(own, list):
            wanted = among(Row.number.expression, [position - start for position in own])
        columns = select(Row.number + start, Row.line, Row.state_hash, Row.chars, Row.labels, Row.meta, Row.state)
        query = columns.where(Row.upload_id == upload_id, wanted).order_by(Row.number)
        rows += map(StoredRow._make, session.connection().execute(query).all())
    return rows


def _read(session: Session, version: DatasetVersion, positions: range | list[int]) -> list[StoredRow]:
    if not positions:
        return []
    rows, low, high = as_uploaded(session, version.dataset_id, positions), positions[0], positions[-1]
    if version.removals:
        so_far = DatasetVersion.dataset_id == version.dataset_id, DatasetVersion.number <= version.number
        holes = set(
            session.scalars(select(DatasetVersion.removed).where(*so_far, DatasetVersion.removed.between(low, high)))
        )
        rows = [row for row in rows if row.position not in holes]
    corrections = select(Correction.position, Correction.labels).where(
        Correction.dataset_id == version.dataset_id,
        among(Correction.position.expression, positions)
        if isinstance(positions, list)
        else Correction.position.between(low, high),
        Correction.version <= version.number,
    )
    corrected = {
        position: json.dumps(labels) for position, labels in session.execute(corrections.order_by(Correction.id))
    }
    return [row._replace(labels_json=corrected[row.position]) if row.position in corrected else row for row in rows]
