"""Clearing away what an import leaves when its process dies, or its user walks off."""

from datetime import timedelta

from sqlalchemy import or_, select

from app.datasets import staging, uploads
from app.db.engine import transaction
from app.db.tables.base import now
from app.db.tables.datasets import Upload
from app.jobs.registry import Job, reconciler, task

DISCARD = "discard upload"
ABANDONED_AFTER = timedelta(minutes=10)

task(DISCARD)(uploads.discard)


@reconciler
def abandoned_uploads() -> list[Job]:
    silent = or_(Upload.touched_at.is_(None), Upload.touched_at < now() - ABANDONED_AFTER)
    with transaction() as session:
        staging.sweep(session)
        loose = session.scalars(select(Upload.id).where(Upload.dataset_id.is_(None), silent))
        return [Job(DISCARD, upload_id, lane=DISCARD, timeout=3600) for upload_id in loose]
