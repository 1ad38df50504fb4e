"""The page that renames and merges a Choice's options."""

from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.jobs import Job
from app.core.jobs.waiting import WhenDone
from app.core.kit.access import Editor, page_router
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, Id, project_of
from app.core.kit.render import redirect, render
from app.core.kit.wording import count
from app.data.datasets.lookup import PathDataset
from app.data.datasets.rows import find_version
from app.data.datasets.summary import Labeling
from app.data.imports.renaming import start_renaming
from app.data.imports.schemas import Renaming
from app.data.questions.service import chosen_question_set
from jevboard.errors import InputError

router = page_router()


@router.get("/datasets/{dataset_id}/options")
def options_page(
    request: Request,
    _: Editor,
    session: Db,
    dataset: PathDataset,
    question_set_id: Id | None = None,
    question: str = "",
) -> Response:
    return _page(request, session, dataset, question_set_id, question)


@router.post("/datasets/{dataset_id}/options")
def rename_form(
    request: Request,
    actor: Editor,
    session: Db,
    dataset: PathDataset,
    form: Typed,
    question_set_id: Id | None = None,
    question: str = "",
) -> Response:
    path = f"/datasets/{dataset.id}"

    def refused(session: Session, error: InputError) -> Response:
        shown = session.get_one(Dataset, dataset.id)
        request.state.project = project_of(session, shown)
        return _page(request, session, shown, question_set_id, question, error)

    def done(_: Session, job: Job) -> Response:
        notice = f"A new wording has the options, and {count(job.result['changed'], 'label')} followed."
        return redirect(path, f"{notice} Run it to see what changes.")

    source = chosen_question_set(session, project_of(session, dataset), question_set_id)
    olds = (source.questions.get(question, {}).get("criteria") or ()) if source else ()
    options = {old: new for index, old in enumerate(olds) if (new := text_of(form, f"to.{index}").strip())}
    try:
        order = parse(Renaming, form, question_set_id=question_set_id, question=question, options=options)
        job = start_renaming(session, actor, dataset, order)
    except InputError as error:
        return refused(session, error)
    return WhenDone(job, done, refused)


def _page(
    request: Request, session: Session, dataset: Dataset, asked: int | None, qid: str, error: InputError | None = None
) -> Response:
    version = find_version(session, dataset)
    source = chosen_question_set(session, project_of(session, dataset), asked)
    labeling = Labeling(version, source or version.question_set)
    choices = {one.question: one for one in labeling.balances if one.type == "choice"}
    balance = choices.get(qid) or next(iter(choices.values()), None)
    context = {"dataset": dataset, "version": version, "source": labeling.question_set, "choices": choices}
    return render(request, "data/imports/rename.html", error, balance=balance, **context)
