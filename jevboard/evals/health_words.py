"""Promises and their evidence in words. Figures are rounded so that the words never claim more than the numbers."""

from datetime import datetime, timedelta

from jevboard.evals.contract import FileGate
from jevboard.evals.evidence import floor_of
from jevboard.evals.health_facts import NO_PROMISE, Facts, Proof
from jevboard.evals.intervals import outwards, rounded_down
from jevboard.evals.proof import Estimate
from jevboard.evals.questions import COMPOSITE


def promise_in_words(gate: FileGate) -> str:
    """Say what a gate promises, with its group or its limited answer if it has one."""
    if gate.missed:
        return f"at most {_limit(gate)} missed for {missed_in_words(*gate.missed)}"
    return f"{floor_in_words(floor_of(gate))} right" + f" for {gate.name}" * bool(gate.by)


def missed_in_words(question: str, answer: str) -> str:
    return f"{question} = {answer}"


def _limit(gate: FileGate) -> str:
    return f"{100 - 100 * rounded_down(floor_of(gate)):.4g}%"


def floor_in_words(floor: float) -> str:
    """Round down, so that the words never promise more than the number.

    >>> floor_in_words(0.95), floor_in_words(0.95789)
    ('95%', '95.7%')
    """
    return f"{100 * rounded_down(floor):g}%"


def estimate_in_words(estimate: Estimate, *, of_misses: bool = False) -> str:
    share, low, high = _percentages(estimate, of_misses)
    if of_misses:
        return f"{share}% missed ({low}–{high}%) of {_rows(estimate)}"
    return f"{share}% ({low}–{high}%) on {_rows(estimate)}"


def _percentages(estimate: Estimate, of_misses: bool) -> list[str]:
    """Give the share and its range, rounded outwards so that it reaches the promise only where the bound does."""
    share, low, high = (100 * each for each in (estimate.accuracy, *outwards((estimate.low, estimate.high))))
    return [f"{each:.1f}" for each in ((100 - share, 100 - high, 100 - low) if of_misses else (share, low, high))]


def _rows(estimate: Estimate) -> str:
    return f"{estimate.n:,} {'row' if estimate.n == 1 else 'rows'}"


def day_in_words(moment: datetime, now: datetime) -> str:
    recent = now - moment < timedelta(days=300)
    return f"{moment.day} {moment:%B}" if recent else f"{moment.day} {moment:%B %Y}"


def promise_among_others(facts: Facts, gate: FileGate) -> str:
    """Say what a gate promises, and for what if the channel makes other promises too."""
    if len(facts.gates) == 1 or gate.by or gate.missed:
        return promise_in_words(gate)
    return f"{promise_in_words(gate)} for {'whole rows' if gate.name == COMPOSITE else gate.name}"


def evidence_in_words(facts: Facts, proof: Proof) -> str:
    if proof is NO_PROMISE:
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
