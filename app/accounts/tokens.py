"""API tokens. A token is shown once, when it is made."""

import secrets
from datetime import datetime

from sqlalchemy.orm import Session

from app.db.tables.accounts import Token
from app.db.tables.projects import Project
from app.kit.actors import Actor, Role, audit, digest

PREFIX = "jvb_"


def create_token(
    session: Session,
    actor: Actor,
    name: str,
    role: Role,
    project: Project | None = None,
    expires_at: datetime | None = None,
) -> tuple[Token, str]:
    secret = PREFIX + secrets.token_urlsafe(32)
    token = Token(
        name=name,
        role=role,
        project_id=project.id if project else None,
        digest=digest(secret),
        prefix=secret[: len(PREFIX) + 4],
        author=actor.name,
        expires_at=expires_at,
    )
    session.add(token)
    session.flush()
    audit(session, actor, "token.created", f"{name}, with the {role} role", project)
    return token, secret
