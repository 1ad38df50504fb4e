"""Revisions and channels as the API takes and gives them."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session, object_session

from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import PRODUCTION, Channel, MoveKind, Revision
from app.core.kit.inputs import Body, Note, Shown
from app.core.kit.lookup import LARGEST_ID, Id
from app.projects.service import Slug
from app.publishing.revisions.channels import last_move, listed_fetches, rollback_target
from app.publishing.serving.service import etag_of
from jevboard.evals.applying import leading_gates
from jevboard.evals.contract import FileGate, gates_in
from jevboard.evals.evidence import floor_of
from jevboard.evals.goals import Goal
from jevboard.evals.readers import Diff, Verdict, hazards, reader_verdicts
from jevboard.evals.recommend import Gate
from jevboard.formats.thresholds import MAX_THRESHOLDS_BYTES
from jevboard.jev.connections import DEFAULT_CONNECTION

MAX_IMPORT_BYTES = MAX_THRESHOLDS_BYTES + 2**20


Replaces = Annotated[
    int | None,
    Field(ge=0, le=LARGEST_ID, description="Refuse unless the channel still serves this revision, or with 0 none."),
]


class Expectation(Body):
    replaces: Replaces = None


class Destination(Expectation):
    channel: Slug = PRODUCTION
    note: Note = ""
    force: bool = Field(False, description="Go ahead though a gate is dropped or a needed composite is missing.")
    reuse: bool = Field(False, description="Where this file is already served, answer 200 with that revision.")


class Publication(Destination, Goal):
    run_id: Id


class Pointer(Expectation):
    revision: Id


class NewPause(Body):
    note: Note = ""


class Resumption(NewPause, Expectation):
    pause_id: Id | None = Field(None, description="Refuse if the channel has been paused anew since this pause.")


class RevisionOut(BaseModel):
    """An imported revision has no run or goal. `warnings` say what could break a reader, or taint its labels."""

    revision: int
    created_at: datetime
    author: str
    note: str
    run_id: int | None
    goal: dict[str, Any] | None
    model: str
    connection: str = Field(description="The one that its gates were measured on; `default` for an imported file.")
    etag: str
    channels: list[str]
    gates: list[FileGate]
    leading: list[str] = Field(description="The gates that a row must pass to be acted on.")
    promise: dict[str, float] = Field(description="The floor of each leading gate, which health holds it to.")
    readers: list[Verdict]
    warnings: list[str]

    @classmethod
    def of(cls, revision: Revision, channels: list[Channel]) -> Self:
        session = object_session(revision)
        run = session.get(Run, revision.run_id) if session and revision.run_id else None
        return cls(
            revision=revision.number,
            created_at=revision.created_at,
            author=revision.author,
            note=revision.note,
            run_id=revision.run_id,
            goal=revision.goal,
            model=revision.document["model"],
            connection=run.connection if run else DEFAULT_CONNECTION,
            etag=etag_of(revision.content),
            channels=[channel.name for channel in channels if channel.revision_id == revision.id],
            gates=gates_in(revision.document),
            leading=[gate.name for gate in leading_gates(revision.document)],
            promise={gate.name: floor_of(gate) for gate in leading_gates(revision.document)},
            readers=reader_verdicts(revision.document),
            warnings=hazards(None, revision.document) + (run.caveats if run else []),
        )


class PauseOut(Shown):
    id: int
    created_at: datetime
    author: str
    note: str


class FetchOut(Shown):
    fetcher: str
    revision: int
    paused: bool = Field(description="Whether it got the paused file, which has no gates.")
    fetched_at: datetime
    client: str | None


class ChannelOut(BaseModel):
    """`rollback_to` is the revision that a rollback would serve. `warnings` say what a move just made could break."""

    name: str
    revision: int
    moved_at: datetime
    moved_by: str
    rollback_to: int | None
    paused: bool
    pause: PauseOut | None
    last_fetch: FetchOut | None
    warnings: list[str]

    @classmethod
    def of(cls, session: Session, channel: Channel, warnings: list[str] | None = None) -> Self:
        fetch = session.scalar(listed_fetches(channel).limit(1))
        return cls(
            name=channel.name,
            revision=channel.revision.number,
            moved_at=channel.moved_at,
            moved_by=last_move(session, channel).author,
            rollback_to=rollback_target(session, channel),
            paused=channel.pause is not None,
            pause=PauseOut.model_validate(channel.pause) if channel.pause else None,
            last_fetch=FetchOut.model_validate(fetch) if fetch else None,
            warnings=warnings or [],
        )


class MoveOut(Shown):
    id: int
    created_at: datetime
    channel: str
    revision: int
    previous: int | None
    action: MoveKind
    author: str


class PreviewOut(Shown):
    """`refusals` stop publishing whatever is asked; `hazards` stop it unless it is forced."""

    channel: str
    serving: int | None
    diff: Diff
    readers: list[Verdict]
    hazards: list[str]
    cautions: list[str] = Field(description="What pages ask about, such as a gate under its goal. The API goes on.")
    refusals: list[str] = Field(default_factory=list)
    tries: int = Field(1, description="How many wordings and models have been tried on the run's rows.")
    relabeled: int = Field(0, description="How many of the run's labels were changed to agree with the model.")
    gates_without_relabels: list[Gate] = Field(default_factory=list)
    document: dict[str, Any]
