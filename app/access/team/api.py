from app.access.accounts import links, users
from app.access.team import activity, service
from app.access.team.schemas import AuditEntryOut, LinkOut, NewLinkOut, ResetIn, UserChange, UserOut
from app.core.db.tables.accounts import Link, LinkPurpose
from app.core.kit.access import Admin, ServerAdmin, api_router
from app.core.kit.lookup import Db
from app.core.kit.paging import Page, Paged, page_of

router = api_router("Team")


def _issued(link: Link, url: str) -> NewLinkOut:
    return NewLinkOut(**dict(LinkOut.model_validate(link)), url=url)


@router.get("/users")
def list_users(_: ServerAdmin, session: Db, window: Paged) -> Page[UserOut]:
    """List the users."""
    return page_of(session, users.listed_users(), window).map(UserOut.model_validate)


@router.get("/users/{user_id}")
def read_user(_: ServerAdmin, session: Db, user_id: int) -> UserOut:
    """Read a user."""
    return UserOut.model_validate(users.find_user(session, user_id))


@router.patch("/users/{user_id}")
def change_user(actor: ServerAdmin, session: Db, user_id: int, change: UserChange) -> UserOut:
    """Change a user's role or projects, disable or enable them, or revoke tokens; 409 if no admin would remain."""
    return UserOut.model_validate(service.change_user(session, actor, users.find_user(session, user_id), change))


@router.post("/invitations", status_code=201)
def invite(actor: ServerAdmin, session: Db, new: users.Invitation) -> NewLinkOut:
    """Make a one-time link that creates an account. Its `url` is shown only here."""
    return _issued(*links.invite(session, actor, new))


@router.get("/invitations")
def list_invitations(_: ServerAdmin, session: Db, window: Paged) -> Page[LinkOut]:
    """List the invitations that can still be used."""
    return page_of(session, links.waiting(LinkPurpose.INVITATION), window).map(LinkOut.model_validate)


@router.get("/invitations/{link_id}")
def read_invitation(_: ServerAdmin, session: Db, link_id: int) -> LinkOut:
    """Read an invitation that can still be used."""
    return LinkOut.model_validate(links.find_waiting(session, LinkPurpose.INVITATION, link_id))


@router.delete("/invitations/{link_id}", status_code=204)
def withdraw_invitation(actor: ServerAdmin, session: Db, link_id: int) -> None:
    """Withdraw an invitation."""
    links.withdraw(session, actor, LinkPurpose.INVITATION, link_id)


@router.post("/password-resets", status_code=201)
def reset_password(actor: ServerAdmin, session: Db, reset: ResetIn) -> NewLinkOut:
    """Make a one-time link that sets a user's password. Its `url` is shown only here."""
    return _issued(*links.reset_link(session, actor, users.find_user(session, reset.user_id)))


@router.get("/password-resets")
def list_password_resets(_: ServerAdmin, session: Db, window: Paged) -> Page[LinkOut]:
    """List the password resets that can still be used."""
    return page_of(session, links.waiting(LinkPurpose.RESET), window).map(LinkOut.model_validate)


@router.get("/password-resets/{link_id}")
def read_password_reset(_: ServerAdmin, session: Db, link_id: int) -> LinkOut:
    """Read a password reset that can still be used."""
    return LinkOut.model_validate(links.find_waiting(session, LinkPurpose.RESET, link_id))


@router.delete("/password-resets/{link_id}", status_code=204)
def withdraw_password_reset(actor: ServerAdmin, session: Db, link_id: int) -> None:
    """Withdraw a password reset."""
    links.withdraw(session, actor, LinkPurpose.RESET, link_id)


@router.get("/audit")
def list_audit_entries(actor: Admin, session: Db, wanted: activity.Filtered, window: Paged) -> Page[AuditEntryOut]:
    """List the audit log, newest first."""
    return page_of(session, activity.listed_entries(actor, wanted), window).map(AuditEntryOut.model_validate)


@router.get("/audit/{entry_id}")
def read_audit_entry(actor: Admin, session: Db, entry_id: int) -> AuditEntryOut:
    """Read an entry of the audit log."""
    return AuditEntryOut.model_validate(activity.find_entry(session, actor, entry_id))
