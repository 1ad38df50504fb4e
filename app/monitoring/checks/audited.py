"""Checking a revision against production: by an audit's labels, or by outcomes that disprove it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.audits import Audit
from app.core.db.tables.base import now
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.monitors import Check, Watch
from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Revision
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.monitoring.alerts import service as alerts
from app.monitoring.alerts.clearing import uncleared_failures
from app.monitoring.checks import service as checks
from app.monitoring.checks.marking import mark_audited
from app.monitoring.evidence.service import EvidenceLine
from app.runs.asking.columns import all_outcomes_of
from app.runs.queues.by_group import flaws_among
from jevboard.evals import drift, running
from jevboard.evals.applying import leading_gates
from jevboard.evals.arrays import Ints, Mask
from jevboard.evals.contract import Document, gates_in, grouped_by
from jevboard.evals.drift_rules import GateCounts
from jevboard.evals.evidence import LEAST_LABELS, Batch, floor_of, middle_of
from jevboard.evals.groups import Grouping, field_of
from jevboard.evals.health_words import floor_in_words
from jevboard.evals.house_rule import cases
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.proof import bounds, microseconds, moment_of
from jevboard.evals.significance import binomial_rise
from jevboard.evals.versions import version_number

BY_OUTCOMES = "reported outcomes"


class Decided(NamedTuple):
    """When a drawn decision was made, the version that answered it, and whether the service acted on it.

    `group` names the gate of its group. It is `uniform` unless it was drawn only to make up its group's size.
    """

    at: datetime
    version: str | None
    acted: bool
    group: str | None = None
    uniform: bool = True
    paused: bool = False


@dataclass(frozen=True)
class AuditRows:
    """The rows of a finished audit that one revision decided, labeled or not, by their position in its run.

    With `every_row`, the escalated rows were labeled too. Each row `stands_for` that many of the channel's decisions,
    or as many as `weights` gives for its group. The `spoiled` groups had over a tenth of their items skipped.
    """

    audit_id: int
    channel: str
    decided: Mapping[int, Decided]
    every_row: bool
    stands_for: float
    audits_a_year: int = running.USUAL_CHECKS
    labels_a_year: int = LEAST_LABELS
    weights: Mapping[str, float] = field(default_factory=dict)
    spoiled: Sequence[str] = ()


def check_audit(session: Session, revision: Revision, run: Run, audit: AuditRows) -> Check | None:
    """Make an audit's rows evidence for the revision that decided them, and check it by the running rule.

    A run with flaws, or a spoiled group, gives figures and can fail, but is no evidence.
    There is no check where none of these rows has a label.
    """
    drawn = all_outcomes_of(session, run)
    drawn = drawn.take(np.isin(drawn.position, list(audit.decided)))
    document, flaws = revision.document, flaws_among(run.caveats)
    every = [audit.decided[position] for position in drawn.position.tolist()]
    drawn = _in_groups(document, drawn, [each.group for each in every])
    if not len(rows := drawn.take(cases(drawn) > 0)):
        return None
    decided = [audit.decided[position] for position in rows.position.tolist()]
    picked_on = checks.picked_on_states(session, revision)
    # A clock that runs ahead must not make rows look newer than those that are still to come.
    at = np.array([microseconds(min(each.at, now())) for each in decided])
    acted, versions = np.array([each.acted for each in decided]), _by_version(decided)
    uniform = np.array([each.uniform for each in decided])
    marks = mark_audited(document, rows, acted, uniform, every_row=audit.every_row)
    # An audit of all rows shows how the gates would have done in a pause, and on a version that nothing acted on.
    untried = np.array([each.paused for each in decided]) & ~acted
    for own in (own for own in versions.values() if not acted[own].any()):
        untried |= own
    if audit.every_row and untried.any():
        for name, each in mark_audited(document, rows, None, uniform, every_row=True).items():
            marks[name][untried] = each[untried]
    in_common = drawn.take(np.array([each.uniform for each in every]))
    judged = (gate for gate in gates_in(document) if gate.name in marks)
    coverages = {gate.name: drift.coverage_of(document, gate, drawn if gate.by else in_common) for gate in judged}

    lock(session, project_of(session, revision))
    line = EvidenceLine.read(session, revision, audit.channel)
    counted = line.new_among(rows, picked_on) & (not flaws)
    counted &= np.array([each.group not in audit.spoiled for each in decided])
    new, whole = [], Batch(at, marks, counted, audit.labels_a_year, audit.stands_for, weights=audit.weights)
    for version, own in versions.items():
        batch = replace(whole, versions=(version,) if version else ())
        new.append(line.add(batch.take(own), rows.take(own), run.dataset_version, audit.audit_id))
    watcher = checks.Watcher(Watch.AUDIT, None, audit.audits_a_year, audit.labels_a_year, audit.channel)
    result = checks.judged(session, line, run, rows, audited_counts(line, marks, coverages), "running", watcher)
    spoiled = [
        f"Over a tenth of the rows of {name} were skipped, so its labels prove nothing." for name in audit.spoiled
    ]
    result = replace(result, warnings=[*result.warnings, *spoiled * (not flaws), *_outside_promises(document, decided)])
    result = checks.no_pass(result, next(iter(flaws), None if counted.any() else checks.NOTHING_NEW))
    uncounted = [gate for gate in result.gates if flaws or gate.name in audit.spoiled]
    if reasons := _under_despite_skips(session, revision, audit, uncounted):
        reasons += result.reasons if result.status == drift.CheckStatus.FAILED and not flaws else []
        result = replace(result, status=drift.CheckStatus.FAILED, reasons=reasons)
    middle = moment_of(middle_of(at))
    measured = checks.Measured(line, run, watcher, len(rows), middle, middle, result, new=new)
    return checks.record(session, f"audit {audit.audit_id}", measured)


def audited_counts(
    line: EvidenceLine, marks: Mapping[str, Ints], coverages: Mapping[str, tuple[int, int]]
) -> list[GateCounts]:
    """Count the gates that these marks judge. One that an earlier audit saw fall stays until it recovers."""
    document, fallen = line.revision.document, {name for name, alarm in line.alarms().items() if alarm.drifted}
    return [
        _with_bounds(drift.count_sample(gate, marks.get(gate.name), coverages.get(gate.name, (0, 0))))
        for gate in gates_in(document)
        if gate.name in marks or gate.name in fallen
    ]


def outcomes_judged_until(session: Session, revision: Revision, channel: str) -> datetime | None:
    """Find the time up to which outcomes disproved a revision that has since recovered. Only later decisions count."""
    own = select(Check).filter_by(project_id=revision.project_id, revision=revision.number, audited=channel)
    found = session.scalars(own.filter_by(author=BY_OUTCOMES, run_id=None)).all()
    taking_back = {None, *(check.id for check in found)}
    return max((check.asked_at for check in found if check.cleared_by not in taking_back), default=None)


def disproof_of(session: Session, revision: Revision, channel: str) -> Check | None:
    """Find the failure by outcomes that stands, if one does."""
    standing = uncleared_failures(revision.project_id, revision.number).filter_by(audited=channel, author=BY_OUTCOMES)
    return session.scalar(standing.limit(1))


def fail_by_outcomes(session: Session, revision: Revision, channel: str, reason: str, until: datetime) -> None:
    """Record that the outcomes of decisions up to `until` disprove a revision's promise.

    An audit of later decisions clears it, and so does correcting those outcomes. The caller holds the project's lock.
    """
    check = _by_outcomes(session, revision, channel, drift.CheckStatus.FAILED, reason, min(until, now()))
    alerts.after_check(session, check)


def take_disproof_back(session: Session, revision: Revision, channel: str, disproof: Check) -> None:
    """Record that corrected outcomes no longer disprove a promise. That is no pass, since outcomes prove nothing."""
    reason = f"The outcomes behind check {disproof.id} were corrected, and no longer disprove the promise."
    check = _by_outcomes(session, revision, channel, drift.CheckStatus.INCONCLUSIVE, reason, disproof.asked_at)
    check.biased, disproof.cleared_by = True, check.id
    alerts.after_corrected_outcomes(session, check)


def _by_outcomes(
    session: Session, revision: Revision, channel: str, status: drift.CheckStatus, reason: str, at: datetime
) -> Check:
    check = Check(
        project_id=revision.project_id,
        revision=revision.number,
        channels=checks.channels_serving(session, revision, channel),
        audited=channel,
        rule="running",
        status=status,
        reasons=[reason],
        author=BY_OUTCOMES,
        watch=Watch.AUDIT,
        rows_at=at,
        asked_at=at,
    )
    session.add(check)
    session.flush()
    return check


def discount_audits(session: Session, audits: Sequence[Audit], caveat: str) -> None:
    """Keep finished audits from proving or certifying anything. The failures that they found stand."""
    for stored in session.scalars(
        select(EvidenceBatch).where(EvidenceBatch.audit_id.in_([each.id for each in audits]))
    ):
        stored.proves, stored.counted = False, "0" * len(stored.counted)
    for run in session.scalars(select(Run).where(Run.id.in_([each.run_id for each in audits]))):
        run.caveats = list(dict.fromkeys([*run.caveats, caveat]))


def _under_despite_skips(
    session: Session, revision: Revision, rows: AuditRows, gates: list[drift.GateCheck]
) -> list[str]:
    """Say which leading gates here are under their floor beyond chance, even if every skipped item was right."""
    audit = session.get_one(Audit, rows.audit_id)
    floors = {gate.name: floor_of(gate) for gate in leading_gates(revision.document)}
    reasons, tests_a_year = [], rows.audits_a_year * len(floors)
    for gate in (gate for gate in gates if gate.name in floors):
        wrong, at_most = gate.now.wrong, gate.covered + audit.size - audit.labeled
        if binomial_rise(wrong, at_most, 1 - floors[gate.name]) <= drift.COVERAGE_LEVEL / tests_a_year:
            of_group = f" of {gate.name}" if gate.by else ""
            reasons.append(
                f"{wrong:,} rows{of_group} that were handled are wrong. That is more than a promise of "
                f"{floor_in_words(floors[gate.name])} allows among {at_most:,}, even if every skipped row was right."
            )
    return reasons


def _in_groups(document: Document, rows: Outcomes, groups: list[str | None]) -> Outcomes:
    """Put rows in the groups that they were decided in, named by their gates. Their meta may not have been kept."""
    if (field := field_of(grouped_by(document))) is None:
        return rows
    values: dict[str | None, str] = {gate.name: gate.values[0] for gate in leading_gates(document)}
    return replace(rows, meta={field: Grouping.of(map(values.get, groups))})


def _outside_promises(document: Document, decided: list[Decided]) -> list[str]:
    """Say so if the service acted on rows that no group's gate is for, since no promise's figures show them."""
    if not grouped_by(document) or not (rows := sum(each.acted and each.group is None for each in decided)):
        return []
    return [
        f"The service handled {count(rows, 'audited row')} that no group's gate is for, so no promise covers them. "
        "It may ignore the groups, or log other fields than it decided on."
    ]


def _with_bounds(counts: GateCounts) -> GateCounts:
    """Give an audit's accuracy the range that it has in the list of audits and in the health."""
    if (side := counts.now).accuracy is None:
        return counts
    side = replace(side, accuracy_range=bounds(side.accuracy, side.covered))
    return replace(counts, now=side, states=side)


def _by_version(decided: list[Decided]) -> dict[str | None, Mask]:
    """Group rows by the version that answered, under its first spelling."""
    groups: dict[str | None, Mask] = defaultdict(lambda: np.zeros(len(decided), np.bool_))
    spellings: dict[str | None, str | None] = {None: None}
    for index, each in enumerate(decided):
        groups[spellings.setdefault(version_number(each.version or ""), each.version)][index] = True
    return groups
