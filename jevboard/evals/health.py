"""Whether a channel keeps its promise. No alarm is not a proof: it holds only where recent evidence shows that it does.

`judge` is a pure function of a channel's facts. Its status is that of the first of `RULES` that applies.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from jevboard.evals.contract import FileGate
from jevboard.evals.evidence import Batch, floor_of
from jevboard.evals.health_facts import NO_PROMISE, Advice, Facts, Health, HealthStatus, Promise, Proof, Standing, Task
from jevboard.evals.health_words import day_in_words, estimate_in_words, evidence_in_words, promise_among_others
from jevboard.evals.proof import gate_estimate, microseconds, newest_accuracy
from jevboard.evals.versions import is_another_version

WINDOW = timedelta(days=90)
FRESH_FOR = timedelta(days=35)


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
    if proof is NO_PROMISE:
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
    promises = [each for each, own in judged if own is not NO_PROMISE]
    grounds = [evidence_in_words(facts, proof)]
    if len(promises) > 1 and any(gate.promise for gate in facts.gates):
        proven = sum(each.status is HealthStatus.HOLDS for each in promises)
        grounds.append(f"{proven or 'None'} of the {len(promises)} promises {'are' if proven > 1 else 'is'} proven.")
    if facts.paused and rule.status is not HealthStatus.PAUSED:
        grounds.append("The channel is paused.")
    if not facts.logged:
        grounds.append("Production is not seen, since no decision is logged.")
    return Health(
        rule.status,
        None if proof is NO_PROMISE else proof.promise,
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
    promised = promise_among_others(facts, proof.gate) if proof.gate else ""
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

    return list(map(proof_of, gates)) if gates and all(map(floor_of, gates)) else [NO_PROMISE]


def _strength(proof: Proof) -> tuple[bool, bool, float]:
    return not proof.likely_below, proof.proven, (proof.evidence.low if proof.evidence else 0) - proof.promise.floor


def _verdict(facts: Facts, proof: Proof, rule: Rule, cause: str) -> str:
    if proof.gate is None:
        return f"Nothing is promised, and {cause}." if cause else "Nothing is promised."
    return f"The promise of {promise_among_others(facts, proof.gate)} {rule.verdict}{f', since {cause}' * bool(cause)}."
