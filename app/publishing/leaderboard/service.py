"""Ranking a dataset's wordings by what they buy: coverage at the project's target."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from fastapi import Query
from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import Run, RunPurpose, RunStatus
from app.core.db.tables.thresholds import PRODUCTION, Revision
from app.core.kit.errors import NotFound
from app.core.kit.lookup import Id, find
from app.core.kit.paging import Window
from app.data.datasets.sealed import seal_of
from app.publishing.leaderboard.schemas import Entry, Leaderboard
from app.publishing.revisions.channels import channel_named
from app.publishing.revisions.connections import connection_of
from app.publishing.revisions.service import USUAL_GOAL
from app.runs.asking.columns import open_outcomes, source_of, usage_of, with_groups
from app.runs.asking.details import has_labels
from app.runs.asking.lists import RunList, listed_runs
from app.runs.asking.remembered import remembered, stamps_of
from app.runs.asking.service import rows_of
from app.runs.asking.tries import tried_on, wording_of
from jevboard.evals import contract
from jevboard.evals.compare import Pairing, reworded
from jevboard.evals.drift import MOST_UNANSWERED
from jevboard.evals.escalating import offered
from jevboard.evals.goals import Goal
from jevboard.evals.groups import group_gate_name
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.promises import carried
from jevboard.evals.questions import COMPOSITE, gated_ids
from jevboard.evals.regression import overall
from jevboard.evals.versions import versions_differ
from jevboard.evals.wordings import standing_under
from jevboard.formats.problems import listed, quoted

MOST_WORDINGS = 100


@dataclass(frozen=True)
class Terms:
    target_accuracy: Annotated[
        float | None, Query(gt=0, le=1, description="The live revision's target by default, or else 0.95.")
    ] = None
    question: Annotated[
        str | None, Query(description="Rank by this question. By default, by the gate that a row follows.")
    ] = None
    against: Annotated[Id | None, Query(description="The run that verdicts are against; the live one by default.")] = (
        None
    )


@dataclass
class _Figures:
    """Works out what takes a run's rows, once for each `stamp` of the project and each way of asking."""

    session: Session
    stamp: bytes
    goal: Goal
    question: str | None

    def __post_init__(self) -> None:
        self._asked = self.stamp, self.goal.model_dump_json(), self.question
        # Two at a time: the run that verdicts are against, and the one that is being judged.
        self._outcomes = lru_cache(2)(self._read)

    def _read(self, run: Run) -> Outcomes:
        return with_groups(self.session, run, open_outcomes(self.session, run), self.goal.by)

    def gate_of(self, run: Run) -> str:
        key = "leading gate", self._asked, run.id, run.rows_done
        return self.question or remembered(key, lambda: _leading(self._outcomes(run), self.goal))

    def of(self, run: Run, target: float, against: Run | None) -> dict[str, Any]:
        def work_out() -> dict[str, Any]:
            judged: dict[str, Any] = {"verdict": None, "fixes": None, "breaks": None}
            if against and against is not run:
                pair = self._outcomes(against), self._outcomes(run)
                judged = _judged(*pair, self.question, self.goal.tolerance, target)
            standing = _standing(self._outcomes(run), self.gate_of(run), self.goal, target)
            return standing | judged | _costs(self.session, run)

        # The run that verdicts are against may be unfinished.
        key = "leaderboard entry", self._asked, target, run.id, against and (against.id, against.rows_done)
        return remembered(key, work_out)


def leaderboard(session: Session, project: Project, dataset: Dataset, terms: Terms, window: Window) -> Leaderboard:
    runs, seal = _contenders(session, project, dataset), seal_of(session, dataset.id)
    ids = list(dict.fromkeys(qid for run in runs for qid in run.questions))
    if terms.question and runs and terms.question not in ids:
        raise NotFound(f"No run on this dataset has a question {quoted(terms.question)}. They have {listed(ids)}.")
    shown = [run for run in runs if not terms.question or terms.question in run.questions][:MOST_WORDINGS]
    channel = channel_named(session, project, PRODUCTION)
    revision = channel.revision if channel else None
    goal = Goal.model_validate(revision.goal) if revision and revision.goal else USUAL_GOAL
    live = _live(session, revision, runs) if revision else None
    against = live if terms.against is None else find(session, Run, terms.against, project)
    figures = _Figures(session, stamps_of(session, [project.id])[project.id], goal, terms.question)
    named = figures.gate_of(live or shown[0]) if shown else terms.question or COMPOSITE
    target = terms.target_accuracy or goal.target_of(named) or USUAL_GOAL.target_of(named) or 1.0

    named_sets = select(QuestionSet.id, QuestionSet.name, QuestionSet.note)
    named_sets = named_sets.where(QuestionSet.id.in_({run.question_set_id for run in shown}))
    names: dict[int | None, tuple[str, str]] = {id_: (name, note) for id_, name, note in session.execute(named_sets)}
    entries = []
    for run in shown:
        found = _about(run, *names.get(run.question_set_id, (run.name, ""))) | figures.of(run, target, against)
        if run is against:
            found["verdict"] = "live" if run is live else "reference"
        entries.append(Entry(**found, live=run is live))
    entries.sort(key=lambda entry: (-entry.coverage, -(entry.accuracy or 0), not entry.live))
    board = Leaderboard(
        dataset_id=dataset.id,
        target_accuracy=target,
        tolerance=goal.tolerance,
        certify=goal.certify,
        escalates=bool(goal.escalate),
        promises=goal.has_promises,
        tries=len(tried_on(session, dataset.id, seal.id if seal else None)),
        sealed_share=seal.share if seal else None,
        live_revision=revision.number if revision else None,
        against=against.id if against else None,
        questions=ids,
        warnings=_warnings(shown, entries),
        items=entries[window.offset : window.offset + window.limit],
        total=len(entries),
    )
    if len(runs) > MOST_WORDINGS == len(shown):
        return replace(board, warnings=[*board.warnings, f"Only the newest {MOST_WORDINGS} wordings are ranked."])
    return board


def latest_dataset_id(session: Session, project: Project) -> int | None:
    """Find the dataset that someone ran last, or else that of the latest sample or audit."""
    runs = listed_runs(project, RunList.BY_PEOPLE).where(Run.dataset_version_id.is_not(None)).limit(1)
    run = session.scalar(runs.where(Run.purpose == RunPurpose.EXPERIMENT)) or session.scalar(runs)
    return run.dataset_id if run else None


def _contenders(session: Session, project: Project, dataset: Dataset) -> list[Run]:
    """Find the run with the latest labels for each wording, model and answering version."""
    query = listed_runs(project, RunList.RANKED).order_by(None)
    query = query.join(Run.dataset_version).options(contains_eager(Run.dataset_version))
    query = query.where(DatasetVersion.dataset_id == dataset.id, Run.status == RunStatus.DONE)
    query = query.where(Run.rows_done > Run.rows_rejected)
    best: dict[tuple[str, ...], Run] = {}
    for run in session.scalars(query.order_by(DatasetVersion.number.desc(), Run.id.desc())).all():
        key = *wording_of(run.questions, run.model + run.via), *map(str, run.answered_by)
        if key not in best and has_labels(run):
            best[key] = run
    return list(best.values())


def _live(session: Session, revision: Revision, runs: list[Run]) -> Run | None:
    """Find the run of the revision's wording and model on this dataset, or else the run that it was published from."""
    served, connection = contract.source_of(revision.document), connection_of(session, revision)
    alike = [
        run
        for run in runs
        if contract.asks_same_model(revision.document, run.model)
        and run.connection == connection
        and served.questions.keys() == run.questions.keys()
        and not any(reworded(served, source_of(run), qid) for qid in run.questions)
    ]
    alike.sort(key=lambda run: (versions_differ(run.answered_by, served.versions), not run.answered_by))
    return alike[0] if alike else session.scalar(select(Run).where(Run.id == revision.run_id))


def _leading(outcomes: Outcomes, live: Goal) -> str:
    """Name the gate that a row follows. If no row is labeled for all of the composite, name a question's gate."""
    if ids := live.model_copy(update=carried(live, outcomes)).deciding(outcomes.source.questions):
        return group_gate_name(ids, None, None)
    gated = gated_ids(outcomes.source.questions)
    if len(gated) > 1 and np.logical_and.reduce([outcomes.columns[qid].scored for qid in gated]).any():
        return COMPOSITE
    names = [*gated, *sorted(outcomes.columns)]
    return next((qid for qid in names if outcomes.columns[qid].scored.any()), names[0])


def _about(run: Run, name: str, note: str) -> dict[str, Any]:
    return {
        "run_id": run.id,
        "question_set_id": run.question_set_id,
        "name": name,
        "note": note,
        "model": run.model,
        "connection": run.connection,
        "answered_by": run.answered_by,
        "dataset_version": rows_of(run).number,
    }


def _costs(session: Session, run: Run) -> dict[str, float]:
    usage = usage_of(session, run)
    cost = usage.cost + usage.unmetered_cost
    return {"cost": cost, "cost_per_thousand": 1000 * cost / max(usage.calls, 1), "paid": run.cost}


def _standing(outcomes: Outcomes, gate: str, live: Goal, target: float) -> dict[str, Any]:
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


def _judged(a: Outcomes, b: Outcomes, question: str | None, tolerance: int, target: float) -> dict[str, Any]:
    found = {qid: Pairing(a, b, qid, tolerance, target).compared() for qid in ([question] if question else b.columns)}
    totals = {name: sum(getattr(one, name) for one in found.values()) for name in ("fixes", "breaks")}
    return {"verdict": overall(found).value} | totals


def _warnings(runs: list[Run], entries: list[Entry]) -> list[str]:
    warnings = list(dict.fromkeys(caveat for run in runs for caveat in run.caveats))
    if len({entry.dataset_version for entry in entries}) > 1:
        warnings.append(
            "These runs are on different versions of the dataset, so their rows, labels or options differ. Run the "
            "older ones again to rank them fairly: answers that exist are not paid for."
        )
    if len({entry.gate for entry in entries}) > 1:
        warnings.append("These runs have different questions, so their gates differ. Rank by one question.")
    warnings += [
        f"Run {run.id} left {run.rows_unanswered:,} of its {run.rows:,} rows unanswered, and those count as escalated."
        for run in runs
        if run.rows_unanswered > MOST_UNANSWERED * run.rows
    ]
    return warnings
