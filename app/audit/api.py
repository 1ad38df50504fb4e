from app.accounts.records import by_id
from app.audit import service
from app.audit.schemas import AuditEntryOut
from app.db.tables.accounts import AuditEntry
from app.kit.access import ServerAdmin, api_router
from app.kit.lookup import Db
from app.kit.paging import Page, Paged, page_of

router = api_router("Audit log")


@router.get("/audit")
def list_audit_entries(_: ServerAdmin, session: Db, wanted: service.Filtered, window: Paged) -> Page[AuditEntryOut]:
    """List the audit log, newest first."""
    return page_of(session, service.listed_entries(wanted), window).map(AuditEntryOut.model_validate)


@router.get("/audit/{entry_id}")
def read_audit_entry(_: ServerAdmin, session: Db, entry_id: int) -> AuditEntryOut:
    """Read an entry of the audit log."""
    return AuditEntryOut.model_validate(by_id(session, AuditEntry, entry_id, "audit entry"))
