from typing import Annotated

from app.core.db.tables.audits import Audit
from app.core.kit.lookup import from_path

PathAudit = Annotated[Audit, from_path(Audit, "audit_id")]
