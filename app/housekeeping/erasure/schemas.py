from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import Field

from app.core.db.tables.erasures import ErasureKind
from app.core.kit.inputs import Shown
from app.housekeeping.erasure.targets import Target


class NewErasure(Target):
    dry_run: bool = Field(False, description="Only count, and show the first matches.")
    at_most: int | None = Field(None, ge=0, description="Refuse with 409 if more rows and decisions than this match.")


class Found(NamedTuple):
    """A row or a decision that matches. `key` is the caller's id for a decision."""

    place: str
    path: str
    state: Any
    meta: dict[str, Any]
    key: str | None = None
    sealed: bool = False


class Match(Shown):
    place: str
    path: str
    state: Any
    meta: dict[str, Any]
    field: str = Field(description="Where it matches, such as `state`, `state.body`, `meta.customer` or `id`.")
    before: str = Field(description="The words that come before `matched` there.")
    matched: str
    after: str


class Copies(Shown):
    project: str
    rows: int
    decisions: int


class Preview(Shown):
    id: None = None
    status: Literal["done"] = "done"
    rows: int = Field(description="Of datasets, in any version, and of imported runs.")
    decisions: int
    notes: int = Field(description="Notes, reasons, names, errors and log entries that have the words.")
    waiting_files: int = Field(description="Uploads that have not been imported. All of them are removed.")
    examples: list[Match]
    near_misses: int = Field(description="Rows and decisions that stay, since the text is only inside longer words.")
    longer_words: list[str] = Field(description="The most common of those words.")
    elsewhere: list[Copies] = Field(description="In the other projects that the caller may see. These are not erased.")
    warnings: list[str] = Field(description="What it cannot reach.")


class ErasureOut(Shown):
    id: int
    status: Literal["running", "done"]
    kind: ErasureKind
    dataset_id: int | None = Field(description="The one that is emptied.")
    rows: int
    decisions: int
    warnings: list[str] = Field(description="What it cannot reach.")
    author: str
    job_id: int | None
    created_at: datetime
    finished_at: datetime | None
