"""Keeping each of a run's questions to one measure, since a gate must never mix confidences and top probabilities."""

import json
import math

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.runs import Answer, Run, RunRow
from app.runs.asking import answers
from app.runs.asking.positions import pages_of, rows_within
from app.runs.asking.scores import record_type
from jevboard.evals.outcomes import NONE
from jevboard.evals.scoring import NO_CONFIDENCE
from jevboard.formats.hashes import to_json


def keep_to_one_measure(session: Session, run: Run) -> None:
    """Where only some of a question's answers have a confidence, make the others unanswered.

    Rows are scored as they arrive, so this cannot be known until the last one is in.
    """
    mixed = [qid for qid in run.substituted if qid in run.with_confidence]
    if not mixed:
        return
    layout, order = record_type(run.questions), list(run.questions)
    for page in pages_of(run):
        rows = session.scalars(select(RunRow).where(rows_within(run.id, page)))
        cells = [(row, qid, id_) for row in rows for qid, id_ in json.loads(row.answers).items() if qid in mixed]
        loaded = answers.load(session, [id_ for _, _, id_ in cells])
        unusable = []
        for row, qid, id_ in cells:
            errors = json.loads(row.errors or "{}")
            if qid in errors or loaded[id_].body.get("confidence") is not None:
                continue
            record = np.frombuffer(row.scores, layout).copy()
            for field, nothing in (("predicted", NONE), ("value", math.nan), ("probability", math.nan)):
                record["cells"][field][0, order.index(qid)] = nothing
            run.rows_unanswered += not errors
            row.scores, row.errors = record.tobytes(), to_json(errors | {qid: NO_CONFIDENCE})
            unusable.append(id_)
        if unusable:  # without its key an answer is not reused, so a retry asks for it again
            session.execute(update(Answer).where(among(Answer.id.expression, unusable)).values(key=None))
        session.flush()
    run.substituted = [qid for qid in run.substituted if qid not in mixed]
