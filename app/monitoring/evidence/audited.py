"""What audits found of the decisions that were acted on, for lists and reports. Every labeled row counts here."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.evidence import EvidenceBatch
from app.monitoring.evidence.service import batch_of
from jevboard.evals.arrays import Floats, Ints, Mask
from jevboard.evals.evidence import NOT_COVERED, WRONG
from jevboard.evals.proof import Estimate, estimate, microseconds


@dataclass(frozen=True)
class AuditedFigures:
    """`labeled` counts the labeled rows, and `accuracy` is of those that were acted on, if there are any."""

    labeled: int = 0
    accuracy: Estimate | None = None


def figures_of_audits(session: Session, audit_ids: Collection[int]) -> defaultdict[int, AuditedFigures]:
    """Give each audit's own figures, by its id."""
    stored: dict[int, list[EvidenceBatch]] = defaultdict(list)
    for each in session.scalars(select(EvidenceBatch).where(EvidenceBatch.audit_id.in_(audit_ids))):
        stored[each.audit_id or 0].append(each)
    return defaultdict(AuditedFigures, {id_: _figures(own) for id_, own in stored.items()})


def figures_of_period(
    session: Session, project_id: int, channel: str, start: datetime | None, end: datetime | None
) -> AuditedFigures:
    """Give the figures of a channel's decisions from `start` until before `end`, without audits that prove nothing."""
    query = select(EvidenceBatch).filter_by(project_id=project_id, channel=channel).where(EvidenceBatch.proves)
    if start:
        query = query.where(EvidenceBatch.last_at >= start)
    if end:
        query = query.where(EvidenceBatch.first_at < end)
    return _figures(session.scalars(query), start, end)


def within(at: Ints, start: datetime | None, end: datetime | None) -> Mask:
    return (at >= (microseconds(start) if start else at)) & (at < (microseconds(end) if end else at + 1))


def _figures(
    stored: Iterable[EvidenceBatch], start: datetime | None = None, end: datetime | None = None
) -> AuditedFigures:
    """Sum up some batches. A row was acted on if each gate of the promise covered it, and right if each was right."""
    labeled = 0
    parts: list[tuple[Mask, Floats, Ints]] = []
    for each in stored:
        batch = batch_of(each)
        batch = batch.take(within(batch.at, start, end))
        labeled += len(batch.at)
        if marks := [batch.marks[name] for name in each.promised if name in batch.marks]:
            acted, wrong = (np.array(marks) != NOT_COVERED).all(axis=0), (np.array(marks) == WRONG).any(axis=0)
            weights = np.full(len(batch.at), batch.stands_for)
            for name, weight in batch.weights.items():
                weights[batch.covered(name)] = weight
            parts.append((~wrong[acted], weights[acted], batch.at[acted]))
    return AuditedFigures(labeled, estimate(*map(np.concatenate, zip(*parts, strict=True))) if parts else None)
