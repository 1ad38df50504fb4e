"""Runs, and the answers that they share."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Text, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates

from app.core.db.selection import Selection, SelectionText
from app.core.db.tables.base import NEW_IDS, Base, BigId, JsonList, JsonObject, JsonText, OneOf, ProjectRecord
from app.core.db.tables.datasets import DatasetVersion
from jevboard.evals.usage import cost_of
from jevboard.jev.connections import DEFAULT_CONNECTION


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class RunPurpose(StrEnum):
    """What a run is for. Rescoring or retrying a run keeps its purpose."""

    EXPERIMENT = "experiment"  # a person's run of a dataset, or an imported one
    MONITOR = "monitor"  # a monitor's run, often of the newest rows alone
    TRIAL = "trial"  # rows that the workbench picked to try a rewording on, which are no random sample
    SEALED = "sealed"  # the sealed share of a dataset, to certify the wording that won on the rest
    SAMPLE = "sample"  # rows that were drawn at random and labeled
    AUDIT = "audit"  # decisions that were drawn from production and labeled
    CANDIDATE = "candidate"  # answers that a candidate works from; it publishes from a sample of its own

    @property
    def picks_rows(self) -> bool:
        """Whether the rows are chosen one by one, and are not a whole stretch of the dataset."""
        return self not in (RunPurpose.EXPERIMENT, RunPurpose.MONITOR)


class RunKind(StrEnum):
    """Where a run's answers come from."""

    ASK = "ask"  # the model, or the cache
    IMPORT = "import"  # a jev-eval cache
    RESCORE = "rescore"  # the source run, whose rows it shares
    RETRY = "retry"  # the source run, and the model for what that run left unanswered
    SAMPLE = "sample"  # the source run, copied for the selected rows
    AUDIT = "audit"  # the replies that production logged


UNFINISHED = (RunStatus.QUEUED, RunStatus.RUNNING)


class Run(ProjectRecord):
    """A selection of a dataset version's rows, answered under a question set and a model, for a purpose."""

    __tablename__ = "runs"

    name: Mapped[str]
    purpose: Mapped[RunPurpose] = mapped_column(OneOf(RunPurpose))
    selection: Mapped[Selection] = mapped_column(SelectionText)
    rows: Mapped[int]  # how many the selection has; setting the selection sets it
    kind: Mapped[RunKind] = mapped_column(OneOf(RunKind))
    status: Mapped[RunStatus] = mapped_column(OneOf(RunStatus), index=True)
    # While a job imports or deletes it, or only its rows are kept. It is cancelled too, so that nothing works on it.
    hidden: Mapped[bool] = mapped_column(default=False, server_default=false())
    error: Mapped[str | None]
    refused: Mapped[bool] = mapped_column(default=False)  # it failed on its model or questions, which cannot change
    author: Mapped[str]
    dataset_version_id: Mapped[int | None] = mapped_column(
        ForeignKey("dataset_versions.id", ondelete="CASCADE"), index=True
    )
    question_set_id: Mapped[int | None] = mapped_column(ForeignKey("question_sets.id", ondelete="CASCADE"))
    # The run whose answers it was made from. For a run that asks, the run that it is to be compared with.
    source_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    # A rescored run shares the rows of `holder_id`, which are kept for it even once that run is deleted.
    holder_id: Mapped[int | None] = mapped_column(index=True)
    # The first run of the line of corrections that led to a rescored one. It may have been deleted.
    origin_id: Mapped[int | None] = mapped_column(index=True)
    questions: Mapped[JsonObject]
    as_sent: Mapped[bool] = mapped_column(default=True)
    model: Mapped[str]
    connection: Mapped[str] = mapped_column(default=DEFAULT_CONNECTION, server_default=DEFAULT_CONNECTION)
    fresh: Mapped[bool] = mapped_column(default=False)
    # It asks every question of every row, and not only those that the row has a label for.
    unlabeled: Mapped[bool] = mapped_column(default=False, server_default=false())
    reuses: Mapped[JsonList] = mapped_column(default=list)  # ids of runs whose answers it takes though it is fresh
    price: Mapped[float]
    max_cost: Mapped[float | None]
    # What must be said of its labels beside any figure.
    caveats: Mapped[JsonList] = mapped_column(default=list, server_default="[]")
    # A check found its rows unlike the traffic, so no page offers to pick gates on them.
    biased: Mapped[bool] = mapped_column(default=False, server_default=false())
    meta_fields: Mapped[JsonList] = mapped_column(default=list)
    # For a candidate's run: the only rows that a gate may cover, and its place among what was tried on these rows.
    reach: Mapped[Selection | None] = mapped_column(SelectionText)
    candidate_number: Mapped[int | None]

    endpoint: Mapped[str | None]  # what its answers are cached under, which its connection gave when it asked
    version: Mapped[str | None]  # the model version whose cached answers it may reuse, once that is known
    answered_by: Mapped[JsonList] = mapped_column(default=list)
    pinned_model: Mapped[str | None]  # once done, the one version that answered, if the connection takes its name
    # The questions with an answer that was scored by its top probability, and those with one that has a confidence.
    # Once the run is done, no question is in both.
    substituted: Mapped[JsonList] = mapped_column(default=list, server_default="[]")
    with_confidence: Mapped[JsonList] = mapped_column(default=list, server_default="[]")
    rows_done: Mapped[int] = mapped_column(default=0)
    rows_rejected: Mapped[int] = mapped_column(default=0)
    rows_unanswered: Mapped[int] = mapped_column(default=0)
    calls: Mapped[int] = mapped_column(default=0)
    calls_unmetered: Mapped[int] = mapped_column(default=0)  # `input_tokens` has an estimate for these
    input_tokens: Mapped[int] = mapped_column(BigInteger, default=0)
    cursor: Mapped[int] = mapped_column(default=0)  # every row before this position is stored
    health: Mapped[JsonObject] = mapped_column(default=dict)
    rate: Mapped[float | None]  # rows a second, lately
    active_at: Mapped[datetime | None]  # when a worker was last at it
    usage: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    # When the first of its answers existed, in this run or in the one that it was made from.
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    dataset_version: Mapped[DatasetVersion | None] = relationship()

    @property
    def dataset_id(self) -> int | None:
        return self.dataset_version.dataset_id if self.dataset_version else None

    @property
    def via(self) -> str:
        """What follows a model's name to say that it was not asked on the default connection."""
        return "" if self.connection in (None, DEFAULT_CONNECTION) else f" via {self.connection}"

    @validates("selection")
    def _count_rows(self, _: str, selection: Selection) -> Selection:
        self.rows = len(selection)
        return selection

    @property
    def positions(self) -> Sequence[int]:
        """The positions of the run's rows in its dataset, in ascending order."""
        return self.selection.positions

    @property
    def seal_id(self) -> int | None:
        """The seal whose rows the run passes over, or asks alone if that is its purpose."""
        return self.selection.seal_id

    @property
    def monitored(self) -> bool:
        """Whether a monitor started this very run, and so reports its failure."""
        return self.purpose == RunPurpose.MONITOR and self.kind == RunKind.ASK

    @property
    def rows_id(self) -> int:
        """The `run_id` of this run's RunRows, and of the RunArrays that do not depend on its labels."""
        return self.holder_id or self.id

    def array_name(self, name: str) -> str:
        """Name an array that has an entry for each row. A rescored run with fewer rows needs one of its own."""
        fewer = self.holder_id and self.dataset_version and self.dataset_version.removals
        return f"{name} of {self.rows}" if fewer else name

    @property
    def cost(self) -> float:
        """What this run paid."""
        return cost_of(self.input_tokens, self.price)

    @property
    def capped(self) -> bool:
        """Whether the run paused at its spending cap. A pause by a person has no reason recorded."""
        return self.status == RunStatus.PAUSED and self.error is not None


class RunRow(Base):
    """A run's answers to one row.

    `answers` maps question id to answer id and `errors` to the reason that there is none, as JSON text.
    `scores` is derived from those and the labels. An imported row has no dataset, so `imported` keeps its pairing hash,
    size, labels and meta.
    """

    __tablename__ = "run_rows"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    scores: Mapped[bytes]
    answers: Mapped[str] = mapped_column(Text)
    errors: Mapped[str | None] = mapped_column(Text)
    rejected: Mapped[bool]
    imported: Mapped[str | None] = mapped_column(Text)


class RunArrays(Base):
    """What is derived from a finished run's rows, in NumPy's .npz format: columns, counts and changed labels."""

    __tablename__ = "run_arrays"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class Call(Base):
    """One request to the model. It outlives the run that paid for it, so `run_id` is no foreign key."""

    __tablename__ = "calls"

    id: Mapped[int] = mapped_column(BigId, primary_key=True)
    run_id: Mapped[int]
    version: Mapped[str | None]
    input_tokens: Mapped[int | None]
    seconds: Mapped[float | None]
    request_id: Mapped[str | None]
    made_at: Mapped[datetime]


class Answer(Base):
    """A cached answer. `key` hashes the endpoint, version, state and question; without a key it is never reused."""

    __tablename__ = "answers"

    id: Mapped[int] = mapped_column(BigId, primary_key=True)
    call_id: Mapped[int] = mapped_column(BigId, ForeignKey("calls.id"))
    key: Mapped[bytes | None] = mapped_column(index=True)
    body: Mapped[str] = mapped_column(Text)


class ModelName(Base):
    """The version that last answered to a requested name; None where the server did not say."""

    __tablename__ = "model_names"

    endpoint: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str | None]
    seen_at: Mapped[datetime]
    # For a version's own name: the last call that asked for it was answered by that version.
    taken: Mapped[bool] = mapped_column(default=False, server_default=false())


class Pace(Base):
    """What a pacer must remember from one slice of work to the next."""

    __tablename__ = "paces"

    connection: Mapped[str] = mapped_column(primary_key=True)
    rate: Mapped[float | None]  # None at the full limit
    hold_until: Mapped[float]
    held_by: Mapped[str | None]  # the response that last asked for a hold
    held_at: Mapped[datetime | None]


class MissKind(StrEnum):
    LABEL_NOISE = "label_noise"
    MODEL_ERROR = "model_error"
    BOUNDARY_FLIP = "boundary_flip"


class MissNote(ProjectRecord):
    """Why an answer missed. It is keyed by the state, so it stays with the row across runs."""

    __tablename__ = "miss_notes"
    __table_args__ = (UniqueConstraint("project_id", "state_hash", "question"), NEW_IDS)

    state_hash: Mapped[str]
    question: Mapped[str]
    kind: Mapped[MissKind] = mapped_column(OneOf(MissKind))
    note: Mapped[str]
    author: Mapped[str]
