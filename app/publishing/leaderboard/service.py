"""Ranking a dataset's wordings by what they buy: coverage at the project's target."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from sqlalchemy import select
from sqlalchemy.orm import Session, load_only, selectinload

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import Run, RunPurpose, RunStatus
from app.core.db.tables.thresholds import Revision
from app.core.kit.errors import NotFound
from app.core.kit.lookup import Id, find
from app.core.kit.paging import Window
from app.data.datasets.sealed import seal_of
from app.publishing.leaderboard.figures import Figures, Line
from app.publishing.leaderboard.schemas import Entry, Leaderboard
from app.publishing.revisions.channels import live_revision
from app.publishing.revisions.connections import connection_of
from app.publishing.revisions.service import USUAL_GOAL
from app.runs.asking.columns import source_of
from app.runs.asking.details import has_labels
from app.runs.asking.lists import RunList, listed_runs
from app.runs.asking.service import rows_of
from app.runs.asking.tries import tried_on, wording_of
from jevboard.evals import contract
from jevboard.evals.compare import reworded
from jevboard.evals.drift import MOST_UNANSWERED
from jevboard.evals.goals import Goal
from jevboard.evals.questions import COMPOSITE
from jevboard.evals.versions import versions_differ
from jevboard.formats.problems import listed, quoted

MOST_WORDINGS = 100
# What ranking reads of a run whose figures are known. Loading every column would take most of a request.
_LISTED = (
    *(Run.name, Run.question_set_id, Run.questions, Run.model, Run.connection, Run.answered_by, Run.caveats),
    *(Run.dataset_version_id, Run.unlabeled, Run.rows, Run.rows_unanswered, Run.input_tokens, Run.price),
    *(Run.rows_done, Run.as_sent, Run.substituted, Run.reach, Run.pinned_model),
)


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


class Contest:
    """A dataset's runs, of which those `shown` are ranked, and what the terms and the live revision rank them by."""

    def __init__(self, session: Session, project: Project, dataset: Dataset, terms: Terms) -> None:
        self.runs = runs = _contenders(session, project, dataset)
        self.questions = ids = list(dict.fromkeys(qid for run in runs for qid in run.questions))
        if terms.question and runs and terms.question not in ids:
            raise NotFound(f"No run on this dataset has a question {quoted(terms.question)}. They have {listed(ids)}.")
        self.shown = [run for run in runs if not terms.question or terms.question in run.questions][:MOST_WORDINGS]
        self.revision = revision = live_revision(session, project)
        self.goal = Goal.model_validate(revision.goal) if revision and revision.goal else USUAL_GOAL
        self.live = _live(session, revision, runs) if revision else None
        self.against = self.live if terms.against is None else find(session, Run, terms.against, project)
        self.figures = Figures(session, dataset, self.goal, terms.question, self.against)
        gate = self.figures.gate_of(self.live or self.shown[0]) if self.shown else terms.question or COMPOSITE
        self.target = terms.target_accuracy or self.goal.target_of(gate) or USUAL_GOAL.target_of(gate) or 1.0


def leaderboard(session: Session, project: Project, dataset: Dataset, terms: Terms, window: Window) -> Leaderboard:
    contest, seal = Contest(session, project, dataset, terms), seal_of(session, dataset.id)
    goal, lines = contest.goal, contest.figures.lines(contest.shown, contest.target)
    ranked = [(run, lines[str(run.id)]) for run in contest.shown]
    ranked.sort(key=lambda each: (-each[1]["coverage"], -(each[1]["accuracy"] or 0), each[0] is not contest.live))
    return Leaderboard(
        dataset_id=dataset.id,
        target_accuracy=contest.target,
        tolerance=goal.tolerance,
        certify=goal.certify,
        escalates=bool(goal.escalate),
        promises=goal.has_promises,
        tries=len(tried_on(session, dataset.id, seal.id if seal else None)),
        sealed_share=seal.share if seal else None,
        live_revision=contest.revision.number if contest.revision else None,
        against=contest.against.id if contest.against else None,
        questions=contest.questions,
        warnings=_warnings(contest, {line["gate"] for line in lines.values()}),
        items=_entries(session, contest, ranked[window.offset : window.offset + window.limit]),
        total=len(ranked),
    )


def _entries(session: Session, contest: Contest, ranked: list[tuple[Run, Line]]) -> list[Entry]:
    wordings = select(QuestionSet.id, QuestionSet.name, QuestionSet.note)
    wordings = wordings.where(QuestionSet.id.in_({run.question_set_id for run, _ in ranked}))
    names: dict[int | None, tuple[str, str]] = {id_: (name, note) for id_, name, note in session.execute(wordings)}
    reference = {"verdict": "live" if contest.against is contest.live else "reference"}
    return [
        Entry(
            run.id,
            run.question_set_id,
            *names.get(run.question_set_id, (run.name, "")),
            model=run.model,
            connection=run.connection,
            answered_by=run.answered_by,
            dataset_version=rows_of(run).number,
            paid=run.cost,
            live=run is contest.live,
            **(line | reference if run is contest.against else line),
        )
        for run, line in ranked
    ]


def latest_dataset_id(session: Session, project: Project) -> int | None:
    """Find the dataset that someone ran last, or else that of the latest sample or audit."""
    runs = listed_runs(project, RunList.BY_PEOPLE).where(Run.dataset_version_id.is_not(None)).limit(1)
    run = session.scalar(runs.where(Run.purpose == RunPurpose.EXPERIMENT)) or session.scalar(runs)
    return run.dataset_id if run else None


def _contenders(session: Session, project: Project, dataset: Dataset) -> list[Run]:
    """Find the run with the latest labels for each wording, model and answering version."""
    query = listed_runs(project, RunList.RANKED).order_by(None)
    query = query.join(Run.dataset_version).options(load_only(*_LISTED), selectinload(Run.dataset_version))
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
        if run.questions == served.questions
        and run.connection == connection
        and contract.asks_same_model(revision.document, run.model)
        and not any(reworded(served, source_of(run), qid) for qid in run.questions)
    ]
    alike.sort(key=lambda run: (versions_differ(run.answered_by, served.versions), not run.answered_by))
    return alike[0] if alike else session.scalar(select(Run).where(Run.id == revision.run_id))


def _warnings(contest: Contest, gates: set[str]) -> list[str]:
    runs = contest.shown
    warnings = list(dict.fromkeys(caveat for run in runs for caveat in run.caveats))
    if len({run.dataset_version_id for run in runs}) > 1:
        warnings.append(
            "These runs are on different versions of the dataset, so their rows, labels or options differ. Run the "
            "older ones again to rank them fairly: answers that exist are not paid for."
        )
    if len(gates) > 1:
        warnings.append("These runs have different questions, so their gates differ. Rank by one question.")
    warnings += [
        f"Run {run.id} left {run.rows_unanswered:,} of its {run.rows:,} rows unanswered, and those count as escalated."
        for run in runs
        if run.rows_unanswered > MOST_UNANSWERED * run.rows
    ]
    if len(contest.runs) > MOST_WORDINGS == len(runs):
        warnings.append(f"Only the newest {MOST_WORDINGS} wordings are ranked.")
    return warnings
