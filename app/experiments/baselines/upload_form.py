"""The preview of a staged file of predictions. It is a dataset's preview, with other roles for the columns."""

from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import StagedFile
from app.core.db.tables.jobs import Job, JobKind
from app.core.kit.actors import Actor
from app.core.kit.inputs import text_of
from app.core.kit.render import redirect
from app.core.kit.wording import gist
from app.data.imports import staging
from app.data.imports.flow import Flow
from app.data.imports.form import AS_TYPED, DRAFT, ImportForm, import_form
from app.data.imports.roles import FOR, LABEL, META, STATE, TAGS, Choices
from app.experiments.baselines.screening import screen
from app.experiments.baselines.uploads import PredictionsOrder
from jevboard.formats.labeled import DataFile


def _read(session: Session, staged: StagedFile, choices: Choices) -> ImportForm:
    """Read the file under the chosen questions, or as typed. Questions are never drafted from predictions."""
    chosen = text_of(choices, "questions")
    return import_form(session, staged, {**choices, "questions": AS_TYPED if chosen in ("", DRAFT) else chosen})


def _order(form: ImportForm) -> PredictionsOrder:
    fallback = text_of(form.choices, "fallback") == "true"
    return PredictionsOrder.model_validate(form.order().model_dump() | {"fallback": fallback})


def _details(session: Session, _: Actor, form: ImportForm, __: Job | None) -> dict[str, Any]:
    """Give the columns' roles and, once the file can be read under questions, how it meets the datasets."""
    questions, screening = form.question_set.questions if form.question_set else {}, None
    if questions and form.outline and not form.outline.asks:
        with staging.open_staged(form.staged) as file:
            data = DataFile(file, questions, form.outline.data.given, form.staged.filename)
            screening = screen(session, form.staged.project_id, data, questions)
    roles = [(FOR + qid, f"Answer for {gist(qid, 30)}") for qid in questions] or [(LABEL, "Answer")]
    return {
        "question_options": form.question_options(),
        "role_options": [(META, "Leave out"), (STATE, "Text"), *roles, (TAGS, "Predicted tags")],
        "screening": screening,
    }


PREDICTIONS_FLOW = Flow(
    JobKind.BASELINE_IMPORT,
    "experiments/baselines/predictions.html",
    _read,
    _order,
    _details,
    lambda job: redirect(f"/baselines/{job.result['baseline_id']}"),
)
