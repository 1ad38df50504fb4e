"""Ending an audit: its labeled decisions become rows of a dataset and a run, and their revisions are checked."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audits.plans import watcher_of
from app.checks import service as checks
from app.datasets.rows import PAGE_ROWS
from app.datasets.service import add_upload, lock_dataset
from app.db.engine import among, insert_many
from app.db.tables.audits import Audit
from app.db.tables.base import now
from app.db.tables.datasets import Dataset, DatasetVersion, Row, Upload
from app.db.tables.decisions import Decision
from app.db.tables.projects import Project
from app.db.tables.queues import ItemStatus, Queue
from app.db.tables.runs import Run, RunKind, RunStatus
from app.db.tables.thresholds import Revision
from app.decisions.outcomes import REPORTED
from app.decisions.reading import read_json
from app.kit.actors import Actor
from app.kit.errors import Conflict
from app.kit.lookup import project_of
from app.labeling.samples import as_sample, fill
from app.queues import finishing
from app.queues.schemas import Finished
from app.queues.service import caveats_of, listed_items
from app.queues.subjects import stand_in
from app.runs import answers
from app.runs.answers import NewCall
from app.runs.columns import outcomes_of
from app.runs.scores import Answered, StoredAnswer
from app.thresholds.channels import find_revision
from jevboard.evals.applying import Reason, row_questions
from jevboard.evals.contract import Document, in_force
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import json_chars
from jevboard.formats.census import Census
from jevboard.formats.hashes import pairing_hash, to_json
from jevboard.formats.rows import LabeledRow

_SELF_CHOSEN = (
    "Over a tenth of this audit went unlabeled while reported outcomes filled in others. Outcomes come for what was "
    "escalated or complained about, so these rows are no sample of the traffic."
)


class _Labeled(NamedTuple):
    decision: Decision
    row: LabeledRow
    reported: bool


def finish(session: Session, actor: Actor, queue: Queue, *, force: bool = False) -> tuple[Finished, bool]:
    """Any queue. That of an audit also gives its check."""
    finished, made = finishing.finish(session, actor, queue, force=force, score=None if queue.run_id else _scored)
    finished.check_id = session.scalar(select(Audit.check_id).where(Audit.queue_id == queue.id))
    return finished, made


def rightness(outcomes: Outcomes, document: Document) -> dict[int, bool]:
    """By position, whether the answers that decide a row were right, where they are all labeled."""
    gated = outcomes.composite(row_questions(in_force(document)))
    right = gated.sample.correct(document.get("tolerance", 0))
    return dict(zip(outcomes.position[gated.index].tolist(), right.tolist(), strict=True))


def _scored(session: Session, actor: Actor, queue: Queue) -> Run:
    audit, project = session.scalars(select(Audit).where(Audit.queue_id == queue.id)).one(), project_of(session, queue)
    labeled, revision = _labeled(session, audit, queue), find_revision(session, project, audit.revision)
    version, start = _add_rows(session, actor, project, audit, queue, [each.row for each in labeled])
    run = _run(session, actor, queue, revision, version, start, labeled)
    left = (queue.size - len(labeled)) * 10 > queue.size
    bias = _SELF_CHOSEN if left and any(each.reported for each in labeled) else None
    audit.finished_at = now()  # before its checks, whose messages tell the project's health
    outcomes, watcher, rows = outcomes_of(session, run), watcher_of(session, audit), []
    # The check of the revision that decided last comes last, and is the audit's own.
    for number in reversed(
        dict.fromkeys(one.decision.revision for one in sorted(labeled, key=lambda one: -one.decision.id))
    ):
        own = {at: one.decision for at, one in enumerate(labeled, start) if one.decision.revision == number}
        under, part = find_revision(session, project, number or 0), outcomes.take(np.isin(outcomes.position, list(own)))
        first_at = min(decision.at for decision in own.values())
        measured = checks.measure(session, under, run, "running", watcher, outcomes=part, first_at=first_at, bias=bias)
        audit.check_id = checks.record(session, f"audit {audit.id}", project, measured).id
        right = rightness(part, under.document)
        rows += [
            [at, number, decision.at.date().isoformat(), right.get(at) if decision.reason is Reason.CONFIDENT else None]
            for at, decision in own.items()
        ]
    audit.dataset_id, audit.version, audit.run_id, audit.rows = (
        version.dataset_id,
        version.number,
        run.id,
        [] if bias else rows,
    )
    return run


def _labeled(session: Session, audit: Audit, queue: Queue) -> list[_Labeled]:
    """In the order drawn."""
    items, found = session.scalars(listed_items(queue, ItemStatus.LABELED)).all(), []
    for start in range(0, len(items), PAGE_ROWS):
        votes = {audit.drawn[item.subject]: item.outcome for item in items[start : start + PAGE_ROWS] if item.outcome}
        kept = {
            each.id: each
            for each in session.scalars(select(Decision).where(among(Decision.id.expression, list(votes))))
        }
        for id_, vote in votes.items():
            if decision := kept.get(id_):
                state = json.loads(decision.state) if decision.state else stand_in(decision.key)
                row = LabeledRow(state, vote["labels"], json.loads(decision.meta or "{}"))
                found.append(_Labeled(decision, row, vote["who"] == REPORTED))
    if not found:
        raise Conflict("None of the labeled decisions is kept any more.")
    return found


def _add_rows(
    session: Session, actor: Actor, project: Project, audit: Audit, queue: Queue, rows: Sequence[LabeledRow]
) -> tuple[DatasetVersion, int]:
    """The new version, and the position of the first row. Audits share a dataset while their questions stay."""
    earlier = (
        select(Dataset, Run.questions).join(Audit, Audit.dataset_id == Dataset.id).join(Run, Run.id == Audit.run_id)
    )
    latest = session.execute(earlier.where(Audit.project_id == project.id).order_by(Audit.finished_at.desc()).limit(20))
    dataset = next((each for each, questions in latest.all() if to_json(questions) == to_json(queue.questions)), None)
    if dataset is None:
        session.add(dataset := Dataset(project_id=project.id, name=f"Audits from revision {audit.revision}", version=0))
    session.add(upload := Upload(project_id=project.id, filename=f"audit {audit.id}", rows=len(rows)))
    session.flush()
    lock_dataset(session, dataset)
    stored = [
        {
            "upload_id": upload.id,
            "number": number,
            "line": None,
            "state_hash": pairing_hash(row.state),
            "chars": json_chars(row.state),
        }
        | {"labels": to_json(row.labels), "meta": to_json(row.meta), "state": to_json(row.state)}
        for number, row in enumerate(rows)
    ]
    insert_many(session, Row, stored)
    return add_upload(session, actor, dataset, upload, Census.of(rows), []), upload.start


def _run(
    session: Session,
    actor: Actor,
    queue: Queue,
    revision: Revision,
    version: DatasetVersion,
    start: int,
    labeled: list[_Labeled],
) -> Run:
    """Production's answers get no key, so they never enter the cache."""
    rows = [
        Answered(at, pairing_hash(one.row.state), json_chars(one.row.state), one.row.labels)
        for at, one in enumerate(labeled, start)
    ]
    source = session.get(Run, revision.run_id) if revision.run_id else None
    run = Run(
        project_id=queue.project_id,
        name=queue.name,
        kind=RunKind.AUDIT,
        status=RunStatus.RUNNING,
        author=actor.name,
        dataset_version=version,
        question_set_id=source.question_set_id if source else None,
        questions=queue.questions,
        model=revision.document["model"],
        price=0.0,
        caveats=caveats_of(queue, queue.size - len(labeled)),
        meta_fields=list(version.census["meta"]),
        started_at=now(),
        **as_sample(rows),
    )
    session.add(run)
    session.flush()
    calls = [NewCall(one.decision.model, None, None, None) for one in labeled]
    cells: list[tuple[Answered, str, Any, int, NewCall]] = []
    for row, one, call, call_id in zip(rows, labeled, calls, answers.save_calls(session, run.id, calls), strict=True):
        given = read_json(one.decision.answers)
        cells += [(row, qid, given[qid], call_id, call) for qid in queue.questions if qid in given]
        row.errors = {qid: "the logged reply has no answer to it" for qid in queue.questions if qid not in given}
    ids = answers.save_answers(session, [(call_id, None, body) for _, _, body, call_id, _ in cells])
    for (row, qid, body, call_id, call), id_ in zip(cells, ids, strict=True):
        row.answers[qid] = StoredAnswer(id_, body, call_id, *call)
    return fill(session, run, rows)
