from typing import Annotated

from app.db.tables.audits import Audit
from app.kit.lookup import from_path

PathAudit = Annotated[Audit, from_path(Audit, "audit_id")]
