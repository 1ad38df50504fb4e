from typing import Annotated

from fastapi import Depends, Form, Request, Response, UploadFile

from app.core.db.tables.projects import QuestionSet
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.errors import NotFound
from app.core.kit.inputs import Name
from app.core.kit.lookup import Db, Id, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.responses import attachment
from app.data.questions import configs, service
from app.data.questions.diffs import SetDiff, set_diff
from app.data.questions.lookup import PathQuestionSet
from app.data.questions.schemas import Annotation, ConfigFile, NewQuestionSet, QuestionSetOut
from jevboard.formats.config import question_warnings

router = api_router("Questions")


# The config's own reader takes the bytes: a JSON parser would silently drop a repeated question or option.
async def _body(request: Request) -> bytes:
    return await request.body()


_EXAMPLE = {"questions": {"urgent": {"kind": "noul", "instructions": "Is it urgent?"}}}
_TAKES_A_CONFIG = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": NewQuestionSet.model_json_schema(), "example": _EXAMPLE}},
    }
}


@router.post("/projects/{slug}/question-sets", status_code=201, openapi_extra=_TAKES_A_CONFIG)
def create_question_set(
    actor: Editor, session: Db, project: PathProject, body: Annotated[bytes, Depends(_body)]
) -> QuestionSetOut:
    """Create a question set from a config, in jev-sort's shape or Jev's own."""
    config, name, as_typed = configs.read_document(body)
    return _shown(
        service.create_question_set(session, actor, project, config, name, as_typed=as_typed), config.warnings
    )


@router.post("/projects/{slug}/question-sets/import", status_code=201)
def import_question_set(
    actor: Editor, session: Db, project: PathProject, file: UploadFile, name: Annotated[Name | None, Form()] = None
) -> QuestionSetOut:
    """Create a question set from a config file, JSON or YAML."""
    config, own_name, as_typed = configs.read_file(file.file)
    question_set = service.create_question_set(session, actor, project, config, name or own_name, as_typed=as_typed)
    return _shown(question_set, config.warnings)


@router.get("/projects/{slug}/question-sets")
def list_question_sets(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[QuestionSetOut]:
    """List a project's question sets, newest first."""
    return page_of(session, service.listed_question_sets(project), window).map(_shown)


@router.get("/question-sets/{question_set_id}")
def read_question_set(_: Viewer, question_set: PathQuestionSet) -> QuestionSetOut:
    """Read a question set."""
    return _shown(question_set)


@router.patch("/question-sets/{question_set_id}")
def annotate_question_set(
    actor: Editor, session: Db, question_set: PathQuestionSet, changes: Annotation
) -> QuestionSetOut:
    """Change a question set's name or note. Its questions never change."""
    return _shown(service.annotate(session, actor, question_set, changes))


@router.delete("/question-sets/{question_set_id}", status_code=204)
def delete_question_set(actor: Editor, session: Db, question_set: PathQuestionSet) -> None:
    """Delete a question set. 409, with the `reasons`, while a run or a version of a dataset uses it."""
    service.delete_question_set(session, actor, question_set)


@router.get("/question-sets/{question_set_id}/diff")
def diff_question_sets(_: Viewer, session: Db, question_set: PathQuestionSet, against: Id | None = None) -> SetDiff:
    """See word by word how a question set differs from another, by default the one before it."""
    if (other := service.to_compare_with(session, question_set, against)) is None:
        raise NotFound("This is the project's first question set. Name another as against.")
    return set_diff(other, question_set)


@router.get("/question-sets/{question_set_id}/config.json", response_model=ConfigFile)
def export_question_set(_: Viewer, question_set: PathQuestionSet) -> Response:
    """Download a question set as a config that jev-sort and jev-eval read."""
    headers = attachment(f"questions-{question_set.id}.json")
    return Response(configs.exported(question_set), media_type="application/json", headers=headers)


def _shown(question_set: QuestionSet, warnings: list[str] | None = None) -> QuestionSetOut:
    stored = {name: getattr(question_set, name) for name in QuestionSetOut.model_fields if name != "warnings"}
    return QuestionSetOut(
        **stored, warnings=question_warnings(question_set.questions) if warnings is None else warnings
    )
