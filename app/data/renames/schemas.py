from pydantic import BaseModel, Field

from app.core.kit.inputs import Body, Name
from app.core.kit.lookup import Id


class Renaming(Body):
    question_set_id: Id
    question: str
    options: dict[str, Name] = Field({}, description="Old name to new. Options that end with one name are merged.")
    name: Name | None = Field(None, description="Of the new question set.")
    version: Id | None = Field(None, description="Refuse unless this is still the dataset's latest version.")
    force: bool = Field(False, description="Go ahead though a monitor checks this dataset with the old options.")


class Renamed(BaseModel):
    """`changed` counts the rows whose label followed."""

    question_set_id: int
    version: int
    changed: int
