from datetime import datetime

from app.core.db.tables.monitors import AlertKind, AlertStatus
from app.core.kit.inputs import Shown


class AlertOut(Shown):
    """`check_id` and `reasons` are those of the latest of its `failures`. One of the traffic has no check."""

    id: int
    kind: AlertKind
    status: AlertStatus
    channel: str
    revision: int | None
    monitor_id: int | None
    check_id: int | None
    reasons: list[str]
    failures: int
    created_at: datetime
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    resolved_at: datetime | None
    resolution: str | None


class ModelChangeOut(Shown):
    id: int
    model: str
    before: str
    after: str
    revision: int
    created_at: datetime
