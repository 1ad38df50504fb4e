from app.core.db.tables.accounts import Role
from app.core.kit.inputs import Body, Shown


class CallerOut(Shown):
    name: str
    role: Role
    user_id: int | None
    project: str | None
    projects: dict[str, Role] | None


class PasswordChange(Body):
    current_password: str
    new_password: str
