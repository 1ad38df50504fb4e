from typing import Any

from fastapi import Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from app.core.db.tables.runs import Run
from app.core.db.tables.wordings import Trial
from app.core.jobs.status import worker_alive
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.errors import Conflict
from app.core.kit.inputs import Typed, parse, text_of, validate
from app.core.kit.lookup import Db, Id
from app.core.kit.render import redirect, render
from app.data.datasets.sealed import seal_of
from app.experiments.workbench import service
from app.experiments.workbench.bench import Bench, mix_ups
from app.experiments.workbench.lookup import PathTrial
from app.experiments.workbench.schemas import FullRun, NewTrial
from app.experiments.workbench.wording import as_typed, descriptions_of, from_typed
from app.runs.asking.lookup import PathRun
from app.runs.asking.tries import tries_of
from jevboard.errors import InputError
from jevboard.evals.questions import Question

router = page_router()

_LISTED = 50


@router.get("/runs/{run_id}/workbench")
def workbench_page(
    request: Request, _: Viewer, session: Db, run: PathRun, question: str = "", gold: str = "", predicted: str = ""
) -> Response:
    try:
        if question and gold and predicted:
            return _bench(request, session, Bench.named(session, run, question, gold, predicted))
        found, unavailable = mix_ups(session, run), None
    except Conflict as refusal:
        found, unavailable = [], refusal.detail
    context: dict[str, Any] = {"mix_ups": found[:_LISTED], "total": len(found), "unavailable": unavailable}
    return render(request, "experiments/workbench/mix_ups.html", **_shared(session, run), **context)


@router.post("/runs/{run_id}/workbench")
def try_form(
    request: Request,
    actor: Editor,
    session: Db,
    run: PathRun,
    form: Typed,
    question: str = "",
    gold: str = "",
    predicted: str = "",
    trial_id: Id | None = None,
) -> Response:
    """Start a trial from the editor. `trial_id` is the trial whose wording the form began with."""
    bench = Bench.named(session, run, question, gold, predicted)
    earlier = session.scalar(service.listed_trials(run).filter_by(id=trial_id, question=question))
    try:
        chosen = text_of(form, "connection") or None
        edits = _edits(form, _wording(session, bench, earlier), bench)
        new = validate(
            NewTrial, {"question": question, "gold": gold, "predicted": predicted, "connection": chosen} | edits
        )
        trial, made = service.start_trial(session, actor, run, new)
    except InputError as error:
        return _bench(request, session, bench, earlier, error)
    return redirect(f"/trials/{trial.id}", None if made else "This wording has been tried, so nothing was asked again.")


@router.get("/trials/{trial_id}")
def trial_page(request: Request, _: Viewer, session: Db, trial: PathTrial) -> Response:
    return _bench(request, session, service.bench_of(session, trial), trial)


@router.post("/trials/{trial_id}/run")
def run_form(request: Request, actor: Editor, session: Db, trial: PathTrial, form: Typed) -> Response:
    """Run a trial's wording on all rows. The editor's form comes too, so that an untried edit is not silently lost."""
    bench = service.bench_of(session, trial)
    tried = _wording(session, bench, trial)
    try:
        if _edits(form, tried, bench) != _edits(FormData(), tried, bench):
            raise Conflict("You have edited the wording since it was tried. Try it again first, or undo the edit.")
        if text_of(form, "connection") not in ("", service.runs_of(session, trial)[1].connection):
            raise Conflict("You have chosen another connection since it was tried. Try it again first, or undo that.")
        run, made = service.run_it_all(session, actor, trial, parse(FullRun, form))
    except InputError as error:
        session.rollback()
        return _bench(request, session, bench, trial, error)
    return redirect(f"/runs/{run.id}", None if made else "This wording has been run already.")


def _wording(session: Session, bench: Bench, trial: Trial | None) -> Question:
    run = service.runs_of(session, trial)[1] if trial else bench.run
    question: Question = run.questions[bench.qid]
    return question


def _edits(form: FormData, shown: Question, bench: Bench) -> dict[str, Any]:
    """Read the wording from the form, which began as `shown`."""

    def read(field: str, before: Any) -> Any:
        return from_typed(text_of(form, field), before) if field in form else before

    known = descriptions_of(shown)
    typed = {name: read(f"description.{side}", known[name]) for side, name in enumerate(bench.names) if name in known}
    return {"instructions": read("instructions", shown.get("instructions")) or "", "descriptions": known | typed}


def _shared(session: Session, run: Run) -> dict[str, Any]:
    trials = session.scalars(service.listed_trials(run).limit(_LISTED)).all()
    return {
        "run": run,
        "trials": [service.summary_of(session, trial) for trial in trials],
        "seal": seal_of(session, run.dataset_id),
        "tries": tries_of(session, run).count,
    }


def _bench(
    request: Request, session: Session, bench: Bench, trial: Trial | None = None, error: InputError | None = None
) -> Response:
    wording, report = _wording(session, bench, trial), trial and service.report_on(session, trial, bench)
    context = {
        "bench": bench.shown(),
        "kind": wording["type"],
        "instructions": as_typed(wording.get("instructions")),
        "descriptions": {name: as_typed(about) for name, about in descriptions_of(wording).items()},
        "trial": report,
        "trial_run": trial and service.runs_of(session, trial)[1],
        "default_name": report and service.default_name(report),
        "worker": worker_alive(session),
    }
    return render(request, "experiments/workbench/bench.html", error, **_shared(session, bench.run), **context)
