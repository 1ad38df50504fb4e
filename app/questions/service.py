from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.db.tables.projects import Project, QuestionSet
from app.kit.actors import Actor, audit
from app.kit.lookup import find
from app.kit.wording import gist
from jevboard.evals.questions import Questions
from jevboard.formats.config import Config
from jevboard.formats.hashes import to_json


def create_question_set(
    session: Session, actor: Actor, project: Project, config: Config, name: str | None = None
) -> QuestionSet:
    question_set = QuestionSet(
        project_id=project.id,
        name=name or default_name(config.questions),
        model=config.model,
        questions=config.questions,
        author=actor.name,
    )
    session.add(question_set)
    session.flush()
    audit(session, actor, "questions.created", f"Question set {question_set.id}, {question_set.name}", project)
    return question_set


def just_saved(session: Session, project: Project, config: Config, name: str | None) -> QuestionSet | None:
    """The newest set, if saving this would only make it again, as after the browser's Back."""
    newest = session.scalar(listed_question_sets(project).limit(1))
    wanted = to_json([name or default_name(config.questions), config.model, config.questions])
    return newest if newest and to_json([newest.name, newest.model, newest.questions]) == wanted else None


def default_name(questions: Questions) -> str:
    return gist(", ".join(questions), 80)


def listed_question_sets(project: Project) -> Select[QuestionSet]:
    return select(QuestionSet).where(QuestionSet.project_id == project.id).order_by(QuestionSet.id.desc())


def recent_question_sets(session: Session, project: Project) -> list[QuestionSet]:
    return list(session.scalars(listed_question_sets(project).limit(50)))


def chosen_question_set(session: Session, project: Project, question_set_id: int | None) -> QuestionSet | None:
    return None if question_set_id is None else find(session, QuestionSet, question_set_id, project)
