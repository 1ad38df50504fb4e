from typing import Any, Literal

from fastapi import Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData, UploadFile

from app.baselines import service
from app.baselines.form import MOST_QUESTIONS, RulesForm, as_json, read_json
from app.baselines.lookup import PathBaseline
from app.baselines.schemas import NewBaseline, Trial
from app.baselines.trials import preview_rules
from app.baselines.uploads import import_predictions
from app.datasets.service import Incoming, listed_datasets, plain_filename
from app.db.tables.baselines import Baseline
from app.db.tables.projects import Project, QuestionSet
from app.db.tables.runs import Run, RunStatus
from app.kit.access import Editor, Viewer, page_router
from app.kit.actors import Actor
from app.kit.inputs import MAX_UPLOAD_BYTES, Body, Name, Typed, parse, text_of, validate
from app.kit.lookup import Db, Id, PathProject, find, project_of
from app.kit.paging import Paged, page_of
from app.kit.render import redirect, render
from app.questions.service import recent_question_sets
from app.runs.service import listed_runs
from jevboard.errors import InputError
from jevboard.formats.census import Census
from jevboard.formats.mapping import parse_mapping
from jevboard.formats.problems import Findings

router = page_router()

Mode = Literal["form", "json", "upload"]

_DATASETS = 100
_EXAMPLE = {"team": {"rules": [{"any": ["refund", "charged"], "then": "billing"}], "default": "tech"}}


class _Choices(Body):
    name: Name | None = None
    dataset_id: Id | None = None


@router.get("/projects/{slug}/baselines")
def baselines(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, service.listed_baselines(project.id), window)
    latest = session.scalar(listed_runs(project).where(Run.status == RunStatus.DONE).limit(1))
    return render(request, "baselines/list.html", page=page, window=window, latest=latest)


@router.get("/baselines/{baseline_id}")
def baseline(request: Request, _: Viewer, session: Db, baseline: PathBaseline, window: Paged) -> Response:
    runs = page_of(session, listed_runs(project_of(session, baseline)).where(Run.status == RunStatus.DONE), window)
    return render(
        request,
        "baselines/baseline.html",
        baseline=baseline,
        json=baseline.rules and as_json(baseline.rules),
        census=baseline.census and Census.from_json(baseline.census),
        runs=runs.map(lambda run: (run, service.written_after(baseline, run))),
        window=window,
    )


@router.get("/projects/{slug}/baselines/new")
def new_baseline(
    request: Request,
    _: Editor,
    session: Db,
    project: PathProject,
    mode: Mode = "form",
    question_set_id: Id | None = None,
    like: Id | None = None,
) -> Response:
    if like is not None and (rules := service.find_baseline(session, like, project).rules):
        return _page(request, session, project, "json", _basis(session, project, question_set_id), text=as_json(rules))
    return _page(request, session, project, mode, _basis(session, project, question_set_id))


@router.post("/projects/{slug}/baselines/new")
def write_baseline(
    request: Request,
    actor: Editor,
    session: Db,
    project: PathProject,
    typed: Typed,
    mode: Literal["form", "json"] = "form",
    question_set_id: Id | None = None,
) -> Response:
    """The button `do` previews, saves, adds a rule, or turns the form into JSON."""
    basis = _basis(session, project, question_set_id)
    form = RulesForm(basis.questions, typed) if mode == "form" and basis else None
    do, _, subject = text_of(typed, "do").partition(":")
    shown: dict[str, Any] = {"form": form, "text": text_of(typed, "rules")}
    try:
        if form and do == "add":
            form.add_rule(subject)
        elif form and do == "json":
            return _page(request, session, project, "json", basis, text=as_json(form.written()))
        elif do == "save":
            new = validate(NewBaseline, _document(typed, form, basis))
            return _saved(service.create_baseline(session, actor, project, new))
        else:
            trial = _document(typed, form, basis) | {"dataset_id": parse(_Choices, typed).dataset_id}
            if trial["dataset_id"] is None:
                raise InputError("There is no dataset to preview the rules on. Upload one, or save them as they are.")
            shown["preview"] = preview_rules(session, project, validate(Trial, trial))
    except InputError as error:
        return _page(request, session, project, mode, basis, error, **shown)
    return _page(request, session, project, mode, basis, **shown)


@router.post("/projects/{slug}/baselines/import", max_body_size=MAX_UPLOAD_BYTES)
def upload_baseline(
    request: Request, actor: Editor, session: Db, project: PathProject, typed: Typed, question_set_id: Id | None = None
) -> Response:
    basis = _basis(session, project, question_set_id)
    try:
        return _saved(_imported(session, actor, project, typed, basis))
    except InputError as error:
        return _page(request, session, project, "upload", basis, error)


def _imported(session: Session, actor: Actor, project: Project, typed: FormData, basis: QuestionSet | None) -> Baseline:
    file = typed.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise InputError("Choose a file of predictions.")
    incoming = Incoming(file.file, plain_filename(file.filename), basis, parse_mapping(text_of(typed, "mapping")))
    return import_predictions(session, actor, project, incoming, parse(_Choices, typed).name)


def _basis(session: Session, project: Project, question_set_id: int | None) -> QuestionSet | None:
    """The questions that the baseline is written for: those asked for, or the newest."""
    if question_set_id is not None:
        return find(session, QuestionSet, question_set_id, project)
    return next(iter(recent_question_sets(session, project)), None)


def _document(typed: FormData, form: RulesForm | None, basis: QuestionSet | None) -> dict[str, Any]:
    document = {"questions": form.written()} if form else read_json(text_of(typed, "rules"), Findings())
    if form and not document["questions"]:
        raise InputError(
            "There are no rules yet. Give a question some keywords, or an answer for when nothing matches."
        )
    name = parse(_Choices, typed).name
    # JSON may well be written for other questions than the newest, so it is only warned about.
    return document | ({"name": name} if name else {}) | ({"question_set_id": basis.id} if form and basis else {})


def _saved(baseline: Baseline) -> Response:
    return redirect(f"/baselines/{baseline.id}", "The baseline is saved.")


def _page(
    request: Request,
    session: Session,
    project: Project,
    mode: Mode,
    basis: QuestionSet | None,
    error: InputError | None = None,
    **shown: Any,
) -> Response:
    fits = basis is not None and len(basis.questions) <= MOST_QUESTIONS
    datasets = session.scalars(listed_datasets(project).limit(_DATASETS))
    context = {
        "mode": mode,
        "basis": basis,
        "question_sets": recent_question_sets(session, project),
        "datasets": [(version.dataset_id, version.dataset.name) for version in datasets],
        "form": RulesForm(basis.questions) if basis and fits and mode == "form" else None,
        "text": "",
        "example": as_json(_EXAMPLE),
        "preview": None,
    }
    return render(request, "baselines/new.html", error, **(context | shown))
