"""What a queue's items are about. They are rows of a run, or the decisions that an audit drew."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.audits import Audit
from app.core.db.tables.decisions import Decision
from app.core.db.tables.queues import Queue, QueueItem, QueuePurpose, QueueStatus
from app.core.db.tables.runs import Run
from app.core.kit.batches import in_batches
from app.core.kit.errors import Conflict
from app.data.datasets.rows import find_version, read_at
from app.data.datasets.sealed import SEALED_TEXT, hidden_positions, shown_rows
from app.runs.asking.details import details_at
from app.runs.asking.positions import state_length_bound
from app.runs.asking.service import require_done, rows_of
from app.runs.queues.schemas import Suggestion
from jevboard.evals.questions import Questions
from jevboard.evals.scoring import Scorer, Unusable, confidence_of


@dataclass(frozen=True)
class Subject:
    state: Any
    meta: dict[str, Any]
    answers: dict[str, Any] = field(default_factory=dict)

    def suggestions(self, questions: Questions) -> dict[str, Suggestion]:
        found = {}
        for qid, answer in self.answers.items():
            scorer = Scorer(questions[qid])
            try:
                predicted, value, _ = scorer.read(answer)
            except Unusable:
                continue
            found[qid] = Suggestion(label=scorer.labels[predicted], confidence=confidence_of(scorer.kind, value))
        return found


def population_of(session: Session, run: Run) -> Sequence[int]:
    """List the positions that a queue may draw: the run's rows that still have a text and are not sealed."""
    latest = find_version(session, rows_of(run).dataset)
    removed = {*latest.textless_in(run.selection.span), *hidden_positions(session, latest)}
    require_done(run)
    if run.purpose.picks_rows:
        raise Conflict("This run holds a labeled sample. Draw from the run of all the rows instead.")
    return [at for at in run.positions if at not in removed] if removed else run.positions


def subjects_of(session: Session, queue: Queue, items: Sequence[QueueItem]) -> list[Subject]:
    """Read what up to a thousand items are about. A blind queue's answers are not even read."""
    if queue.purpose == QueuePurpose.AUDIT:
        return _decided(session, queue, items)
    run, positions = session.get_one(Run, queue.run_id), [item.subject for item in items]
    rows = read_at(session, rows_of(run), positions)
    if queue.status != QueueStatus.OPEN:  # one that was drawn before the seal is labeled to its end
        rows = {row.position: row for row in shown_rows(session, rows_of(run), rows.values())}
    details = {} if queue.blind else details_at(session, run, rows)
    answers = {at: {qid: one.body for qid, one in row.answers.items()} for at, row in details.items() if not row.sealed}
    return [
        Subject(rows[at].state, rows[at].meta, answers.get(at, {})) if at in rows else Subject(SEALED_TEXT, {})
        for at in positions
    ]


def batches_of(session: Session, queue: Queue, items: Sequence[QueueItem]) -> list[list[QueueItem]]:
    """Split items into batches whose subjects fit in memory together, however long their states are."""
    if queue.purpose != QueuePurpose.AUDIT:
        length_at = state_length_bound(rows_of(session.get_one(Run, queue.run_id)))
        return list(in_batches(items, lambda item: length_at(item.subject)))
    ids = dict(zip(items, _decision_ids(session, queue, items), strict=True))
    measured = select(Decision.id, func.length(Decision.state)).where(among(Decision.id.expression, list(ids.values())))
    lengths = dict(session.execute(measured).all())
    return list(in_batches(items, lambda item: lengths.get(ids[item]) or 0))


def _decision_ids(session: Session, queue: Queue, items: Sequence[QueueItem]) -> list[int]:
    drawn = session.scalar(select(Audit.drawn).where(Audit.queue_id == queue.id)) or []
    return [drawn[item.subject] for item in items]


def _decided(session: Session, queue: Queue, items: Sequence[QueueItem]) -> list[Subject]:
    """Read the decisions that an audit's items are about. A decision that was logged without a state shows its id."""
    ids = _decision_ids(session, queue, items)
    query = select(Decision.id, Decision.key, Decision.state, Decision.meta).where(among(Decision.id.expression, ids))
    found = {
        id_: Subject(json.loads(state) if state else stand_in(key), json.loads(meta or "{}"))
        for id_, key, state, meta in session.execute(query)
    }
    return [found.get(id_) or Subject("(This decision is no longer kept.)", {}) for id_ in ids]


def stand_in(key: str) -> dict[str, str]:
    return {"decision id": key}


def is_stand_in(state: Any) -> bool:
    """Say whether a row's state is only the id of a decision that had no text."""
    return isinstance(state, dict) and state.keys() == stand_in("").keys()
