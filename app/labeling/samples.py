"""A finished run of some of another's rows, under later labels. It takes over their answers, and never calls."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from app.datasets.rows import PAGE_ROWS, label_fit, read_at
from app.db.tables.datasets import DatasetVersion
from app.db.tables.runs import Run, RunKind, RunStatus
from app.kit.actors import Actor
from app.kit.errors import Conflict
from app.runs import lifecycle, progress
from app.runs.details import NOT_ASKED, details_at
from app.runs.scores import Answered, Packer
from app.runs.service import derived_run


def run_of_sample(
    session: Session, actor: Actor, source: Run, version: DatasetVersion, positions: Sequence[int], **own: Any
) -> Run:
    """It has rows of its own, so it outlives the source. Rows that the version no longer has are left out."""
    fit, ordered, rows = label_fit(version, source.questions), sorted(positions), []
    for start in range(0, len(ordered), PAGE_ROWS):
        labeled = read_at(session, version, ordered[start : start + PAGE_ROWS])
        for at, was in details_at(session, source, labeled).items():
            gold = fit.apply(labeled[at].labels)
            errors = {qid: was.errors.get(qid, NOT_ASKED) for qid in gold if qid not in was.answers}
            rows.append(Answered(at, was.state_hash, was.chars, gold, was.answers, errors))
    if not rows:
        raise Conflict("Every labeled row has been removed from the dataset since it was drawn.")
    sample = [row.position for row in rows]
    own |= {"sample": sample, "first_row": sample[0], "rows": len(sample), "cursor": sample[-1] + 1, "unlabeled": False}
    begun = {"status": RunStatus.RUNNING, "started_at": source.started_at}
    run = derived_run(actor, source, RunKind.SAMPLE, version, **begun, **own)
    session.add(run)
    session.flush()
    progress.record(session, run, Packer(run.questions), rows)
    session.refresh(run)
    lifecycle.finish(session, run)
    return run
