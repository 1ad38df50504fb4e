"""Applying a revision, as it is, to a run."""

from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.monitors import Check, Watch
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run, RunKind, RunStatus
from app.core.db.tables.thresholds import PRODUCTION, Channel, Revision
from app.core.kit.errors import Conflict
from app.core.kit.lookup import find, project_of
from app.monitoring.alerts import service as alerts
from app.monitoring.alerts.clearing import suspect_gates
from app.monitoring.checks.bias import bias_of
from app.monitoring.checks.falls import describe_fall
from app.monitoring.checks.imported import describe_suspects, may_have_picked
from app.monitoring.checks.schemas import NewCheck
from app.monitoring.checks.withdrawn import with_withdrawn
from app.monitoring.evidence.service import EvidenceLine
from app.publishing.revisions.channels import find_channel, find_revision
from app.publishing.revisions.connections import connection_of, connection_warning
from app.runs.asking.columns import all_outcomes_of, outcomes_of, with_groups
from app.runs.asking.details import require_labels
from app.runs.queues.by_group import caveats_for_groups, flaws_among, is_by_group
from jevboard.evals import drift, running
from jevboard.evals.applying import leading_gates
from jevboard.evals.arrays import Ints
from jevboard.evals.contract import Document, FileGate, gates_in, grouped_by
from jevboard.evals.drift_rules import GateCounts, Side
from jevboard.evals.evidence import LEAST_LABELS, Batch, mark_rows, middle_of
from jevboard.evals.intervals import outwards
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.proof import bounds, microseconds, moment_of

NOTHING_NEW = (
    "None of these rows counts anew: they were counted before, the gates were picked on them, or they were asked "
    "with another model, wording or connection."
)


@dataclass(frozen=True)
class Watcher:
    """Who is checking, and how much they expect to check in a year. `audited` is an audit's channel."""

    watch: Watch = Watch.HAND
    monitor_id: int | None = None
    checks_a_year: int = running.USUAL_CHECKS
    labels_a_year: int = LEAST_LABELS
    audited: str | None = None


BY_HAND = Watcher()


@dataclass(frozen=True)
class Measured:
    """A check that has yet to be stored, with the `new` batches that it adds to a `line` of evidence.

    `rows_at` is when its newest row came, and `asked_at` when their answers were given. Most of its rows are no older
    than `most_rows_at`, where that is earlier.
    """

    line: EvidenceLine
    run: Run
    watcher: Watcher
    rows: int
    rows_at: datetime | None
    asked_at: datetime
    result: drift.Check
    biased: bool = False
    most_rows_at: datetime | None = None
    new: list[EvidenceBatch] = field(default_factory=list)


def create_check(session: Session, author: str, project: Project, new: NewCheck) -> Check:
    run = find(session, Run, new.run_id, project)
    if new.revision is None:
        revision = find_channel(session, project, PRODUCTION).revision
    else:
        revision = find_revision(session, project, new.revision)
    if run.status != RunStatus.DONE:
        raise Conflict(f"Run {run.id} is {run.status}. Only a finished run can be checked.")
    require_labels(run, "A check")
    return record(session, author, measure(session, revision, run, new.rule))


def measure(session: Session, revision: Revision, run: Run, rule: drift.Rule, watcher: Watcher = BY_HAND) -> Measured:
    """Apply a revision to a run. It takes the project's lock after the slow part, so that no row is counted twice."""
    document, picked_on, flaws = revision.document, picked_on_states(session, revision), flaws_among(run.caveats)
    rows = with_groups(session, run, outcomes_of(session, run), grouped_by(document))
    counts, withdrawn = fair_counts(session, run, document, rows), list[str]()
    if rule != "running":
        counts, withdrawn = with_withdrawn(session, revision, rows, counts)
    added_at = _added_at(session, run, rows.position)
    rows_at = moment_of(int(added_at.max())) if run.dataset_version and len(rows) else None
    asked_at = _asked_at(session, run, rows_at)
    alone = drift.check(document, rows, rule, picked_on, counts=counts, batches=[])
    alone = _on_its_connection(session, revision, run, alone)
    bias = not is_by_group(run) and bias_of(session, revision, rows, alone, run.answered_by, rows_at or run.created_at)

    lock(session, project_of(session, revision))
    line = EvidenceLine.read(session, revision, None)
    # A state that was uploaded again is as old as it was the first time.
    most_rows_at = rows_at and moment_of(middle_of(np.minimum(added_at, line.first_seen_at(rows.state))))
    measured = Measured(line, run, watcher, len(rows), rows_at, asked_at, alone, most_rows_at=most_rows_at)
    if bias:
        unjudged = [replace(gate, status=drift.DriftStatus.NO_DATA) for gate in alone.gates]
        return replace(measured, result=_inconclusive(replace(alone, gates=unjudged), bias), biased=True)
    suspect = may_have_picked(revision, rows, added_at)
    is_new = line.new_among(rows, picked_on, rows.state[suspect])
    if is_new.any() and alone.as_published and drift.can_be_evidence(document, rows) and not flaws:
        fresh = rows.take(is_new)
        marks = {gate.name: mark_rows(document, fresh, gate) for gate in _fair_gates(session, run, document)}
        # A row is as old as the earlier of its arrival and its answer: asking old rows again shows nothing of today's.
        at = np.minimum(added_at[is_new], microseconds(asked_at))
        batch = Batch(at, marks, np.ones(len(fresh), np.bool_), watcher.labels_a_year, versions=tuple(run.answered_by))
        measured.new.append(line.add(batch, fresh, run.dataset_version))
    result = judged(session, line, run, rows, counts, rule, watcher, picked_on)
    caveats = [each for each in run.caveats if each not in flaws]
    result = replace(result, warnings=[*result.warnings, *withdrawn, *describe_suspects(result, suspect), *caveats])
    idle = rule == "running" and not measured.new
    return replace(measured, result=no_pass(result, next(iter(flaws), NOTHING_NEW if idle else None)))


def fair_counts(session: Session, run: Run, document: Document, rows: Outcomes) -> list[GateCounts]:
    """Count each gate on a run's rows, and as having none if they were drawn in a way that would misjudge it."""
    fair = {gate.name for gate in _fair_gates(session, run, document)}
    counts = drift.count_gates(document, rows)
    return [each if each.gate.name in fair else drift.count_sample(each.gate, None, (0, 0)) for each in counts]


def _fair_gates(session: Session, run: Run, document: Document) -> list[FileGate]:
    """List the gates that a run can judge. With a size for each group, those are the gates of one such group each."""
    if not is_by_group(run):
        return gates_in(document)
    same_groups = caveats_for_groups(session, run, grouped_by(document)) == flaws_among(run.caveats)
    return [gate for gate in gates_in(document) if same_groups and len(gate.values) == 1]


def judged(
    session: Session,
    line: EvidenceLine,
    run: Run,
    rows: Outcomes,
    counts: list[GateCounts],
    rule: drift.Rule,
    watcher: Watcher,
    picked_on: Ints | None = None,
) -> drift.Check:
    """Judge counted gates by a rule. Where the alarm has gone, the reasons say since when and where."""
    revision = line.revision
    required = suspect_gates(session, revision.project_id, revision.number, watcher.monitor_id)
    required |= {gate.name for gate in leading_gates(revision.document)}
    result = drift.check(
        revision.document,
        rows,
        rule,
        picked_on,
        counts=counts,
        required=required,
        batches=line.batches,
        checks_a_year=watcher.checks_a_year,
    )
    result = _on_its_connection(session, revision, run, result)
    if any(gate.alarm and gate.status == drift.DriftStatus.DRIFTED for gate in result.gates):
        return replace(result, reasons=[result.reasons[0], *describe_fall(session, line, run), *result.reasons[1:]])
    return result


def record(session: Session, author: str, measured: Measured, *, takes_back: bool = False) -> Check:
    """Store a check with its evidence, alerts and events. The caller holds the project's lock.

    A check that `takes_back` follows corrected labels, and clears the alarm that they have undone.
    """
    revision, run = measured.line.revision, measured.run
    check = Check(
        project_id=revision.project_id,
        revision=revision.number,
        channels=channels_serving(session, revision, measured.watcher.audited),
        run_id=run.id,
        monitor_id=measured.watcher.monitor_id,
        audited=measured.watcher.audited,
        rows=measured.rows,
        answered_by=run.answered_by,
        author=author,
        watch=measured.watcher.watch,
        biased=measured.biased,
        rows_at=measured.rows_at,
        most_rows_at=measured.most_rows_at or measured.rows_at,
        asked_at=measured.asked_at,
        **asdict(measured.result),
    )
    run.biased |= measured.biased
    session.add(check)
    session.flush()
    for stored in measured.new:
        stored.check_id = check.id
        session.add(stored)
    measured.line.note_recovery()
    alerts.after_check(session, check, takes_back=takes_back)
    return check


def no_pass(result: drift.Check, why: str | None) -> drift.Check:
    """Make a result inconclusive if there is a reason `why` its rows prove nothing. A failure stays a failure."""
    return _inconclusive(result, why) if why and result.status != drift.CheckStatus.FAILED else result


def picked_on_states(session: Session, revision: Revision) -> Ints | None:
    """Find the states that a revision's gates were picked on. An imported file's are not known."""
    source = session.get(Run, revision.run_id) if revision.run_id else None
    return drift.labeled_states(all_outcomes_of(session, source)) if source else None


def channels_serving(session: Session, revision: Revision, audited: str | None) -> list[str]:
    """List the channels that serve a revision. An audit is of one channel's traffic, and so of no other."""
    serving = select(Channel.name).where(Channel.revision_id == revision.id).order_by(Channel.name)
    return [name for name in session.scalars(serving) if audited in (None, name)]


def shown_gates(check: Check, document: Document) -> list[dict[str, Any]]:
    """Give the gates as other pages do: "when published" from the file, and an audit's range rounded outwards."""
    published = {gate.name: asdict(Side.published(gate)) for gate in gates_in(document)}
    gates = [gate | {"then": published[gate["name"]]} for gate in check.gates_in_order]
    for gate in (gate for gate in gates if check.audited and gate["now"]["covered"]):
        limits = bounds(gate["now"]["accuracy"], gate["now"]["covered"])
        gate["now"] = gate["now"] | {"accuracy_range": outwards(limits)}
    groups = [gate for gate in gates if gate.get("by")]  # the worst of them first
    groups.sort(key=lambda gate: (gate["status"] not in drift.FALLEN, gate["accuracy"] is None, gate["accuracy"] or 0))
    return groups + [gate for gate in gates if not gate.get("by")]


def listed_checks(
    project: Project, *, run_id: int | None = None, monitor_id: int | None = None, revision: int | None = None
) -> Select[Check]:
    wanted = {"run_id": run_id, "monitor_id": monitor_id, "revision": revision}
    filters = {name: value for name, value in wanted.items() if value is not None}
    return select(Check).filter_by(project_id=project.id, **filters).order_by(Check.id.desc())


def _on_its_connection(session: Session, revision: Revision, run: Run, result: drift.Check) -> drift.Check:
    """Treat a run of another connection as one of another model: an experiment, which proves and clears nothing."""
    if (warning := connection_warning(session, revision, run)) is None:
        return result
    as_published = result.as_published and run.connection == connection_of(session, revision)
    return replace(result, as_published=as_published, warnings=[warning, *result.warnings])


def _inconclusive(result: drift.Check, why: str) -> drift.Check:
    return replace(result, status=drift.CheckStatus.INCONCLUSIVE, reasons=[why])


def _added_at(session: Session, run: Run, positions: Ints) -> Ints:
    """Find when each row was added to its dataset, in microseconds. An imported run's rows are as old as the run."""
    if run.dataset_version is None:
        return np.full(len(positions), microseconds(run.created_at))
    stop = DatasetVersion.rows + DatasetVersion.removals
    versions = select(stop, DatasetVersion.created_at).filter_by(dataset_id=run.dataset_version.dataset_id)
    stops, moments = zip(*session.execute(versions.order_by(DatasetVersion.number)).all(), strict=True)
    added: Ints = np.array([microseconds(moment) for moment in moments])[np.searchsorted(stops, positions, "right")]
    return added


def _asked_at(session: Session, run: Run, rows_at: datetime | None) -> datetime:
    """Date a run's answers. One made from another's answers, or mostly from the cache, is as old as those."""
    while run.kind in (RunKind.RESCORE, RunKind.RETRY, RunKind.SAMPLE) and (
        source := session.get(Run, run.origin_id or run.source_id or 0)
    ):
        run = source
    asked = run.kind == RunKind.ASK and (run.fresh or run.calls * 2 >= run.rows)
    return run.created_at if asked or rows_at is None else rows_at
