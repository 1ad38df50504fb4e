"""A finished run of some of another's rows, under later labels. It takes over their answers, and never calls."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.datasets.rows import PAGE_ROWS, find_version, label_fit, read_at
from app.db.tables.datasets import DatasetVersion
from app.db.tables.runs import Run, RunKind, RunStatus
from app.kit.actors import Actor
from app.kit.errors import Conflict
from app.runs import lifecycle, progress
from app.runs.details import NOT_ASKED, details_at
from app.runs.scores import Answered, Packer
from app.runs.service import derived_run, rows_of


def run_of_sample(
    session: Session, actor: Actor, source: Run, version: DatasetVersion, positions: Sequence[int], **own: Any
) -> Run:
    """It has rows of its own, so it outlives the source. Rows that the version no longer has are left out."""
    return _run_of(session, actor, source, version, _answered(session, source, version, positions), **own)


def pooled_run(session: Session, actor: Actor, sources: Sequence[Run], name: str) -> Run:
    """The rows of several runs, oldest first, under their dataset's latest labels. Asking again gives the same run.

    Gates are for one wording and one version, so it keeps what is like the newest.
    """
    newest = sources[-1]
    version = find_version(session, rows_of(newest).dataset)
    alike = [run for run in sources if (run.dataset_id, run.questions) == (newest.dataset_id, newest.questions)]
    by_position = {row.position: row for run in alike for row in _answered(session, run, version, run.positions)}
    answering = newest.answered_by[-1:]
    rows = [
        row
        for _, row in sorted(by_position.items())
        if not answering or all(answer.version in (None, *answering) for answer in row.answers.values())
    ]
    made = select(Run).filter_by(kind=RunKind.SAMPLE, dataset_version_id=version.id, name=name, rows=len(rows))
    if same := next((run for run in session.scalars(made) if run.sample == [row.position for row in rows]), None):
        return same
    caveats = list(dict.fromkeys(caveat for run in alike for caveat in run.caveats))
    return _run_of(session, actor, newest, version, rows, name=name, caveats=caveats)


def fill(session: Session, run: Run, rows: list[Answered]) -> Run:
    """Store a new, running run with all its rows, and finish it."""
    session.add(run)
    session.flush()
    progress.record(session, run, Packer(run.questions), rows)
    session.refresh(run)
    lifecycle.finish(session, run)
    return run


def as_sample(rows: list[Answered]) -> dict[str, Any]:
    """The fields of a run of just these rows."""
    sample = [row.position for row in rows]
    return {"sample": sample, "first_row": sample[0], "rows": len(sample), "cursor": sample[-1] + 1, "unlabeled": False}


def _answered(session: Session, source: Run, version: DatasetVersion, positions: Sequence[int]) -> list[Answered]:
    fit, ordered, rows = label_fit(version, source.questions), sorted(positions), []
    for start in range(0, len(ordered), PAGE_ROWS):
        labeled = read_at(session, version, ordered[start : start + PAGE_ROWS])
        for at, was in details_at(session, source, labeled).items():
            gold = fit.apply(labeled[at].labels)
            errors = {qid: was.errors.get(qid, NOT_ASKED) for qid in gold if qid not in was.answers}
            rows.append(Answered(at, was.state_hash, was.chars, gold, was.answers, errors))
    return rows


def _run_of(
    session: Session, actor: Actor, source: Run, version: DatasetVersion, rows: list[Answered], **own: Any
) -> Run:
    if not rows:
        raise Conflict("Every labeled row has been removed from the dataset since it was drawn.")
    begun = {"status": RunStatus.RUNNING, "started_at": source.started_at}
    return fill(session, derived_run(actor, source, RunKind.SAMPLE, version, **begun, **own | as_sample(rows)), rows)
