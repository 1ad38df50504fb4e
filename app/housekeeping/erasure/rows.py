"""Erasing the rows of datasets. A row keeps its position and labels, on which the figures rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from sqlalchemy import bindparam, case, select, update
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import ERASED, Dataset, DatasetVersion, Row, Upload
from app.core.jobs.batches import give_way
from app.core.jobs.turns import Work
from app.data.datasets import search
from app.data.datasets.rows import ERASED_JSON, PAGE_ROWS, StoredRow, as_uploaded, find_version, holding
from app.data.datasets.service import lock_dataset
from app.housekeeping.erasure.targets import Target
from jevboard.formats.hashes import to_json

Spans = list[list[int]]  # ascending [start, stop] pairs of positions
# How many go, of the rows of a version that have a meta value, which is given as its `pair`.
Going = Callable[[DatasetVersion, str, int], int]


@dataclass(frozen=True)
class Plan:
    """What goes from one dataset. `shared` are the meta values that rows which stay have too, each as its `pair`.

    Those tell nothing that the dataset would not still tell, and keeping them keeps the figures of its slices.
    """

    dataset_id: int
    spans: Spans
    shared: list[str]
    keeps_meta: bool = False

    @property
    def rows(self) -> int:
        return sum(stop - start for start, stop in self.spans)

    def pages(self) -> Iterator[list[int]]:
        positions = chain.from_iterable(range(*span) for span in self.spans)
        while page := list(islice(positions, PAGE_ROWS)):
            yield page


def pair(key: str, value: Any) -> str:
    return to_json([key, value])


def meta_left(meta: dict[str, Any], shared: set[str]) -> dict[str, Any]:
    return {key: value if pair(key, value) in shared else ERASED for key, value in meta.items()}


def matching(session: Session, project_ids: Collection[int], target: Target) -> Iterator[tuple[Dataset, StoredRow]]:
    """Yield the rows that match in these projects, in any version, each with its dataset.

    A large dataset is searched by its index. One statement rules out all the small ones that cannot match.
    """
    stop = DatasetVersion.rows + DatasetVersion.removals
    own = select(Row.number).join(Upload).where(Upload.dataset_id == Dataset.id)
    may_match = own.where(target.longest.may_be_in_columns(Row.state, Row.meta)).limit(1).scalar_subquery()
    latest = select(Dataset, stop).join(DatasetVersion).where(DatasetVersion.number == Dataset.version)
    wanted = Dataset.project_id.in_(project_ids), case((stop > PAGE_ROWS, 0), else_=may_match).is_not(None)
    for dataset, positions in session.execute(latest.where(*wanted).order_by(Dataset.id)).all():
        for page in search.possible(session, dataset, positions, target.longest):
            yield from ((dataset, row) for row in as_uploaded(session, dataset.id, page) if _matches(row, target))


def plan_for(work: Work, dataset: Dataset, target: Target | None) -> Plan:
    """Plan to erase a dataset's rows that match, or with no target all of them. The caller commits.

    Every row is read, so that nothing rests on an index.
    """
    session, latest = work.session, find_version(work.session, dataset)
    if target is None:
        return _marked(session, dataset, Plan(dataset.id, [[0, latest.stop]], []), lambda _version, _pair, rows: rows)
    positions: list[int] = []
    values: Counter[str] = Counter()
    for first in range(0, latest.stop, PAGE_ROWS):
        for row in as_uploaded(session, dataset.id, range(first, min(first + PAGE_ROWS, latest.stop))):
            if _matches(row, target):
                positions.append(row.position)
                values.update(pair(key, value) for key, value in row.meta.items())
        if first % (20 * PAGE_ROWS) == 0:
            work.save(done=first, total=latest.stop)
    counted = ((key, *entry) for key, column in latest.census["meta"].items() for entry in column["values"])
    shared = {
        pair(key, value)
        for key, value, rows in counted
        if rows > values[pair(key, value)] > 0 and not target.is_in(key, value)
    }
    plan = Plan(dataset.id, _joined([at, at + 1] for at in positions), sorted(shared))
    going = values.keys() - shared
    return _marked(session, dataset, plan, lambda _, value, rows: rows * (value in going)) if positions else plan


def plan_of_rows(session: Session, dataset: Dataset, rows: Sequence[StoredRow], *, keep_meta: bool) -> Plan:
    """Plan to erase these rows, with all of their meta or with none of it. The caller commits."""
    plan = Plan(dataset.id, _joined([row.position, row.position + 1] for row in rows), [], keep_meta)
    having: defaultdict[str, list[int]] = defaultdict(list)
    for row in () if keep_meta else rows:
        for key, value in row.meta.items():
            having[pair(key, value)].append(row.position)

    def going(version: DatasetVersion, value: str, counted: int) -> int:
        return min(counted, sum(at < version.stop and at not in version.holes for at in having.get(value, ())))

    return _marked(session, dataset, plan, going)


def blank(work: Work, plan: Plan) -> None:
    """Overwrite the text of a plan's rows, in the dataset and in its search index."""
    session, shared = work.session, set(plan.shared)
    for page in plan.pages():
        with give_way():
            if (dataset := session.get(Dataset, plan.dataset_id, populate_existing=True, with_for_update=True)) is None:
                return
            left = [_blanked(row, plan, shared) for row in as_uploaded(session, dataset.id, page)]
            changes = {row.position: {"state": row.state_json, "meta": row.meta_json} for row in left}
            overwrite(session, dataset.id, changes)
            dataset.text_revision += 1
            search.index().replace(session, dataset, search.entries_of(left))
            work.save(done=work.job.done + len(page))


def overwrite(session: Session, dataset_id: int, changes: dict[int, dict[str, Any]]) -> None:
    """Set columns of a page of stored rows, which are given by position."""
    if not changes:
        return
    uploads = select(Upload.id, Upload.start, Upload.rows).where(holding(dataset_id, min(changes), max(changes)))
    values = [
        {"upload": upload, "at": position - start} | columns
        for upload, start, rows in session.execute(uploads).all()
        for position, columns in changes.items()
        if start <= position < start + rows
    ]
    one_row = update(Row).where(Row.upload_id == bindparam("upload"), Row.number == bindparam("at"))
    session.connection().execute(one_row, values)


def _blanked(row: StoredRow, plan: Plan, shared: set[str]) -> StoredRow:
    meta = row.meta_json if plan.keeps_meta else to_json(meta_left(row.meta, shared))
    return row._replace(state_json=ERASED_JSON, meta_json=meta)


def _matches(row: StoredRow, target: Target) -> bool:
    return target.may_be_in(row.state_json + row.meta_json) and target.matches(row.state, row.meta)


def _marked(session: Session, dataset: Dataset, plan: Plan, going: Going) -> Plan:
    """Have new runs and queues pass over the rows from here on, and take their meta values out of every census."""
    lock_dataset(session, dataset)
    dataset.erased = _joined([*dataset.erased, *plan.spans])
    versions = select(DatasetVersion, DatasetVersion.stored_census).where(DatasetVersion.dataset_id == dataset.id)
    for version, census in session.execute(versions).all():
        columns = census.get("meta", {})
        meta = {key: column and _counts_left(version, key, column, going) for key, column in columns.items()}
        if meta != columns:
            version.stored_census = census | {"meta": meta}
    return plan


def _counts_left(version: DatasetVersion, key: str, column: dict[str, Any], going: Going) -> dict[str, Any]:
    left = ((value, rows - going(version, pair(key, value), rows)) for value, rows in column["values"])
    staying = [[value, rows] for value, rows in left if rows and value != ERASED]
    erased = sum(rows for _, rows in column["values"]) - sum(rows for _, rows in staying)
    return column | {"values": staying + [[ERASED, erased]] * bool(erased)}


def _joined(spans: Iterable[Sequence[int]]) -> Spans:
    joined: Spans = []
    for start, stop in sorted(map(tuple, spans)):
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], stop)
        else:
            joined.append([start, stop])
    return joined
