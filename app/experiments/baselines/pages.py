from contextlib import suppress
from typing import Any, Literal

from fastapi import Request, Response
from sqlalchemy.orm import Session, selectinload
from starlette.datastructures import UploadFile

from app.core.db.tables.baselines import Baseline
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import Run, RunStatus
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Body, Name, Typed, parse, text_of, validate
from app.core.kit.lookup import Db, Id, PathProject, find, project_of
from app.core.kit.paging import Paged, page_of
from app.core.kit.render import redirect, render
from app.data.datasets.service import offered_datasets
from app.data.questions.service import recent_question_sets
from app.experiments.baselines import service
from app.experiments.baselines.form import MOST_QUESTIONS, RulesForm, as_json, read_json
from app.experiments.baselines.lookup import PathBaseline
from app.experiments.baselines.schemas import BaselineChanges, NewBaseline, Trial
from app.experiments.baselines.trials import preview_rules
from app.experiments.baselines.upload_form import PREDICTIONS_FLOW
from app.runs.asking.lists import RunList, listed_runs
from jevboard.errors import InputError
from jevboard.formats.census import Census
from jevboard.formats.problems import Findings

router = page_router()

Mode = Literal["form", "json", "upload"]


_EXAMPLE = {"team": {"rules": [{"any": ["refund", "charged"], "then": "billing"}], "default": "tech"}}


class _Choices(Body):
    name: Name | None = None
    dataset_id: Id | None = None
    question_set_id: Id | None = None
    to: Literal["form", "json"] | None = None


@router.get("/projects/{slug}/baselines")
def baselines(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, service.listed_baselines(project.id), window)
    latest = session.scalar(listed_runs(project, RunList.EXPERIMENTS).where(Run.status == RunStatus.DONE).limit(1))
    return render(request, "experiments/baselines/list.html", page=page, window=window, latest=latest)


@router.get("/baselines/{baseline_id}")
def baseline(request: Request, _: Viewer, session: Db, baseline: PathBaseline, window: Paged) -> Response:
    done = listed_runs(project_of(session, baseline)).where(Run.status == RunStatus.DONE)
    runs = page_of(session, done.options(selectinload(Run.dataset_version)), window)
    service.FIRST_ANSWERED.read_ahead(session, [(run.id,) for run in runs.items])
    return render(
        request,
        "experiments/baselines/baseline.html",
        baseline=baseline,
        json=baseline.rules and as_json(baseline.rules),
        census=baseline.census and Census.from_json(baseline.census),
        runs=runs.map(lambda run: (run, service.written_after(session, baseline, run))),
        window=window,
    )


@router.post("/baselines/{baseline_id}/retire")
def retire_baseline(actor: Editor, session: Db, baseline: PathBaseline, typed: Typed) -> Response:
    retired = parse(BaselineChanges, typed).retired
    service.retire(session, actor, baseline, retired)
    return redirect(f"/baselines/{baseline.id}", None if retired else "The baseline is in use again.")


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
    basis = _basis(session, project, question_set_id)
    if mode == "upload":
        return render(request, "experiments/baselines/upload.html", basis=basis)
    rules = None if like is None else service.find_baseline(session, like, project).rules
    return _editor(request, session, project, basis, _opened(mode, basis, rules or {}))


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
    """Preview, save, add a rule or change the questions, as the button `do` says. `to` switches form and JSON."""
    basis, findings, preview = _basis(session, project, question_set_id), Findings(), None
    rules = RulesForm(basis.questions, typed) if mode == "form" and basis else text_of(typed, "rules")
    do, _, subject = text_of(typed, "do").partition(":")
    try:
        choices = parse(_Choices, typed)
        if isinstance(rules, RulesForm) and do == "add":
            rules.add_rule(subject)
        elif do in ("json", "switch") or choices.to not in (None, mode):
            document = _document(rules, findings)
            if do == "switch":
                basis = _basis(session, project, choices.question_set_id)
            if choices.to == "form" and basis and document["questions"]:
                rules = RulesForm.of(basis.questions, document["questions"])
            else:
                rules = _opened("json" if do == "json" else choices.to or mode, basis, document["questions"])
            request.state.form = None
            typed_name = choices.name or document.get("name")
            shown = {"name": typed_name, "dataset_id": choices.dataset_id, "warnings": findings.warnings}
            return _editor(request, session, project, basis, rules, None, **shown)
        elif do == "save":
            new = validate(NewBaseline, _finished(rules, findings, basis, choices))
            made = service.just_saved(session, project, new)
            return _saved(made or service.create_baseline(session, actor, project, new, findings.warnings))
        elif choices.to is None:
            if choices.dataset_id is None:
                raise InputError("There is no dataset to preview the rules on. Upload one, or save them as they are.")
            trial = _finished(rules, findings, basis, choices) | {"dataset_id": choices.dataset_id}
            preview = preview_rules(session, project, validate(Trial, trial))
    except InputError as error:
        return _editor(request, session, project, basis, rules, error)
    return _editor(request, session, project, basis, rules, preview=preview, warnings=findings.warnings)


@router.post("/projects/{slug}/baselines/import", max_body_size=MAX_UPLOAD_BYTES)
def stage_predictions(
    request: Request, _: Editor, session: Db, project: PathProject, typed: Typed, question_set_id: Id | None = None
) -> Response:
    basis = _basis(session, project, question_set_id)
    if not isinstance(file := typed.get("file"), UploadFile) or not file.filename:
        return render(
            request, "experiments/baselines/upload.html", InputError("Choose a file of answers."), basis=basis
        )
    chosen = {name: text_of(typed, name) for name in ("name", "fallback")}
    return PREDICTIONS_FLOW.stage(session, project, file, None, questions=basis and basis.id, **chosen)


@router.get("/uploads/{upload_id}/predictions")
def preview_predictions(request: Request, _: Editor, session: Db, upload_id: Id) -> Response:
    return PREDICTIONS_FLOW.show(request, session, upload_id)


@router.post("/uploads/{upload_id}/predictions")
def save_predictions(request: Request, _: Editor, session: Db, upload_id: Id, typed: Typed) -> Response:
    return PREDICTIONS_FLOW.confirm(request, session, upload_id, typed)


def _basis(session: Session, project: Project, question_set_id: int | None) -> QuestionSet | None:
    """Find the questions that the baseline is written for: those asked for, or the newest."""
    if question_set_id is not None:
        return find(session, QuestionSet, question_set_id, project)
    return next(iter(recent_question_sets(session, project)), None)


def _opened(mode: str, basis: QuestionSet | None, written: dict[str, Any]) -> RulesForm | str:
    """Put the rules in a form, if that is wanted and can hold them, and otherwise as JSON."""
    if mode == "form" and basis and len(basis.questions) <= MOST_QUESTIONS:
        with suppress(InputError):
            return RulesForm.of(basis.questions, written) if written else RulesForm(basis.questions)
    return as_json(written) if written else ""


def _document(rules: RulesForm | str, findings: Findings) -> dict[str, Any]:
    if isinstance(rules, RulesForm):
        return {"questions": rules.written()}
    return {"questions": {}} | (read_json(rules, findings) if rules.strip() else {})


def _finished(rules: RulesForm | str, findings: Findings, basis: QuestionSet | None, choices: _Choices) -> Any:
    document = _document(rules, findings) | ({"name": choices.name} if choices.name else {})
    if not document["questions"]:
        raise InputError("There are no rules yet. Give a question keywords, or an answer for when nothing matches.")
    # JSON may well be written for other questions than the newest, so it is only warned about.
    return document | ({"question_set_id": basis.id} if basis and isinstance(rules, RulesForm) else {})


def _saved(baseline: Baseline) -> Response:
    return redirect(f"/baselines/{baseline.id}", "The baseline is saved.")


def _editor(
    request: Request,
    session: Session,
    project: Project,
    basis: QuestionSet | None,
    rules: RulesForm | str,
    error: InputError | None = None,
    **shown: Any,
) -> Response:
    datasets = offered_datasets(session, project)
    context = {
        "mode": "json" if isinstance(rules, str) else "form",
        "rules": rules,
        "basis": basis,
        "has_form": basis and len(basis.questions) <= MOST_QUESTIONS,
        "question_sets": recent_question_sets(session, project),
        "datasets": [(version.dataset_id, version.dataset.name) for version in datasets],
        "example": as_json(_EXAMPLE),
    }
    blank = dict.fromkeys(["preview", "warnings", "name", "dataset_id"])
    return render(request, "experiments/baselines/new.html", error, **(context | blank | shown))
