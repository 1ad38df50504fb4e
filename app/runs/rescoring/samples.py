"""A finished run of some of another's rows, under later labels. It takes over their answers, and never calls."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.selection import Selection
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.runs import Run, RunKind, RunPurpose, RunStatus
from app.core.kit.actors import Actor
from app.core.kit.batches import in_batches
from app.core.kit.errors import Conflict
from app.data.datasets.renamed_options import require_same_options
from app.data.datasets.rows import find_version, label_fit, read_at
from app.runs.asking import lifecycle, progress
from app.runs.asking.details import NOT_ASKED, details_at
from app.runs.asking.positions import state_length_bound
from app.runs.asking.scores import Answered, Packer
from app.runs.asking.service import derived_run, rows_of
from jevboard.evals.versions import is_another_version, same_version
from jevboard.jev.client import version_in

_NEWEST_ROWS = 9  # that vote on which version answers now, so that a stray row does not decide it


def run_of_sample(
    session: Session, actor: Actor, source: Run, version: DatasetVersion, positions: Sequence[int], **own: Any
) -> Run:
    """Make a run of the source's rows at `positions`. It has rows of its own, so it outlives the source.

    Rows that the version no longer has are left out.
    """
    rows = _answered(session, source, version, positions)
    return _run_of(session, actor, source, version, rows, **{"unlabeled": False} | own)


def pooled_run(session: Session, actor: Actor, parts: Sequence[tuple[Run, Sequence[int]]], name: str) -> Run:
    """Make one run of several, given oldest first with the positions to take, under their dataset's latest labels.

    Gates are for one wording and one version, so it keeps the rows that are like the newest labeled ones. Asking again
    gives the same run.
    """
    newest = parts[-1][0]
    version = find_version(session, rows_of(newest).dataset)
    alike = [part for part in parts if (part[0].dataset_id, part[0].questions) == (newest.dataset_id, newest.questions)]
    for run, _ in alike:
        require_same_options(session, run.questions, rows_of(run), version)
    by_position = {row.position: row for run, positions in alike for row in _answered(session, run, version, positions)}
    rows = [row for _, row in sorted(by_position.items())]
    # Positions follow the order in which audits were finished, so the newest rows are found in the order given.
    if answering := _newest_version(list(by_position.values()), newest.model):
        rows = [row for row in rows if all(same_version(name, answering) for name in _versions_of(row, newest.model))]
    positions = [row.position for row in rows]
    made = select(Run).filter_by(kind=RunKind.SAMPLE, dataset_version_id=version.id, name=name, rows=len(rows))
    if same := next((run for run in session.scalars(made) if list(run.positions) == positions), None):
        return same
    caveats = list(dict.fromkeys(caveat for run, _ in alike for caveat in run.caveats))
    unlabeled = any(run.unlabeled for run, _ in alike)
    # A file that still asked for the earlier version by name would escalate every reply as another model's.
    model = answering if answering and is_another_version(answering, [newest.model]) else newest.model
    return _run_of(session, actor, newest, version, rows, name=name, caveats=caveats, unlabeled=unlabeled, model=model)


def fill(session: Session, run: Run, batches: Iterable[Sequence[Answered]]) -> Run:
    """Store all the rows of a run that has just been added, and finish it."""
    packer = Packer(run.questions)
    for rows in batches:
        progress.record(session, run, packer, rows)
        session.refresh(run)
    lifecycle.finish(session, run)
    return run


def _answered(session: Session, source: Run, version: DatasetVersion, positions: Sequence[int]) -> list[Answered]:
    fit, rows = label_fit(version, source.questions), []
    for batch in in_batches(sorted(positions), state_length_bound(version)):
        labeled = read_at(session, version, batch)
        for at, was in details_at(session, source, labeled).items():
            gold = fit.apply(labeled[at].labels)
            errors = {qid: was.errors.get(qid, NOT_ASKED) for qid in gold if qid not in was.answers}
            rows.append(Answered(at, was.state_hash, was.chars, gold, was.answers, errors))
    return rows


def _newest_version(rows: list[Answered], model: str) -> str | None:
    """Name the version that answered most of the newest labeled rows, if they name any."""
    named = [name for row in rows if row.gold for name in _versions_of(row, model)[:1]][-_NEWEST_ROWS:]
    return max(reversed(named), key=lambda name: sum(same_version(name, other) for other in named), default=None)


def _versions_of(row: Answered, model: str) -> list[str]:
    return [name for answer in row.answers.values() if (name := version_in(answer.version, model))]


def _run_of(
    session: Session, actor: Actor, source: Run, version: DatasetVersion, rows: list[Answered], **own: Any
) -> Run:
    if not rows:
        raise Conflict("Every labeled row has been removed from the dataset since it was drawn.")
    selection = Selection.of([row.position for row in rows], source.seal_id)
    own |= {"purpose": RunPurpose.SAMPLE, "selection": selection}
    own |= {"status": RunStatus.RUNNING, "started_at": source.started_at}
    session.add(run := derived_run(actor, source, RunKind.SAMPLE, version, **own))
    session.flush()
    return fill(session, run, [rows])
