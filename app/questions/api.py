from datetime import datetime
from typing import Any

from app.kit.access import Editor, api_router
from app.kit.inputs import Shown
from app.kit.lookup import Db, PathProject
from app.questions import service
from jevboard.formats.config import parse_config

router = api_router("Questions")


class QuestionSetOut(Shown):
    id: int
    name: str
    model: str | None
    questions: dict[str, dict[str, Any]]
    author: str
    created_at: datetime


@router.post("/projects/{slug}/question-sets", status_code=201)
def create_question_set(actor: Editor, session: Db, project: PathProject, config: dict[str, Any]) -> QuestionSetOut:
    """Create a question set from a config, in jev-sort's shape or Jev's own."""
    return QuestionSetOut.model_validate(service.create_question_set(session, actor, project, parse_config(config)))
