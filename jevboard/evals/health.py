"""Whether a channel keeps its promise. No alarm is not a proof: it holds only where recent evidence shows that it does.

`judge` is a pure function of a channel's facts. Its status is that of the first of `RULES` that applies.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from jevboard.evals.contract import FileGate
from jevboard.evals.evidence import Batch, floor_of
from jevboard.evals.proof import (
    NEWEST_ROWS,
    Estimate,
    gate_estimate,
    labels_to_prove,
    microseconds,
    newest_accuracy,
)
from jevboard.evals.questions import COMPOSITE
from jevboard.evals.versions import is_another_version

WINDOW = timedelta(days=90)
FRESH_FOR = timedelta(days=35)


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


@dataclass(frozen=True)
class Rule:
    """`verdict` follows "The promise of 95% right", and `cause` follows "since"."""

    status: HealthStatus
    applies: Callable[[Facts, Proof], bool]
    verdict: str
    advise: Callable[[Facts, Proof], Advice]
    cause: str = ""


def _newest_evidence(facts: Facts, proof: Proof) -> datetime | None:
    return proof.evidence.last if proof.evidence else facts.newest_evidence


def _is_stale(facts: Facts, proof: Proof) -> bool:
    newest, fresh_for = _newest_evidence(facts, proof), max(FRESH_FOR, 2 * (facts.period or timedelta()))
    return newest is not None and facts.now - newest > fresh_for


def _always(task: Task, sentence: str) -> Callable[[Facts, Proof], Advice]:
    return lambda *_: Advice(task, sentence)


def _how_to_gather(facts: Facts) -> str:
    if facts.audit_waiting:
        return "Label the audit that is waiting"
    return "Draw an audit and label it" if facts.logged else "Log decisions and audit them, or check new rows"


def _gather(facts: Facts, _: Proof) -> Advice:
    return Advice(Task.LABEL, f"{_how_to_gather(facts)}.")


def _more_labels(facts: Facts, proof: Proof) -> Advice:
    labels = proof.labels_to_prove
    if proof is _NO_PROMISE:
        return Advice(Task.PUBLISH, "Publish a gate from a run.")
    if proof.proven:
        return Advice(Task.SEE_CHECK, "Open the check to see what it lacks.")
    what = f"labels of rows that truly are {proof.missed[1]}" if proof.missed else "labels"
    what += " in that group" * bool(proof.gate and proof.gate.by)
    if proof.proven_overall:
        newest = f"{1 - (proof.newest or 0):.0%} missed" if proof.missed else f"{proof.newest:.0%} right"
        return Advice(Task.LABEL, f"The newest rows are {newest}. About {labels} more {what} would settle it.")
    if labels is None:
        return Advice(
            Task.CERTIFY, "More labels are unlikely to prove it at this accuracy, so certify a stricter gate."
        )
    more = " more" * (proof.evidence is not None)
    return Advice(Task.LABEL, f"{_how_to_gather(facts)}: about {labels:,}{more} {what} would likely prove it.")


def _keep_it_proven(facts: Facts, _: Proof) -> Advice:
    if facts.webhook_failing:
        return Advice(Task.SEE_WEBHOOKS, "Repair the failing webhook, or the next alert may go unheard.")
    if facts.audit_waiting:
        return Advice(Task.LABEL, "Label the audit that is waiting, so that the proof stays fresh.")
    if facts.unwatched:
        return Advice(
            Task.PLAN, f"{'Plan audits' if facts.logged else 'Add a monitor'}, so that the proof stays fresh."
        )
    return NO_ADVICE


NO_ADVICE = Advice(None, "")

RULES = (
    Rule(
        HealthStatus.FAILING,
        lambda facts, _: facts.alarm_open and facts.other_failure is not None,
        "cannot be trusted",
        lambda facts, _: Advice(Task.SEE_CHECK, f"{facts.other_failure} A pass on newer rows ends the alert."),
        cause="a check is failing",
    ),
    Rule(
        HealthStatus.FAILING,
        lambda facts, _: facts.alarm_open,
        "is failing",
        _always(Task.CERTIFY, "Certify new gates on the rows since the fall. Only newer rows can end the alert."),
        cause="a check found a fall in accuracy",
    ),
    Rule(
        HealthStatus.PAUSED,
        lambda facts, _: facts.paused,
        "is on hold",
        _always(Task.RESUME, "Resume the channel when it is safe. Until then, every row goes to a person."),
        cause="the channel is paused",
    ),
    Rule(
        HealthStatus.MONITOR_DOWN,
        lambda facts, _: facts.monitor_down,
        "is in doubt",
        _always(Task.SEE_MONITORS, "Open the monitor to see what stops it."),
        cause="a monitor is not running",
    ),
    Rule(
        HealthStatus.MODEL_CHANGED,
        lambda facts, proof: facts.new_version and not proof.proven,
        "is not proven",
        _always(Task.TRY_MODEL, "Try the new version and certify gates on it, or ask for the measured one."),
        cause="the model has changed to {version}",
    ),
    Rule(
        HealthStatus.TRAFFIC_SHIFTED,
        lambda facts, _: facts.traffic_shifted,
        "is in doubt",
        _always(
            Task.SEE_TRAFFIC,
            "Find out what changed. If it is to stay, audit the new traffic and certify new gates on it.",
        ),
        cause="the traffic has shifted",
    ),
    Rule(
        HealthStatus.LIKELY_BELOW,
        lambda _, proof: proof.likely_below,
        "is probably not kept",
        _always(Task.CERTIFY, "Certify new gates on these rows."),
    ),
    Rule(
        HealthStatus.AUDIT_OVERDUE,
        lambda facts, _: facts.audit_overdue and facts.audit_waiting,
        "is in doubt",
        _gather,
        cause="an audit is overdue",
    ),
    Rule(
        HealthStatus.AUDIT_OVERDUE,
        lambda facts, _: facts.audit_overdue,
        "is in doubt",
        _always(Task.SEE_AUDITS, "Open the audits to see what holds it up."),
        cause="an audit is overdue",
    ),
    Rule(
        HealthStatus.NO_TRAFFIC,
        lambda facts, _: facts.traffic_stopped,
        "cannot be checked",
        _always(Task.SEE_TRAFFIC, "Check that your service still runs and logs its decisions."),
        cause="the traffic has stopped",
    ),
    Rule(
        HealthStatus.STALE,
        lambda facts, _: facts.recount_failed,
        "is in doubt",
        _always(Task.SEE_JOBS, "See the project's jobs. The recount is tried again by itself."),
        cause="labels have changed and could not be counted again",
    ),
    Rule(
        HealthStatus.STALE,
        _is_stale,
        "needs fresh proof",
        _gather,
        cause="the newest labeled row is from {newest}",
    ),
    Rule(
        HealthStatus.INCONCLUSIVE,
        lambda facts, _: facts.checked and facts.earlier_alarm_open,
        "is in doubt",
        _gather,
        cause="another revision failed and this one has yet to pass on newer rows",
    ),
    Rule(
        HealthStatus.INCONCLUSIVE,
        lambda facts, _: facts.checked and facts.inconclusive,
        "is in doubt",
        _more_labels,
        cause="the last check could not tell",
    ),
    Rule(HealthStatus.NOT_CHECKED, lambda facts, _: not facts.checked, "has not been checked yet", _more_labels),
    Rule(HealthStatus.UNPROVEN, lambda _, proof: not proof.proven, "is not yet proven", _more_labels),
    Rule(HealthStatus.HOLDS, lambda *_: True, "is kept", _keep_it_proven),
)


# The statuses that a promise's own evidence gives it, whatever else is the matter with its channel.
_OF_EVIDENCE = (HealthStatus.LIKELY_BELOW, HealthStatus.STALE, HealthStatus.UNPROVEN, HealthStatus.HOLDS)


def judge(facts: Facts) -> Health:
    """Give a channel's health. Where it makes several promises, that is the health of the worst."""
    recent = recent_rows(facts.batches, facts.now, facts.version, must_name_version=facts.new_version)
    judged = [(_standing(facts, proof), proof) for proof in _proofs(facts.gates, recent)]
    judged.sort(key=lambda pair: (pair[0].status.rank, _strength(pair[1])))
    proof = judged[0][1]
    rule = next(rule for rule in RULES if rule.applies(facts, proof))
    evidence_at = _newest_evidence(facts, proof)
    cause = rule.cause.format(version=facts.version, newest=day_in_words(evidence_at or facts.now, facts.now))
    promises = [each for each, own in judged if own is not _NO_PROMISE]
    grounds = [_measured(facts, proof)]
    if len(promises) > 1 and any(gate.promise for gate in facts.gates):
        proven = sum(each.status is HealthStatus.HOLDS for each in promises)
        grounds.append(f"{proven or 'None'} of the {len(promises)} promises {'are' if proven > 1 else 'is'} proven.")
    if facts.paused and rule.status is not HealthStatus.PAUSED:
        grounds.append("The channel is paused.")
    if not facts.logged:
        grounds.append("Production is not seen, since no decision is logged.")
    return Health(
        rule.status,
        None if proof is _NO_PROMISE else proof.promise,
        proof.evidence,
        evidence_at,
        proof.labels_to_prove,
        _verdict(facts, proof, rule, cause),
        " ".join(grounds),
        rule.advise(facts, proof),
        promises,
    )


def _standing(facts: Facts, proof: Proof) -> Standing:
    status = next(rule.status for rule in RULES if rule.status in _OF_EVIDENCE and rule.applies(facts, proof))
    status = HealthStatus.FAILING if proof.promise.gate in facts.fallen else status
    promised = _in_words(facts, proof.gate) if proof.gate else ""
    shown = proof.evidence and estimate_in_words(proof.evidence, of_misses=proof.missed is not None)
    words = promised[:1].upper() + promised[1:], shown or "No recent labels"
    return Standing(proof.promise.gate, proof.promise.floor, status, proof.evidence, proof.labels_to_prove, *words)


def recent_rows(
    batches: Sequence[Batch], now: datetime, version: str | None, *, must_name_version: bool = False
) -> list[Batch]:
    """Keep the rows of the 90 days up to `now` that no other version than `version` answered."""
    start, end = microseconds(now - WINDOW), microseconds(now)
    return [
        batch.take((batch.at >= start) & (batch.at <= end))
        for batch in batches
        if not any(is_another_version(version, [name]) for name in batch.versions)
        and (batch.versions or not must_name_version)
    ]


def weakest_proof(gates: Sequence[FileGate], batches: Sequence[Batch]) -> Proof:
    """Find what these rows show of the gate whose promise is furthest from proven."""
    return min(_proofs(gates, batches), key=_strength)


def _proofs(gates: Sequence[FileGate], batches: Sequence[Batch]) -> list[Proof]:
    def proof_of(gate: FileGate) -> Proof:
        evidence, newest = gate_estimate(gate.name, batches), newest_accuracy(gate.name, batches)
        return Proof(Promise(gate.name, floor_of(gate)), gate.accuracy, evidence, newest, gate)

    return list(map(proof_of, gates)) if gates and all(map(floor_of, gates)) else [_NO_PROMISE]


def promise_in_words(gate: FileGate) -> str:
    """Say what a gate promises, with its group or its limited answer if it has one."""
    if gate.missed:
        return f"at most {_limit(gate)} missed for {missed_in_words(*gate.missed)}"
    return f"{floor_in_words(floor_of(gate))} right" + f" for {gate.name}" * bool(gate.by)


def missed_in_words(question: str, answer: str) -> str:
    return f"{question} = {answer}"


def _limit(gate: FileGate) -> str:
    return f"{100 - _rounded_down(floor_of(gate)):.4g}%"


def floor_in_words(floor: float) -> str:
    """Round down, so that the words never promise more than the number.

    >>> floor_in_words(0.95), floor_in_words(0.95789)
    ('95%', '95.7%')
    """
    return f"{_rounded_down(floor):g}%"


def estimate_in_words(estimate: Estimate, *, of_misses: bool = False) -> str:
    share, low, high = _percentages(estimate, of_misses)
    if of_misses:
        return f"{share}% missed ({low}–{high}%) of {_rows(estimate)}"
    return f"{share}% ({low}–{high}%) on {_rows(estimate)}"


def _percentages(estimate: Estimate, of_misses: bool) -> list[str]:
    """Give the share and its range, rounded outwards so that it reaches the promise only where the bound does."""
    share, low, high = 100 * estimate.accuracy, _rounded_down(estimate.low), -_rounded_down(-estimate.high)
    return [f"{each:.1f}" for each in ((100 - share, 100 - high, 100 - low) if of_misses else (share, low, high))]


def _rows(estimate: Estimate) -> str:
    return f"{estimate.n:,} {'row' if estimate.n == 1 else 'rows'}"


def day_in_words(moment: datetime, now: datetime) -> str:
    recent = now - moment < timedelta(days=300)
    return f"{moment.day} {moment:%B}" if recent else f"{moment.day} {moment:%B %Y}"


# A file may have no gate, or one that covered no row when it was measured. There is then nothing to prove.
_NO_PROMISE = Proof(Promise("", 1.0), 0.0, None, None)


def _strength(proof: Proof) -> tuple[bool, bool, float]:
    return not proof.likely_below, proof.proven, (proof.evidence.low if proof.evidence else 0) - proof.promise.floor


def _rounded_down(share: float) -> float:
    return math.floor(round(share * 1000, 6)) / 10


def _verdict(facts: Facts, proof: Proof, rule: Rule, cause: str) -> str:
    if proof.gate is None:
        return f"Nothing is promised, and {cause}." if cause else "Nothing is promised."
    return f"The promise of {_in_words(facts, proof.gate)} {rule.verdict}{f', since {cause}' * bool(cause)}."


def _in_words(facts: Facts, gate: FileGate) -> str:
    """Say what a gate promises, and for what if the channel makes other promises too."""
    if len(facts.gates) == 1 or gate.by or gate.missed:
        return promise_in_words(gate)
    return f"{promise_in_words(gate)} for {'whole rows' if gate.name == COMPOSITE else gate.name}"


def _measured(facts: Facts, proof: Proof) -> str:
    if proof is _NO_PROMISE:
        return "No gate was measured."
    if (evidence := proof.evidence) is None:
        recent = " recent" if facts.newest_evidence else ""
        return (
            f"No{recent} audit has measured it." if facts.logged else f"No{recent} check has measured it on new rows."
        )
    days = " to ".join(dict.fromkeys(day_in_words(each, facts.now) for each in (evidence.first, evidence.last)))
    share, low, high = _percentages(evidence, proof.missed is not None)
    return (
        f"{'Audits' if facts.logged else 'Checks'} of {_rows(evidence)} from {days} found {share}% "
        f"{'missed' if proof.missed else 'right'}, or between {low}% and {high}% allowing for chance."
    )
