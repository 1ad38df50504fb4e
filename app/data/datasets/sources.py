"""Where each of a row's labels came from."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.datasets import Correction, DatasetVersion, LabelSource, Row
from app.data.datasets.rows import StoredRow, uploads_between
from jevboard.formats.spelling import Names


def sources_of(
    session: Session, version: DatasetVersion, rows: Sequence[StoredRow]
) -> dict[int, dict[str, LabelSource]]:
    """Give the source of each label, by position and then by the label's key, for up to a page of a version's rows."""
    positions = [row.position for row in rows]
    uploaded = _as_uploaded(session, version.dataset_id, positions)
    sources = {row.position: dict.fromkeys(row.labels, uploaded.get(row.position, LabelSource.FILE)) for row in rows}
    changes = select(Correction.position, Correction.question, Correction.source).where(
        Correction.dataset_id == version.dataset_id,
        among(Correction.position.expression, positions),
        Correction.version <= version.number,
    )
    for position, qid, source in session.execute(changes.order_by(Correction.id)):
        if source and (key := Names(sources[position]).find(qid)) is not None:
            sources[position][key] = source
    return sources


def _as_uploaded(session: Session, dataset_id: int, positions: list[int]) -> dict[int, LabelSource]:
    """Give the sources of those rows whose first labels did not come from a file."""
    if not positions:
        return {}
    found: dict[int, LabelSource] = {}
    for upload_id, start in uploads_between(session, dataset_id, min(positions), max(positions)):
        wanted = Row.upload_id == upload_id, among(Row.number.expression, [at - start for at in positions])
        rows = session.execute(select(Row.number, Row.source).where(*wanted))
        found |= {start + number: source for number, source in rows if source}
    return found
