from app.access.activity import service
from app.access.activity.schemas import AuditEntryOut
from app.core.kit.access import Admin, api_router
from app.core.kit.lookup import Db
from app.core.kit.paging import Page, Paged, page_of

router = api_router("Audit log")


@router.get("/audit")
def list_audit_entries(actor: Admin, session: Db, wanted: service.Filtered, window: Paged) -> Page[AuditEntryOut]:
    """List the audit log, newest first."""
    return page_of(session, service.listed_entries(actor, wanted), window).map(AuditEntryOut.model_validate)


@router.get("/audit/{entry_id}")
def read_audit_entry(actor: Admin, session: Db, entry_id: int) -> AuditEntryOut:
    """Read an entry of the audit log."""
    return AuditEntryOut.model_validate(service.find_entry(session, actor, entry_id))
