from datetime import datetime

from pydantic import Field

from app.access.accounts.users import ProjectRoles
from app.core.db.tables.accounts import Role, RoleSource
from app.core.kit.inputs import Body, Shown
from app.core.kit.lookup import Id
from app.core.settings import UserRole


class UserChange(Body):
    role: UserRole | None = None
    disabled: bool | None = None
    revoke_tokens: bool = Field(False, description="Also revoke every token that they made.")
    projects: ProjectRoles = None
    disconnect_sso: bool = Field(False, description="Forget who they are to the OpenID provider.")


class UserOut(Shown):
    id: int
    email: str
    role: Role
    role_source: RoleSource
    disabled: bool
    created_at: datetime
    signed_in_at: datetime | None
    projects: dict[str, Role] | None
    single_sign_on: bool


class LinkOut(Shown):
    id: int
    email: str
    role: Role
    projects: dict[str, Role] | None
    author: str
    created_at: datetime
    expires_at: datetime


class NewLinkOut(LinkOut):
    url: str


class ResetIn(Body):
    user_id: Id


class AuditEntryOut(Shown):
    id: int
    created_at: datetime
    actor: str
    action: str
    project: str | None
    detail: str
