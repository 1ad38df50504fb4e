"""Baselines made of what the user's own code predicted. Only each state's hash is kept, never its text."""

from itertools import islice
from typing import BinaryIO

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import upsert
from app.core.db.tables.baselines import Baseline, Prediction
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project
from app.core.jobs.turns import Work
from app.core.kit.actors import log_activity
from app.data.imports.service import ReadingOrder
from app.data.questions.service import chosen_question_set, recent_question_sets
from app.experiments.baselines.screening import rival_columns, screen
from app.experiments.baselines.service import likeliest_questions
from jevboard.errors import InputError, Problem
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.checked import CheckedFile, check_file
from jevboard.formats.fitting import BaselineFit
from jevboard.formats.hashes import pairing_hash, to_json
from jevboard.formats.labeled import DataFile
from jevboard.formats.mapping import TO_NAME_LABELS
from jevboard.formats.problems import listed, quoted
from jevboard.formats.spelling import Names

BATCH_ROWS = 2000


class PredictionsOrder(ReadingOrder):
    purpose = JobKind.BASELINE_IMPORT

    name: str | None = None
    fallback: bool = False


def import_predictions(session: Session, work: Work, file: BinaryIO) -> Baseline:
    """Read a file shaped like labeled data, whose labels are the predictions."""
    order, project = PredictionsOrder.model_validate(work.job.params), session.get_one(Project, work.job.project_id)
    chosen = chosen_question_set(session, project, order.question_set_id)
    work.save(stage="checking", total=None)
    data = DataFile(file, chosen.questions if chosen else None, order.mapping, order.filename)
    _refuse_ambiguity(session, project, data)
    checked = check_file(data, progress=lambda rows: work.save(done=rows))
    baseline = baseline_of(session, work) or _begin(session, work, project, order, data, checked)
    done, keys = work.job.cursor.get("rows", 0), baseline.question_ids
    work.save(stage="storing", done=done, total=checked.census.rows)
    rows = islice(checked.rows(), done, None)
    while batch := list(islice(rows, BATCH_ROWS)):
        predictions = [
            {"baseline_id": baseline.id, "state_hash": pairing_hash(row.state), "labels": to_json(answers)}
            for row in batch
            if (answers := {key: row.labels[key] for key in keys if key in row.labels})
        ]
        if predictions:
            session.connection().execute(upsert(Prediction).on_conflict_do_nothing(), predictions)
        done += len(batch)
        work.save({"rows": done}, done=done)
    log_activity(session, work.actor, "baseline.created", f"Baseline {baseline.id}, {baseline.name}", project)
    return baseline


def baseline_of(session: Session, work: Work) -> Baseline | None:
    return session.scalar(select(Baseline).where(Baseline.job_id == work.job.id))


def _refuse_ambiguity(session: Session, project: Project, data: DataFile) -> None:
    """Refuse a file in which a column named after a question may be the gold, and another the predictions."""
    taken = data.mapping().labels or {}
    if not (questions := data.questions or likeliest_questions(session, project, taken)):
        return
    ids, named, rivals = Names(questions), data.given.labels or {}, rival_columns(data, questions)
    problems = [
        Problem(None, f"Which column holds the answers for {quoted(qid)}: {listed([column, *rivals[qid]])}?")
        for key, column in taken.items()
        if key not in named and (qid := ids.find(key)) in rivals
    ]
    if problems:
        raise InputError(f"The file may hold the labels too. Choose the columns of answers.{TO_NAME_LABELS}", problems)


def _begin(
    session: Session, work: Work, project: Project, order: PredictionsOrder, data: DataFile, checked: CheckedFile
) -> Baseline:
    if not (keys := _predicted_keys(session, project, checked.census, data.questions)):
        raise InputError(f"The file has no answers. Put them in a column named after the question.{TO_NAME_LABELS}")
    census = Census(checked.census.rows, labels={key: checked.census.labels[key] for key in keys})
    warnings = _warnings(checked, keys)
    if questions := data.questions or likeliest_questions(session, project, keys):
        warnings += BaselineFit(census, questions, order.mapping.first_level).warnings(list(questions))
        warnings += screen(session, project.id, data, questions).warnings
    baseline = Baseline(
        project_id=project.id,
        name=order.name or order.filename.strip() or "predictions",
        census=census.to_json(),
        first_level=order.mapping.first_level,
        fallback=order.fallback,
        warnings=warnings,
        author=work.job.author,
        job_id=work.job.id,
    )
    session.add(baseline)
    session.flush()
    return baseline


def _predicted_keys(session: Session, project: Project, census: Census, questions: Questions) -> list[str]:
    """Choose the labels that are predictions. With no `questions`, the project's recent ones decide."""
    if questions:
        return [key for key in census.labels if key in questions]
    known = Names({qid for each in recent_question_sets(session, project) for qid in each.questions})
    return [key for key in census.labels if key not in census.meta or known.alike(key)] or list(census.labels)


def _warnings(checked: CheckedFile, keys: list[str]) -> list[str]:
    warnings = list(checked.reading_warnings)
    if first := next((conflict for conflict in checked.repeats.conflicts if conflict.key in keys), None):
        warnings.append(
            f"Rows with the same text have different answers, such as rows {listed(first.rows)} for "
            f"{quoted(first.key)}. The first row's are used."
        )
    return warnings
