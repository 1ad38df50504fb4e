"""Runs, and the answers that they share."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from itertools import chain, pairwise
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Text, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.db.tables.base import NEW_IDS, Base, BigId, JsonList, JsonObject, JsonText, OneOf, ProjectRecord
from app.core.db.tables.datasets import DatasetVersion
from jevboard.evals.usage import cost_of


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class RunKind(StrEnum):
    ASK = "ask"
    IMPORT = "import"
    RESCORE = "rescore"
    RETRY = "retry"
    SAMPLE = "sample"
    AUDIT = "audit"


class RunPart(StrEnum):
    """Why a run asks only some of its dataset's rows."""

    TRIAL = "trial"  # they were picked to try a rewording on, so they are no random sample
    SEALED = "sealed"


UNFINISHED = (RunStatus.QUEUED, RunStatus.RUNNING)


class Run(ProjectRecord):
    """The rows at `positions` of a dataset version, under a question set and a model.

    `kind` is `ask`, `import`, or a run made from the answers of `source_id`: `rescore` and `sample` never call, and
    `retry` asks only what that run left unanswered. An `audit` has production's answers.
    The source of an `ask` is the run that it is to be compared with.
    `version` is the one whose answers may be reused, None until it is known.
    """

    __tablename__ = "runs"

    name: Mapped[str]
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
    source_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    # A rescored run shares the rows of `holder_id`, which are kept for it even once that run is deleted.
    holder_id: Mapped[int | None] = mapped_column(index=True)
    # The first run of the line of corrections that led to a rescored one. It may have been deleted.
    origin_id: Mapped[int | None] = mapped_column(index=True)
    questions: Mapped[JsonObject]
    as_sent: Mapped[bool] = mapped_column(default=True)
    model: Mapped[str]
    fresh: Mapped[bool] = mapped_column(default=False)
    # It asks every question of every row, and not only those that the row has a label for.
    unlabeled: Mapped[bool] = mapped_column(default=False, server_default=false())
    reuses: Mapped[JsonList] = mapped_column(default=list)  # ids of runs whose answers it takes though it is fresh
    monitored: Mapped[bool] = mapped_column(default=False)  # started by a monitor, which reports its failure
    price: Mapped[float]
    max_cost: Mapped[float | None]
    first_row: Mapped[int] = mapped_column(default=0)
    rows: Mapped[int]
    holes: Mapped[JsonList] = mapped_column(default=list, server_default="[]")  # removed or sealed rows
    sample: Mapped[list[int] | None] = mapped_column(JsonText)  # its positions, if they were drawn
    part: Mapped[RunPart | None] = mapped_column(OneOf(RunPart))
    seal_id: Mapped[int | None]  # the seal whose rows it passes over, or as its `part` asks alone
    # What must be said of its labels beside any figure.
    caveats: Mapped[JsonList] = mapped_column(default=list, server_default="[]")
    # A check found its rows unlike the traffic, so no page offers to pick gates on them.
    biased: Mapped[bool] = mapped_column(default=False, server_default=false())
    meta_fields: Mapped[JsonList] = mapped_column(default=list)

    endpoint: Mapped[str | None]
    version: Mapped[str | None]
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
    failed_slices: Mapped[int] = mapped_column(default=0)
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
    def positions(self) -> Sequence[int]:
        """In ascending order. There are `rows` of them."""
        if self.sample is not None:
            return self.sample
        if not self.holes:
            return self.span
        edges = pairwise([self.first_row - 1, *self.holes, self.span.stop])
        return list(chain.from_iterable(range(before + 1, after) for before, after in edges))

    @property
    def span(self) -> range:
        """Its positions and its holes, unless it is a sample."""
        return range(self.first_row, self.first_row + self.rows + len(self.holes or ()))

    @property
    def stop(self) -> int:
        """The position after its last."""
        return self.positions[-1] + 1 if self.rows else self.first_row

    @property
    def rows_id(self) -> int:
        """The `run_id` of its RunRows, and of the RunArrays that do not depend on its labels."""
        return self.holder_id or self.id

    def array_name(self, name: str) -> str:
        """For a RunArray under `rows_id` with an entry for each row. Rescoring may have left some of those out."""
        fewer = self.holder_id and self.dataset_version and self.dataset_version.removals
        return f"{name} of {self.rows}" if fewer else name

    @property
    def cost(self) -> float:
        """What this run paid."""
        return cost_of(self.input_tokens, self.price)

    @property
    def capped(self) -> bool:
        """A run that a person paused has no reason recorded."""
        return self.status == RunStatus.PAUSED and self.error is not None


class RunRow(Base):
    """`answers` maps question id to answer id and `errors` to the reason that there is none, as JSON text.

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
    """It outlives the run that paid for it, so `run_id` is no foreign key."""

    __tablename__ = "calls"

    id: Mapped[int] = mapped_column(BigId, primary_key=True)
    run_id: Mapped[int]
    version: Mapped[str | None]
    input_tokens: Mapped[int | None]
    seconds: Mapped[float | None]
    request_id: Mapped[str | None]
    made_at: Mapped[datetime]


class Answer(Base):
    """`key` hashes the endpoint, answering version, state and question. An answer without one is never reused."""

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

    endpoint: Mapped[str] = mapped_column(primary_key=True)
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
