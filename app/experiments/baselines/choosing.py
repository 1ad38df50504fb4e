"""Which baseline a run is held against when nobody names one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.read_ahead import KeyedQuery
from app.core.db.tables.baselines import Baseline
from app.core.db.tables.runs import Run
from app.core.kit.lookup import project_of
from app.data.datasets.rows import label_fit
from app.data.questions.service import recent_question_sets
from app.experiments.baselines.predictions import can_read, knows_the_rows, unread_rows
from app.experiments.baselines.service import fitting_of, shared_ids
from app.runs.asking.columns import outcomes_of
from jevboard.evals.outcomes import Outcomes
from jevboard.formats.problems import listed, quoted

_CANDIDATES = 50
OPPONENTS = KeyedQuery(
    select(Baseline).where(~Baseline.storing, ~Baseline.fallback).order_by(Baseline.id.desc()), Baseline.project_id
)


@dataclass(frozen=True)
class Opponent:
    """A `baseline` of None stands for the most common label. `unusable` and `retired` name newer ones passed over."""

    baseline: Baseline | None
    unusable: list[str]
    retired: list[str]


def opponent_of(session: Session, run: Run) -> Opponent:
    """Choose the newest baseline that would not hand Jev the win. A fallback, meant to beat Jev, is left out."""
    unusable: list[str] = []
    retired: list[str] = []
    outcomes = cache(partial(outcomes_of, session, run))
    for (baseline,) in OPPONENTS.rows(session, run.project_id)[:_CANDIDATES]:
        flaw, name = flaw_of(session, run, baseline, outcomes), quoted(baseline.name)
        if not flaw and not baseline.retired_at:
            return Opponent(baseline, unusable, retired)
        if not flaw:  # or retiring the one that Jev loses to would pass unseen
            retired.append(f"The baseline {name} fits this run, but is retired.")
        elif not baseline.retired_at and not _is_for_other_questions(session, run, baseline):
            unusable.append(f"The baseline {name} cannot be used on this run: {flaw}.")
    return Opponent(None, unusable, retired)


def default_baseline(session: Session, run: Run) -> Baseline | None:
    return opponent_of(session, run).baseline


def flaw_of(session: Session, run: Run, baseline: Baseline, outcomes: Callable[[], Outcomes]) -> str | None:
    """Say why a win over this baseline would mean nothing, or give None. It reads the run's `outcomes` if it must."""
    if not can_read(run, baseline):
        return "its rules read the text, and an imported run has none"
    labeled = label_fit(run.dataset_version, run.questions).keys.values() if run.dataset_version else run.questions
    asked = {qid: question for qid, question in run.questions.items() if qid in labeled}
    fitting = fitting_of(baseline, asked)
    if unanswered := [qid for qid in asked if qid not in fitting.answered]:
        return f"it does not answer {listed(unanswered)}"
    if garbled := fitting.garbled():
        return f"most of its answers to {listed(garbled)} are none of the question's labels"
    if baseline.rules is None and not knows_the_rows(session, outcomes(), baseline):
        return "it has answers for no more than half of the rows, whose texts must be exactly as in the dataset"
    if baseline.rules is not None and run.dataset_version and run.dataset_version.dataset.erased:
        unread = unread_rows(session, run, outcomes(), baseline)
        if 2 * unread.sum() > len(unread):
            return "its rules read the text, and that of most rows has been erased"
    return None


def _is_for_other_questions(session: Session, run: Run, baseline: Baseline) -> bool:
    if shared_ids(baseline.question_ids, run.questions):
        return False
    others = recent_question_sets(session, project_of(session, run))
    return any(shared_ids(baseline.question_ids, each.questions) for each in others)
