from fastapi import Response

from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.responses import AsciiJson, verbatim
from app.experiments.workbench import service
from app.experiments.workbench.bench import Bench, mix_ups
from app.experiments.workbench.lookup import PathTrial
from app.experiments.workbench.schemas import BenchOut, FullRun, MixUp, NewTrial, TrialOut
from app.runs.asking.lookup import PathRun
from app.runs.asking.schemas import RunOut

router = api_router("Wordings")


@router.get("/runs/{run_id}/workbench", response_model=Page[MixUp])
def list_mix_ups(_: Viewer, session: Db, run: PathRun, window: Paged) -> AsciiJson:
    """List the mix-ups to work on, the most frequent first. Sealed rows are left out."""
    found = mix_ups(session, run)
    return verbatim(Page(found[window.offset : window.offset + window.limit], len(found)))


@router.get("/runs/{run_id}/workbench/mix-up", response_model=BenchOut)
def read_mix_up(_: Viewer, session: Db, run: PathRun, question: str, gold: str, predicted: str) -> AsciiJson:
    """Read two options' descriptions, the rows on which they were confused, and what a trial would cost."""
    return verbatim(Bench.named(session, run, question, gold, predicted).shown())


@router.post("/runs/{run_id}/trials", status_code=201, response_model=TrialOut)
def start_trial(actor: Editor, session: Db, run: PathRun, new: NewTrial) -> AsciiJson:
    """Try a rewording on a mix-up's rows and a sample of the others. The same trial again answers 200."""
    trial, made = service.start_trial(session, actor, run, new)
    return verbatim(service.summary_of(session, trial), 201 if made else 200)


@router.get("/runs/{run_id}/trials", response_model=Page[TrialOut])
def list_trials(_: Viewer, session: Db, run: PathRun, window: Paged) -> AsciiJson:
    """List a run's trials, newest first, without their results."""
    page = page_of(session, service.listed_trials(run), window)
    return verbatim(page.map(lambda trial: service.summary_of(session, trial)))


@router.get("/trials/{trial_id}", response_model=TrialOut)
def read_trial(_: Viewer, session: Db, trial: PathTrial) -> AsciiJson:
    """Read what a trial fixed and broke, and what running it all would cost."""
    return verbatim(service.report_on(session, trial, service.bench_of(session, trial)))


@router.post("/trials/{trial_id}/run", status_code=201)
def run_it_all(actor: Editor, session: Db, trial: PathTrial, response: Response, new: FullRun | None = None) -> RunOut:
    """Save a trial's wording as a question set, and run it on all the rows. Asking for it again answers 200."""
    run, made = service.run_it_all(session, actor, trial, new or FullRun())
    response.status_code = 201 if made else 200
    return RunOut.of(run)
