from datetime import datetime

from app.core.kit.inputs import Shown


class AuditEntryOut(Shown):
    id: int
    created_at: datetime
    actor: str
    action: str
    project: str | None
    detail: str
