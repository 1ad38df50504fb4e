from fastapi import Request, Response

from app.access.accounts import cookies, logins, users
from app.access.accounts.schemas import CallerOut, PasswordChange
from app.core.db.tables.projects import Project
from app.core.kit.access import ViewerOrLabeler, api_router
from app.core.kit.lookup import Db

router = api_router("Team")


@router.get("/account")
def read_account(actor: ViewerOrLabeler, session: Db) -> CallerOut:
    """Say who is calling, with what role, and which projects they are limited to."""
    project = session.get(Project, actor.project_id) if actor.project_id else None
    projects = users.find_user(session, actor.user_id).projects if actor.user_id else None
    return CallerOut(
        name=actor.name,
        role=actor.role,
        user_id=actor.user_id,
        projects=projects,
        project=project.slug if project else None,
    )


@router.post("/account/password", status_code=204)
def change_own_password(
    request: Request, response: Response, actor: ViewerOrLabeler, session: Db, change: PasswordChange
) -> None:
    """Change the signed-in user's password, and end their other logins."""
    user = logins.change_password(session, actor, change, cookies.visitor_of(request))
    cookies.let_in(request, session, user, response)
