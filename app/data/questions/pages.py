from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import Depends, Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData, UploadFile

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.projects import QuestionSet
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import Body, Typed, parse, text_of
from app.core.kit.lookup import Db, Id, PathProject, find, project_of
from app.core.kit.paging import Paged, page_of
from app.core.kit.render import onward, redirect, render
from app.data.datasets.rows import find_version
from app.data.datasets.service import use_questions
from app.data.questions import configs, form, service
from app.data.questions.diffs import set_diff
from app.data.questions.lookup import PathQuestionSet
from app.data.questions.schemas import Annotation
from jevboard.errors import InputError
from jevboard.formats.census import Census
from jevboard.formats.config import Config, question_warnings
from jevboard.formats.draft import draft_questions

router = page_router()

KINDS = {"choice": "one of several options", "score": "a level on a scale", "noul": "yes or no"}
Way = Literal["form", "config", "flags"]


class _Switch(Body):
    to: Way


@dataclass(frozen=True)
class Start:
    """What the page opens with: a set to edit, a draft from a dataset's labels, or nothing."""

    way: Way
    source: QuestionSet | None
    dataset: Dataset | None
    config: Config


def _start(
    session: Db,
    project: PathProject,
    way: Way | None = None,
    question_set_id: Id | None = None,
    dataset_id: Id | None = None,
) -> Start:
    source = service.chosen_question_set(session, project, question_set_id)
    dataset = None if dataset_id is None else find(session, Dataset, dataset_id, project)
    if source:
        config = Config(source.questions, source.model)
    elif dataset:
        config = draft_questions(Census.from_json(find_version(session, dataset).census))
    else:
        config = Config({})
    way = way or ("config" if source and source.as_typed else "form")
    return Start("config" if len(config.questions) > form.MAX_QUESTIONS else way, source, dataset, config)


Started = Annotated[Start, Depends(_start)]


@router.get("/projects/{slug}/questions")
def question_sets(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, service.listed_question_sets(project), window)
    return render(request, "data/questions/list.html", page=page, window=window)


@router.get("/projects/{slug}/questions/new")
def new_question_set(request: Request, _: Editor, start: Started) -> Response:
    return _editor(request, start, form.fields_of(start.config.questions), warnings=start.config.warnings)


@router.post("/projects/{slug}/questions/new")
def save_question_set(
    request: Request, actor: Editor, session: Db, project: PathProject, start: Started, typed: Typed
) -> Response:
    questions = form.posted(typed)
    if "add" in typed:
        return _editor(request, start, [*questions, form.Fields()], added=True)
    if "remove" in typed:
        return _editor(request, start, [one for index, one in enumerate(questions) if str(index) != typed["remove"]])
    try:
        if "to" in typed:
            return _switched(request, start, typed, parse(_Switch, typed).to)
        config, own_name, as_typed = _config(start, typed)
        name = parse(configs.Naming, typed).name or own_name
        made = service.just_saved(session, project, config, name, as_typed) or service.create_question_set(
            session, actor, project, config, name, as_typed=as_typed
        )
    except InputError as error:
        return _editor(request, start, questions, error=error)
    notice = " ".join(
        ["The questions are saved.", *(w for w in config.warnings if w not in question_warnings(made.questions))]
    )
    if start.dataset:
        path = f"/datasets/{start.dataset.id}"
        try:
            use_questions(session, actor, start.dataset, made)
        except InputError:  # the dataset's page shows the labels that do not fit
            return redirect(path, notice, question_set_id=made.id)
        return onward(request, project.slug, path, notice)
    return redirect(f"/question-sets/{made.id}", notice)


@router.get("/question-sets/{question_set_id}")
def question_set_page(request: Request, _: Viewer, session: Db, question_set: PathQuestionSet) -> Response:
    return _set_page(request, session, question_set)


@router.post("/question-sets/{question_set_id}")
def annotate_form(
    request: Request, actor: Editor, session: Db, question_set: PathQuestionSet, typed: Typed
) -> Response:
    try:
        service.annotate(session, actor, question_set, parse(Annotation, typed, note=text_of(typed, "note")))
    except InputError as error:
        return _set_page(request, session, question_set, error)
    return redirect(f"/question-sets/{question_set.id}", "The name and note are saved.")


@router.post("/question-sets/{question_set_id}/delete")
def delete_form(request: Request, actor: Editor, session: Db, question_set: PathQuestionSet) -> Response:
    slug = project_of(session, question_set).slug
    try:
        service.delete_question_set(session, actor, question_set)
    except InputError as error:
        return _set_page(request, session, question_set, error)
    return redirect(f"/projects/{slug}/questions", "The wording is deleted.")


@router.get("/question-sets/{question_set_id}/diff")
def diff_page(
    request: Request, _: Viewer, session: Db, question_set: PathQuestionSet, against: Id | None = None
) -> Response:
    recent = service.recent_question_sets(session, project_of(session, question_set))
    others = [one for one in recent if one is not question_set]
    other = service.to_compare_with(session, question_set, against) or next(reversed(others), None)
    others += [other] if other and other not in others else []
    diff = other and set_diff(other, question_set)
    return render(request, "data/questions/diff.html", question_set=question_set, other=other, others=others, diff=diff)


def _set_page(
    request: Request, session: Session, question_set: QuestionSet, error: InputError | None = None
) -> Response:
    return render(
        request,
        "data/questions/set.html",
        error,
        question_set=question_set,
        uses=service.uses_of(session, question_set),
        kinds=KINDS,
        warnings=question_warnings(question_set.questions),
        exported=configs.exported(question_set),
    )


def _config(start: Start, typed: FormData) -> configs.Written:
    """Read what was typed. The other ways of writing carry the last YAML along, in case nothing changes there."""
    model = text_of(typed, "model").strip() or None
    if start.way != "config":
        if start.way == "form":
            config = form.config_of(form.posted(typed), model, start.config.questions)
        else:
            config = configs.read_flags(text_of(typed, "flags"), model)
        return configs.Written(config, as_typed=configs.if_it_says(text_of(typed, "yaml"), config))
    if isinstance(file := typed.get("file"), UploadFile) and file.filename:
        return configs.read_file(file.file)
    return configs.read_document(text_of(typed, "config").encode(errors="replace"))


def _switched(request: Request, start: Start, typed: FormData, to: Way) -> Response:
    """Show the editor with what was typed, written another way, unless that would lose something."""
    questions, model, name = form.posted(typed), text_of(typed, "model").strip(), text_of(typed, "name")
    if to == start.way:
        return _editor(request, start, questions)
    written = form.written(questions, start.config.questions)
    file = typed.get("file")
    config, own_name = Config({}, model or None), None
    shown: dict[str, Any] = {"config": "", "yaml": text_of(typed, "yaml")}
    if written and to == "config":  # which holds an unfinished question too
        shown["config"] = configs.as_text(({"model": model} if model else {}) | {"questions": written})
        with suppress(InputError):
            shown["config"] = _config(start, typed).as_typed or shown["config"]
    elif written or (text_of(typed, "config") + text_of(typed, "flags")).strip() or getattr(file, "filename", ""):
        config, own_name, as_typed = _config(start, typed)
        shown |= {"config": as_typed or configs.exported(config), "yaml": as_typed or shown["yaml"]}
    if to == "form" and len(config.questions) > form.MAX_QUESTIONS:
        raise InputError(f"The form takes {form.MAX_QUESTIONS} questions, and these are {len(config.questions):,}.")
    shown["flags"] = configs.as_flags(config.questions) if to == "flags" else ""
    request.state.form = FormData(shown | {"name": name or own_name or "", "model": config.model or ""})
    return _editor(request, replace(start, way=to), form.fields_of(config.questions), warnings=config.warnings)


def _editor(request: Request, start: Start, questions: list[form.Fields], **more: Any) -> Response:
    source = start.source
    yaml = (source.as_typed if source else None) or ""
    context: dict[str, Any] = {
        "way": start.way,
        "source": source,
        "dataset": start.dataset,
        "name": source.name if source and source.name != service.default_name(source.questions) else "",
        "questions": questions or [form.Fields()],
        "config": yaml or (configs.exported(start.config) if start.config.questions else ""),
        "yaml": yaml,
        "kinds": KINDS,
        "most": form.MAX_QUESTIONS,
        "warnings": [],
        "added": False,
    }
    return render(request, "data/questions/new.html", **context | more)
