"""Writing a run's progress. Answers, rows and totals go in one transaction, so a crash never counts half of them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.core.db.engine import insert_many
from app.core.db.tables.runs import Run, RunRow
from app.runs.asking.scores import Answered, Packer
from jevboard.evals.versions import distinct_versions
from jevboard.jev.client import version_in
from jevboard.jev.engine import Paid

_NOTHING = Paid()


def record(
    session: Session, run: Run, packer: Packer, rows: Sequence[Answered], paid: Paid = _NOTHING, **state: Any
) -> dict[str, Any]:
    """Store rows and count calls. Returns the totals, for the caller to put on its own `run` after the commit."""
    packed = [packer.pack(run.id, row) for row in rows]
    totals = Run.rows_done, Run.rows_rejected, Run.rows_unanswered, Run.calls, Run.input_tokens, Run.answered_by
    counted = {"calls_unmetered": Run.calls_unmetered + paid.unmetered}
    this = update(Run).where(Run.id == run.id).execution_options(synchronize_session=False)
    measures = Run.substituted, Run.with_confidence
    before = session.execute(this.values(counted).returning(*totals, *measures)).one_or_none()
    if before is None:  # deleted meanwhile; the answers are still worth keeping
        return {}
    if before.rows_done != run.rows_done:
        # A worker that was taken for dead has written too, or a commit landed whose reply was lost.
        there = select(RunRow.position).where(RunRow.run_id == run.id, RunRow.position.in_([r.position for r in rows]))
        stored = set(session.scalars(there))
        packed = [row for row in packed if row["position"] not in stored]
    insert_many(session, RunRow, packed)
    names = {answer.version: None for row in rows for answer in row.answers.values()}
    versions = filter(None, (version_in(name, run.model) for name in names))
    after = {
        "rows_done": before.rows_done + len(packed),
        "rows_rejected": before.rows_rejected + sum(row["rejected"] for row in packed),
        "rows_unanswered": before.rows_unanswered + sum(row["errors"] is not None for row in packed),
        "calls": before.calls + paid.calls,
        "input_tokens": before.input_tokens + paid.input_tokens,
        "answered_by": distinct_versions([*before.answered_by, *versions]),
        "substituted": list(dict.fromkeys([*before.substituted, *packer.scored_by("probability")])),
        "with_confidence": list(dict.fromkeys([*before.with_confidence, *packer.scored_by("confidence")])),
    } | state
    session.execute(this.values(after))
    # Only its own rows are added, so that once another has written, the check above is made every time.
    return after | {"rows_done": run.rows_done + len(packed)}
