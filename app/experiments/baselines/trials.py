"""Trying rules on a dataset's first rows before they are saved."""

from itertools import islice, pairwise

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.projects import Project
from app.core.kit.lookup import find
from app.data.datasets.rows import PAGE_ROWS, StoredRow, find_version, read_range
from app.data.datasets.sealed import shown_rows
from app.experiments.baselines.schemas import RulesTried, Trial, TriedRow
from app.experiments.baselines.service import check_rules, questions_for
from jevboard.errors import InputError
from jevboard.evals.baselines import Predictor
from jevboard.evals.intervals import Share
from jevboard.formats.census import Census
from jevboard.formats.draft import draft_questions
from jevboard.formats.fitting import BaselineFit

TRIED_ROWS = 1000
SHOWN_ROWS = 20


def preview_rules(session: Session, project: Project, trial: Trial) -> RulesTried:
    """Try rules on a dataset's first rows. In a project with no questions, those are drafted from its labels."""
    version = find_version(session, find(session, Dataset, trial.dataset_id, project))
    census, questions = Census.from_json(version.census), questions_for(session, project, trial)
    warnings = check_rules(trial, questions)
    questions = questions or draft_questions(census).questions
    gold = BaselineFit(census, questions, version.first_level, gold=True)
    fitting = BaselineFit.of_rules(trial, questions)
    if not gold.answered:
        raise InputError("The dataset has no labels for these questions. Preview the rules on another.")
    predict, rows = Predictor(trial), []
    for row in _first_with_text(session, version):
        labels, answers = gold.names(row.labels), fitting.names(predict(row.state))
        correct = labels.items() <= answers.items() if labels else None
        rows.append(TriedRow(row.position, row.state, labels, answers, correct))
    if not rows:
        raise InputError("The text of this dataset's rows has been erased. Preview the rules on another.")
    each = {
        qid: _share([row.labels[qid] == row.answers.get(qid) for row in rows if qid in row.labels])
        for qid in gold.answered
    }
    cases = _share([row.correct for row in rows if row.correct is not None])
    return RulesTried(len(rows), cases, each, rows[:SHOWN_ROWS], warnings)


def _first_with_text(session: Session, version: DatasetVersion) -> list[StoredRow]:
    erased = [0, 0], *version.dataset.erased, [version.stop, version.stop]
    spans = (range(before[1], after[0]) for before, after in pairwise(erased))
    pages = ((at, min(at + PAGE_ROWS, span.stop)) for span in spans for at in span[::PAGE_ROWS])
    rows = (row for page in pages for row in shown_rows(session, version, read_range(session, version, *page)))
    return list(islice((row for row in rows if not row.erased), TRIED_ROWS))


def _share(right: list[bool]) -> Share:
    return Share.of(sum(right), len(right))
