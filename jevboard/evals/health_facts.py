"""What is known of a channel, and what `health.judge` makes of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from jevboard.evals.contract import FileGate
from jevboard.evals.evidence import Batch
from jevboard.evals.proof import NEWEST_ROWS, Estimate, labels_to_prove


class HealthStatus(StrEnum):
    """The worst comes first."""

    FAILING = "failing"
    PAUSED = "paused"
    MONITOR_DOWN = "monitor down"
    MODEL_CHANGED = "model changed"
    TRAFFIC_SHIFTED = "traffic shifted"
    LIKELY_BELOW = "likely below"
    AUDIT_OVERDUE = "audit overdue"
    NO_TRAFFIC = "no traffic"
    STALE = "stale"
    INCONCLUSIVE = "inconclusive"
    NOT_CHECKED = "not checked"
    UNPROVEN = "unproven"
    HOLDS = "holds"
    NOTHING_LIVE = "nothing live"

    @property
    def rank(self) -> int:
        return list(HealthStatus).index(self)


class Task(StrEnum):
    """The kinds of next step. The service knows where each is done."""

    LABEL = "label"
    CERTIFY = "certify"
    PUBLISH = "publish"
    PLAN = "plan"
    RESUME = "resume"
    TRY_MODEL = "try model"
    SEE_CHECK = "see check"
    SEE_MONITORS = "see monitors"
    SEE_TRAFFIC = "see traffic"
    SEE_AUDITS = "see audits"
    SEE_JOBS = "see jobs"
    SEE_WEBHOOKS = "see webhooks"


class Advice(NamedTuple):
    task: Task | None
    sentence: str


@dataclass(frozen=True)
class Facts:
    """What is known of a channel at the moment `now`.

    `gates` make its promise, and `batches` are its revision's evidence since the last recovery. Where decisions are
    `logged`, they come from audits. `version` answers now, and is a `new_version` if the gates were not measured on it.
    `period` is the time between the audits or ticks that bring evidence, if any are planned. Where an alarm is open
    for another cause than a fall in the promised accuracy, `other_failure` says what it is. `fallen` names the
    gates that the failures are of. `unwatched` says that no audit or monitor is scheduled.
    """

    now: datetime
    gates: Sequence[FileGate]
    batches: Sequence[Batch] = ()
    newest_evidence: datetime | None = None
    logged: bool = True
    version: str | None = None
    new_version: bool = False
    period: timedelta | None = None
    alarm_open: bool = False
    other_failure: str | None = None
    fallen: Collection[str] = ()
    paused: bool = False
    monitor_down: bool = False
    traffic_shifted: bool = False
    traffic_stopped: bool = False
    audit_waiting: bool = False
    audit_overdue: bool = False
    unwatched: bool = False
    webhook_failing: bool = False
    recount_failed: bool = False
    checked: bool = True
    inconclusive: bool = False
    earlier_alarm_open: bool = False


@dataclass(frozen=True)
class Promise:
    """The rows that `gate` acts on are right at least as often as `floor`.

    For a limit on misses, it is the rows that truly have the answer that are not missed so often.
    """

    gate: str
    floor: float


@dataclass(frozen=True)
class Proof:
    """What the evidence shows of one promise. `published` is the gate's accuracy in its file."""

    promise: Promise
    published: float
    evidence: Estimate | None
    newest: float | None
    gate: FileGate | None = None

    @property
    def missed(self) -> tuple[str, str] | None:
        return self.gate.missed if self.gate else None

    @property
    def likely_below(self) -> bool:
        return self.evidence is not None and self.evidence.high < self.promise.floor

    @property
    def slipping(self) -> bool:
        return self.newest is not None and self.newest < self.promise.floor

    @property
    def proven_overall(self) -> bool:
        return self.evidence is not None and self.evidence.low >= self.promise.floor

    @property
    def proven(self) -> bool:
        return self.proven_overall and not self.slipping

    @property
    def labels_to_prove(self) -> int | None:
        """It is None where the rows so far give no reason to think that more would prove it."""
        if self.proven_overall:
            return NEWEST_ROWS if self.slipping else 0
        enough = self.evidence and self.evidence.n >= NEWEST_ROWS
        expected = self.evidence.accuracy if self.evidence and enough else self.published
        return None if self.likely_below else labels_to_prove(self.promise.floor, expected, self.evidence)


@dataclass(frozen=True)
class Standing:
    """How one promise stands by its own evidence. `promised` and `shown` put the two in words."""

    gate: str
    floor: float
    status: HealthStatus
    evidence: Estimate | None
    labels_to_prove: int | None
    promised: str
    shown: str


@dataclass(frozen=True)
class Health:
    """`summary` is made to be read aloud: the `verdict` on the promise, the `grounds` for it, and the `advice`.

    Those are of the first of `promises`, which is the worst. `evidence_at` is the time of its newest labeled row, even
    where that is too old to be evidence.
    """

    status: HealthStatus
    promise: Promise | None
    evidence: Estimate | None
    evidence_at: datetime | None
    labels_to_prove: int | None
    verdict: str
    grounds: str
    advice: Advice
    promises: list[Standing]

    @property
    def summary(self) -> str:
        return f"{self.verdict} {self.grounds} {self.advice.sentence}".strip()


# A file may have no gate, or one that covered no row when it was measured. There is then nothing to prove.
NO_PROMISE = Proof(Promise("", 1.0), 0.0, None, None)
