import re
from typing import Annotated

from anyascii import anyascii
from pydantic import AfterValidator, Field
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.kit.errors import Conflict
from app.core.kit.inputs import Body, Name
from jevboard.errors import InputError

_SLUG = r"[a-z0-9][a-z0-9_-]{0,62}"


def is_slug(text: str) -> bool:
    return re.fullmatch(_SLUG, text) is not None


def _is_slug(text: str) -> str:
    if not is_slug(text):
        raise ValueError("use up to 63 lower-case letters, digits, hyphens and underscores, such as ticket-routing")
    return text


# A name that goes in URLs: a project's or a channel's.
Slug = Annotated[str, AfterValidator(_is_slug), Field(json_schema_extra={"pattern": f"^{_SLUG}$"})]


class NewProject(Body):
    slug: Slug | None = Field(None, description="By default it is made from the name, in Latin letters.")
    name: Name | None = None


def create_project(session: Session, new: NewProject) -> Project:
    if not (new.slug or new.name):
        raise InputError("Give the project a name or a slug.")
    slug = new.slug or "-".join(re.findall(r"[a-z0-9]+", anyascii(new.name or "").lower()))[:63] or "project"
    project = Project(slug=slug, name=new.name or slug)
    session.add(project)
    try:
        session.flush()
    except IntegrityError:
        raise Conflict(f"There is already a project {slug!r}. Choose another slug.") from None
    return project
