from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from app.core.db.tables.accounts import Role, TokenStatus
from app.core.db.tables.base import now
from app.core.kit.inputs import Body, Name, Shown

MOST_DAYS = 36500


def _in_future(moment: datetime) -> datetime:
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not now() < moment <= now() + timedelta(days=MOST_DAYS):
        raise ValueError("use a time in the next 100 years, or leave it out for a token that never expires")
    return moment.astimezone(UTC)


class NewToken(Body):
    name: Name
    role: Role
    project: Name | None = Field(None, description="The slug of the one project that it may reach.")
    expires_at: Annotated[datetime, AfterValidator(_in_future)] | None = Field(None, description="UTC, if no zone.")


class TokenOut(Shown):
    id: int
    name: str
    role: Role
    project: str | None = Field(validation_alias="project_slug")
    prefix: str
    status: TokenStatus
    author: str
    owner_id: int | None = Field(description="The user who made it, in person or through another token.")
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class NewTokenOut(TokenOut, validate_by_name=True):
    token: str
