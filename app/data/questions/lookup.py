from typing import Annotated

from app.core.db.tables.projects import QuestionSet
from app.core.kit.lookup import from_path

PathQuestionSet = Annotated[QuestionSet, from_path(QuestionSet, "question_set_id")]
