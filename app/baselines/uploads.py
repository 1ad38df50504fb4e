"""Baselines made of what the user's own code predicted. Only each state's hash is kept, never its text."""

from datetime import timedelta
from itertools import islice

from sqlalchemy import delete, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from app.baselines.service import likeliest_questions
from app.db.tables.base import now
from app.db.tables.baselines import Baseline, Prediction
from app.db.tables.projects import Project, QuestionSet
from app.imports.service import Incoming
from app.kit.actors import Actor, audit
from app.questions.service import recent_question_sets
from jevboard.errors import InputError
from jevboard.formats.census import Census
from jevboard.formats.checked import CheckedFile, check_file
from jevboard.formats.fitting import Fitting
from jevboard.formats.hashes import pairing_hash, to_json
from jevboard.formats.problems import listed, quoted
from jevboard.formats.spelling import Names

BATCH_ROWS = 2000
ABANDONED_AFTER = timedelta(days=1)


def import_predictions(
    session: Session, actor: Actor, project: Project, incoming: Incoming, name: str | None = None
) -> Baseline:
    """Read a file shaped like labeled data, whose labels are the predictions. It commits as it goes."""
    question_set = incoming.question_set
    questions = question_set.questions if question_set else None
    session.commit()  # reading the file is slow, and the caller may have written
    checked = check_file(incoming.file, questions, incoming.mapping, incoming.filename)
    keys = _predicted_keys(session, project, checked.census, question_set)
    if not keys:
        raise InputError(
            'The file has no predictions. Put them under "labels" in each row, or in a column named after the question.'
        )
    census = Census(checked.census.rows, labels={key: checked.census.labels[key] for key in keys})
    fit_warnings = []
    if likely := question_set or likeliest_questions(session, project, keys):
        fit_warnings = Fitting(census, likely.questions, incoming.mapping.first_level).warnings(list(likely.questions))
    baseline = Baseline(
        project_id=project.id,
        name=name or incoming.filename.strip() or "predictions",
        census=census.to_json(),
        first_level=incoming.mapping.first_level,
        warnings=_warnings(checked, keys) + fit_warnings,
        ready=False,
        author=actor.name,
    )
    session.add(baseline)
    session.commit()
    try:
        _store(session, baseline.id, checked, keys)
    except Exception:
        session.rollback()
        session.delete(baseline)
        session.commit()
        raise
    baseline.ready = True
    audit(session, actor, "baseline.created", f"Baseline {baseline.id}, {baseline.name}", project)
    session.flush()
    return baseline


def discard_abandoned(session: Session) -> None:
    """Remove uploads whose server died while it stored them."""
    abandoned = select(Baseline.id).where(~Baseline.ready, Baseline.created_at < now() - ABANDONED_AFTER)
    for baseline_id in session.scalars(abandoned).all():
        session.execute(delete(Baseline).where(Baseline.id == baseline_id))


def _predicted_keys(session: Session, project: Project, census: Census, question_set: QuestionSet | None) -> list[str]:
    """A table that comes without questions has every spare column as a label, so the project's questions pick."""
    if question_set:
        return [key for key in census.labels if key in question_set.questions]
    known = Names({qid for each in recent_question_sets(session, project) for qid in each.questions})
    return [key for key in census.labels if key not in census.meta or known.alike(key)] or list(census.labels)


def _store(session: Session, baseline_id: int, checked: CheckedFile, keys: list[str]) -> None:
    insert = (sqlite if session.get_bind().dialect.name == "sqlite" else postgresql).insert
    rows = (
        {"baseline_id": baseline_id, "state_hash": pairing_hash(row.state), "labels": to_json(answers)}
        for row in checked.rows()
        if (answers := {key: row.labels[key] for key in keys if key in row.labels})
    )
    while batch := list(islice(rows, BATCH_ROWS)):
        session.connection().execute(insert(Prediction).on_conflict_do_nothing(), batch)
        session.commit()


def _warnings(checked: CheckedFile, keys: list[str]) -> list[str]:
    warnings = list(checked.reading_warnings)
    if first := next((conflict for conflict in checked.repeats.conflicts if conflict.key in keys), None):
        warnings.append(
            f"Rows with the same state have different predictions, such as rows {listed(first.rows)} for "
            f"{quoted(first.key)}. The first row's are used."
        )
    return warnings
