from datetime import datetime

from pydantic import Field

from app.accounts.users import UserRole
from app.db.tables.accounts import Role
from app.kit.inputs import Body, Shown
from app.kit.lookup import Id


class UserChange(Body):
    role: UserRole | None = None
    disabled: bool | None = None
    revoke_tokens: bool = Field(False, description="Also revoke every token that they made.")


class UserOut(Shown):
    id: int
    email: str
    role: Role
    disabled: bool
    created_at: datetime
    signed_in_at: datetime | None


class LinkOut(Shown):
    id: int
    email: str
    role: Role
    author: str
    created_at: datetime
    expires_at: datetime


class NewLinkOut(LinkOut):
    url: str


class ResetIn(Body):
    user_id: Id
