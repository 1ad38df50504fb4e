"""The figures of a leaderboard's lines that take a run's rows to work out."""

import hashlib
from functools import lru_cache
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.runs import Run
from app.core.db.tables.wordings import Ranking
from app.runs.asking.columns import open_outcomes, usage_of, with_groups
from app.runs.asking.remembered import remembered, stamps_of
from jevboard.evals.compare import Pairing
from jevboard.evals.escalating import offered
from jevboard.evals.goals import Goal
from jevboard.evals.groups import group_gate_name
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.promises import carried
from jevboard.evals.questions import COMPOSITE, gated_ids
from jevboard.evals.regression import overall
from jevboard.evals.wordings import standing_under
from jevboard.version import __version__

Line = dict[str, Any]  # those fields of an Entry


class Figures:
    """Measures runs under the live `goal`, by one `question` if given, and judges them `against` a run if given."""

    def __init__(self, session: Session, dataset: Dataset, goal: Goal, question: str | None, against: Run | None):
        self._session, self._dataset = session, dataset
        self._goal, self._question, self._against = goal, question, against
        stamp = stamps_of(session, [dataset.project_id])[dataset.project_id]
        # The run that verdicts are against may be unfinished.
        judged_against = against and (against.id, against.rows_done)
        self._terms = __version__, stamp, dataset.id, goal.model_dump_json(), question, judged_against
        # Two at a time: the run that verdicts are against, and the one that is being judged.
        self._outcomes = lru_cache(2)(self._read)

    def digest(self, target: float) -> str:
        """Sum up all that a finished run's figures at a target depend on."""
        return hashlib.sha256(repr((self._terms, target)).encode()).hexdigest()

    def gate_of(self, run: Run) -> str:
        key = "leading gate", self._terms, run.id, run.rows_done
        return self._question or remembered(key, lambda: _leading(self._outcomes(run), self._goal))

    def lines(self, runs: list[Run], target: float) -> dict[str, Line]:
        """Give each run's figures by its id: from this process's memory, or from the worker, or else worked out now."""
        digest, wanted = self.digest(target), {str(run.id): run for run in runs}
        known = remembered(("leaderboard", digest), dict[str, Line])
        if any(id_ not in known for id_ in wanted):
            stored = select(Ranking.lines).filter_by(dataset_id=self._dataset.id, terms=digest)
            known |= self._session.scalar(stored) or {}
        if missing := [run.id for id_, run in wanted.items() if id_ not in known]:
            for run in self._session.scalars(select(Run).where(Run.id.in_(missing))).all():  # with every column
                known[str(run.id)] = self._line(run, target)
        return {id_: known[id_] for id_ in wanted}

    def _read(self, run: Run) -> Outcomes:
        return with_groups(self._session, run, open_outcomes(self._session, run), self._goal.by)

    def _line(self, run: Run, target: float) -> Line:
        usage = usage_of(self._session, run)
        costs = {"cost": usage.whole_cost, "cost_per_thousand": 1000 * usage.cost_of_a_call}
        return costs | self._verdict(run) | _standing(self._outcomes(run), self.gate_of(run), self._goal, target)

    def _verdict(self, run: Run) -> Line:
        if self._against in (None, run):
            return {"verdict": None, "fixes": None, "breaks": None}
        a, b = self._outcomes(self._against), self._outcomes(run)
        ids = [self._question] if self._question else b.columns
        found = {qid: Pairing(a, b, qid, self._goal.tolerance) for qid in ids}
        return {
            "verdict": overall(found).value,
            "fixes": sum(each.fixes for each in found.values()),
            "breaks": sum(each.breaks for each in found.values()),
        }


def _leading(outcomes: Outcomes, live: Goal) -> str:
    """Name the gate that a row follows. If no row is labeled for all of the composite, name a question's gate."""
    if ids := live.model_copy(update=carried(live, outcomes)).deciding(outcomes.source.questions):
        return group_gate_name(ids, None, None)
    gated = gated_ids(outcomes.source.questions)
    if len(gated) > 1 and (outcomes.labeled(gated) & outcomes.answered(gated)).any():
        return COMPOSITE
    names = [*gated, *sorted(outcomes.columns)]
    return next((qid for qid in names if outcomes.columns[qid].scored.any()), names[0])


def _standing(outcomes: Outcomes, gate: str, live: Goal, target: float) -> Line:
    """Measure the gate that the live goal picks at this target. It needs no guard, which changes no pick."""
    escalate = offered(outcomes.source.questions, live.escalate) if isinstance(live.escalate, dict) else live.escalate
    same = live.model_dump(include={"certify", "tolerance", "seed"})
    goal = Goal(target_accuracy=target, escalate=escalate, guard="none", **same, **carried(live, outcomes))
    if (ids := goal.deciding(outcomes.source.questions)) and gate != group_gate_name(ids, None, None):
        goal = goal.without_promises()  # they are for the gate that a row follows
    elif ids and isinstance(escalate, dict):
        goal = goal.model_copy(update={"escalate": {qid: escalate[qid] for qid in ids if qid in escalate}})
    found = standing_under(outcomes, gate, goal)
    return {
        "gate": gate,
        "rows": found.accuracy.n,
        "accuracy": found.accuracy.value,
        "accuracy_range": found.accuracy.range,
        "acted": found.coverage.hits,
        "total": found.coverage.n,
        "coverage": found.coverage.value or 0.0,
        "coverage_range": found.coverage.range,
        "threshold": found.threshold,
        "by": goal.by,
    }
