"""The labels that finished audits gave to decisions, with any corrections since."""

from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.projects import Project
from app.data.datasets.rows import find_version, in_pages, read_at
from app.data.datasets.sealed import rows_without, unopened_seal_of
from app.monitoring.audits.rows import decision_days, state_of
from jevboard.formats.hashes import pairing_hash

Labels = dict[str, Any]
Labeled = dict[tuple[str, str], Labels]  # by the state's hash and the decision's day


class AuditLabels:
    """A drawn decision has the labels of the first labeled row that audits made of the same state on the same day.

    `drawn` has the ids of the drawn decisions.
    """

    def __init__(self, session: Session, project: Project) -> None:
        self.drawn: dict[int, Labeled] = {}
        kept_from = project.pruned_to.date().isoformat() if project.pruned_to else ""
        labeled_in = cache(lambda dataset_id: _labeled(session, session.get_one(Dataset, dataset_id), kept_from))
        audits = select(Audit.dataset_id, Audit.drawn, Audit.last_at).where(Audit.project_id == project.id)
        for dataset_id, drawn, last_at in session.execute(audits).all():
            if dataset_id and last_at.date().isoformat() >= kept_from:
                self.drawn |= dict.fromkeys(drawn, labeled_in(dataset_id))

    def of(self, decision_id: int, key: str, at: datetime, state_json: str | None) -> Labels | None:
        labeled = self.drawn.get(decision_id)
        return labeled.get((pairing_hash(state_of(key, state_json)), at.date().isoformat())) if labeled else None


def _labeled(session: Session, dataset: Dataset, kept_from: str) -> Labeled:
    version, days, labeled = find_version(session, dataset), decision_days(session, dataset), Labeled()
    for page in in_pages(sorted(position for position, day in days.items() if day >= kept_from)):
        for row in rows_without(unopened_seal_of(session, dataset.id), read_at(session, version, page).values()):
            if row.labels:
                labeled.setdefault((row.state_hash, days[row.position]), row.labels)
    return labeled
