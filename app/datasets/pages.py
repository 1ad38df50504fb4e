from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from sqlalchemy.orm import Session

from app.datasets import corrections, service, summary
from app.datasets.browsing import Filter, Filtered, find_rows
from app.datasets.lookup import ChosenVersion, PathDataset
from app.datasets.rows import read_at, read_range
from app.imports import staging
from app.kit.access import Editor, Viewer, page_router
from app.kit.errors import NotFound
from app.kit.inputs import Body, Note, Typed, parse, text_of
from app.kit.lookup import Db, Id, PathProject, project_of
from app.kit.paging import Page, Paged, page_of
from app.kit.render import redirect, render
from app.questions.service import listed_question_sets
from jevboard.errors import InputError
from jevboard.evals.recommend import MIN_ROWS, SOLID_ROWS
from jevboard.formats.census import LONGEST_STATES

router = page_router()

# Up to this many rows, repeats are counted as the page is made and not after it.
_COUNTED_AT_ONCE = 20_000


@dataclass(frozen=True)
class View:
    """A version under a question set. `query` names them, as far as the address did."""

    labeling: summary.Labeling
    query: dict[str, int | None]

    def render(self, request: Request, template: str, error: InputError | None = None, **context: Any) -> Response:
        version = self.labeling.version
        shared = {"dataset": version.dataset, "version": version, "labeling": self.labeling, "view": self.query}
        return render(request, f"datasets/{template}.html", error, **shared, **context)


def _view(session: Db, dataset: PathDataset, chosen: ChosenVersion, question_set_id: Id | None = None) -> View:
    if question_set_id is None:
        labeling = summary.Labeling(chosen, summary.likely_question_set(session, chosen))
    else:
        labeling = summary.labeling_of(session, chosen, question_set_id)
    earlier = None if chosen.number == dataset.version else chosen.number
    return View(labeling, {"version": earlier, "question_set_id": question_set_id})


Viewed = Annotated[View, Depends(_view)]


class Reasoned(Body):
    reason: Note = ""


@router.get("/projects/{slug}/datasets")
def datasets(request: Request, actor: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    unfinished = staging.unfinished(session, project) if actor.can("editor") else []
    page = page_of(session, service.listed_datasets(project), window)
    return render(request, "datasets/list.html", page=page, window=window, unfinished=unfinished)


@router.get("/datasets/{dataset_id}")
def dataset_page(request: Request, _: Viewer, session: Db, view: Viewed) -> Response:
    labeling, version = view.labeling, view.labeling.version
    question_sets = list(session.scalars(listed_question_sets(project_of(session, version.dataset)).limit(50)))
    if labeling.question_set and labeling.question_set not in question_sets:
        question_sets.append(labeling.question_set)
    rows = read_range(session, version, 0, 5)
    at_once = version.repeats is not None or version.rows <= _COUNTED_AT_ONCE
    return view.render(
        request,
        "dataset",
        question_sets=question_sets,
        rows=rows,
        warnings=[line for line in labeling.fit.warnings if labeling.questions and line not in version.warnings],
        repeats=summary.repeats_of(version) if at_once else None,
        min_rows=MIN_ROWS,
        solid_rows=SOLID_ROWS,
        known_longest=LONGEST_STATES,
    )


@router.get("/datasets/{dataset_id}/repeats")
def repeats_card(request: Request, _: Viewer, view: Viewed) -> Response:
    return view.render(request, "repeats", repeats=summary.repeats_of(view.labeling.version))


@router.get("/datasets/{dataset_id}/rows")
def rows_page(request: Request, _: Viewer, session: Db, view: Viewed, wanted: Filtered, window: Paged) -> Response:
    labeling, error = view.labeling, None
    try:
        page = find_rows(session, labeling, wanted, window)
    except InputError as refusal:
        page, error = Page([], 0), refusal
    balances = [one for one in labeling.balances if wanted.question in (None, one.question)]
    return view.render(
        request,
        "rows",
        error,
        page=page,
        window=window,
        filtered=wanted != Filter(),
        question_options=[("", "Any"), *((one.question, one.question) for one in labeling.balances)],
        label_names=list(dict.fromkeys(name for one in balances for name in one.counts))[:300],
    )


@router.get("/datasets/{dataset_id}/rows/{position}")
def row_page(request: Request, _: Viewer, session: Db, view: Viewed, position: Id) -> Response:
    return _row(request, session, view, position)


@router.post("/datasets/{dataset_id}/rows/{position}")
def correct_row(request: Request, actor: Editor, session: Db, view: Viewed, position: Id, typed: Typed) -> Response:
    qid, label = text_of(typed, "question"), text_of(typed, "label")
    try:
        reason = parse(Reasoned, typed).reason
        made = corrections.correct_as_typed(session, actor, view.labeling, position, qid, label, reason)
    except InputError as error:
        return _row(request, session, view, position, error)
    notice = f"The label is changed, in version {made.version}."
    return redirect(
        f"/datasets/{made.dataset_id}/rows/{position}", notice, question_set_id=view.query["question_set_id"]
    )


@router.get("/datasets/{dataset_id}/versions")
def versions_page(request: Request, _: Viewer, session: Db, view: Viewed, window: Paged) -> Response:
    page = page_of(session, service.listed_versions(view.labeling.version.dataset), window)
    return view.render(request, "versions", page=page, window=window)


@router.get("/datasets/{dataset_id}/corrections")
def corrections_page(request: Request, _: Viewer, session: Db, view: Viewed, window: Paged) -> Response:
    page = page_of(session, corrections.listed_corrections(view.labeling.version.dataset), window)
    return view.render(request, "corrections", page=page, window=window)


def _row(request: Request, session: Session, view: View, position: int, error: InputError | None = None) -> Response:
    version = view.labeling.version
    if (row := read_at(session, version, [position]).get(position)) is None:
        raise NotFound(f"Version {version.number} of the dataset has no row {position + 1:,}.")
    made = session.scalars(corrections.listed_corrections(version.dataset, position).limit(50)).all()
    return view.render(request, "row", error, row=row, corrections=made)
