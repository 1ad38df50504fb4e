"""The preview of a staged file of predictions. It is a dataset's, with other roles for the columns."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import StagedFile
from app.core.kit.inputs import text_of
from app.core.kit.wording import gist
from app.data.imports import staging
from app.data.imports.form import AS_TYPED, DRAFT, ImportForm, import_form
from app.data.imports.roles import FOR, LABEL, META, STATE, Choices
from app.experiments.baselines.screening import Screening, screen
from app.experiments.baselines.uploads import PredictionsOrder
from jevboard.formats.labeled import DataFile


@dataclass(frozen=True)
class PredictionsForm:
    """There is no `screening` until the file can be read, under questions."""

    reading: ImportForm
    screening: Screening | None

    def order(self) -> PredictionsOrder:
        return PredictionsOrder.model_validate(self.reading.order().model_dump())

    def context(self) -> dict[str, Any]:
        shared, chosen = self.reading.context(), self.reading.question_set
        roles = [(FOR + qid, f"Prediction for {gist(qid, 30)}") for qid in chosen.questions] if chosen else []
        return shared | {
            "question_options": [option for option in shared["question_options"] if option[0] != DRAFT],
            "role_options": [(META, "Leave out"), (STATE, "State"), *(roles or [(LABEL, "Prediction")])],
            "screening": self.screening,
        }


def predictions_form(session: Session, staged: StagedFile, choices: Choices) -> PredictionsForm:
    chosen = text_of(choices, "questions")
    reading = import_form(session, staged, {**choices, "questions": AS_TYPED if chosen in ("", DRAFT) else chosen})
    outline, question_set = reading.outline, reading.question_set
    if outline is None or outline.asks or question_set is None:
        return PredictionsForm(reading, None)
    with staging.open_file(staging.path_of(staged)) as file:
        data = DataFile(file, question_set.questions, outline.mapping, staged.filename)
        return PredictionsForm(reading, screen(session, staged.project_id, data, question_set.questions))
