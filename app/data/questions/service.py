from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import Run
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict
from app.core.kit.lookup import find, project_of
from app.core.kit.wording import gist
from app.data.questions.schemas import Annotation
from jevboard.evals.questions import Questions
from jevboard.formats.config import Config
from jevboard.formats.hashes import to_json
from jevboard.formats.problems import quoted

_LISTED_USES = 10


def create_question_set(
    session: Session,
    actor: Actor,
    project: Project,
    config: Config,
    name: str | None = None,
    note: str = "",
    as_typed: str | None = None,
) -> QuestionSet:
    question_set = QuestionSet(
        project_id=project.id,
        name=name or default_name(config.questions),
        note=note,
        model=config.model,
        questions=config.questions,
        as_typed=as_typed,
        author=actor.name,
    )
    session.add(question_set)
    session.flush()
    log_activity(session, actor, "questions.created", f"Wording {question_set.id}, {question_set.name}", project)
    return question_set


def question_set_with(session: Session, actor: Actor, project: Project, questions: Questions) -> QuestionSet:
    """Find the project's newest set of exactly these questions, or make one."""
    found = session.scalar(listed_question_sets(project).where(QuestionSet.questions == questions).limit(1))
    return found or create_question_set(session, actor, project, Config(questions))


def annotate(session: Session, actor: Actor, question_set: QuestionSet, changes: Annotation) -> QuestionSet:
    before = question_set.name, question_set.note
    question_set.name = changes.name or question_set.name
    question_set.note = question_set.note if changes.note is None else changes.note
    if (question_set.name, question_set.note) != before:
        detail = f"Wording {question_set.id}, {question_set.name}"
        log_activity(session, actor, "questions.annotated", detail, project_of(session, question_set))
    return question_set


def to_compare_with(session: Session, question_set: QuestionSet, against: int | None) -> QuestionSet | None:
    """Find the set that is named, or else the one that was made before this."""
    if against is not None:
        return find(session, QuestionSet, against, question_set.project_id)
    sets = listed_question_sets(project_of(session, question_set))
    return session.scalar(sets.where(QuestionSet.id < question_set.id).limit(1))


def just_saved(
    session: Session, project: Project, config: Config, name: str | None, as_typed: str | None
) -> QuestionSet | None:
    """Find the newest set, if saving this would only make it again, as after the browser's Back."""
    newest = session.scalar(listed_question_sets(project).limit(1))
    wanted = to_json([name or default_name(config.questions), config.model, config.questions, as_typed])
    same = newest and to_json([newest.name, newest.model, newest.questions, newest.as_typed]) == wanted
    return newest if same else None


def default_name(questions: Questions) -> str:
    return gist(", ".join(questions), 80)


def listed_question_sets(project: Project) -> Select[QuestionSet]:
    return select(QuestionSet).where(QuestionSet.project_id == project.id).order_by(QuestionSet.id.desc())


def recent_question_sets(session: Session, project: Project) -> list[QuestionSet]:
    return list(session.scalars(listed_question_sets(project).limit(50)))


def chosen_question_set(session: Session, project: Project, question_set_id: int | None) -> QuestionSet | None:
    return None if question_set_id is None else find(session, QuestionSet, question_set_id, project)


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
        for id_, name, number in session.execute(owning.limit(_LISTED_USES))
    ]
    runs = session.execute(asking.limit(_LISTED_USES))
    return datasets + [(f"Run {id_}, {quoted(name)}, asked it.", f"/runs/{id_}") for id_, name in runs]


def delete_question_set(session: Session, actor: Actor, question_set: QuestionSet) -> None:
    project = project_of(session, question_set)
    lock(session, project)
    # A run or a version that is being made refers to the set, so this waits for it, and the check below then sees it.
    session.execute(select(QuestionSet.id).where(QuestionSet.id == question_set.id).with_for_update())
    if uses := uses_of(session, question_set):
        detail = "The wording is in use. It can be deleted once the datasets and runs that use it are."
        raise Conflict(detail, [sentence for sentence, _ in uses])
    log_activity(session, actor, "questions.deleted", f"Wording {question_set.id}, {question_set.name}", project)
    session.execute(delete(QuestionSet).where(QuestionSet.id == question_set.id))
