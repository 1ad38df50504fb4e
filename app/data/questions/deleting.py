"""Deleting a question set that nothing rests on."""

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.projects import QuestionSet
from app.core.db.tables.runs import Run
from app.core.kit.actors import Actor, audit
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from jevboard.formats.problems import quoted

_LISTED = 10


def uses_of(session: Session, question_set: QuestionSet) -> list[tuple[str, str]]:
    """List what keeps a set from being deleted, as a sentence and a page's path: up to ten datasets and ten runs."""
    owning = (
        select(Dataset.id, Dataset.name, func.max(DatasetVersion.number))
        .join(DatasetVersion)
        .where(DatasetVersion.question_set_id == question_set.id)
        .group_by(Dataset.id, Dataset.name)
        .order_by(Dataset.id.desc())
    )
    asking = select(Run.id, Run.name).where(Run.question_set_id == question_set.id).order_by(Run.id.desc())
    datasets = [
        (
            f"Version {number} of dataset {id_}, {quoted(name)}, takes the meaning of its labels from it.",
            f"/datasets/{id_}/versions",
        )
        for id_, name, number in session.execute(owning.limit(_LISTED))
    ]
    runs = session.execute(asking.limit(_LISTED))
    return datasets + [(f"Run {id_}, {quoted(name)}, asked it.", f"/runs/{id_}") for id_, name in runs]


def delete_question_set(session: Session, actor: Actor, question_set: QuestionSet) -> None:
    project = project_of(session, question_set)
    lock(session, project)
    # A run or a version that is being made refers to the set, so this waits for it, and the check below then sees it.
    session.execute(select(QuestionSet.id).where(QuestionSet.id == question_set.id).with_for_update())
    if uses := uses_of(session, question_set):
        detail = "The wording is in use. It can be deleted once the datasets and runs that use it are."
        raise Conflict(detail, [sentence for sentence, _ in uses])
    audit(session, actor, "questions.deleted", f"Wording {question_set.id}, {question_set.name}", project)
    session.execute(delete(QuestionSet).where(QuestionSet.id == question_set.id))
