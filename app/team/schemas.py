from datetime import datetime

from app.db.tables.accounts import Role
from app.kit.inputs import Body, Shown
from app.kit.lookup import Id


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
