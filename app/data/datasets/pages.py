from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from sqlalchemy.orm import Session

from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import Body, Name, Note, Typed, parse, text_of
from app.core.kit.lookup import Db, Id, PathProject, project_of
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.render import redirect, render
from app.data.datasets import corrections, service, summary
from app.data.datasets.browsing import Filter, Filtered, find_rows, rows_beside
from app.data.datasets.lookup import ChosenVersion, PathDataset
from app.data.datasets.sealed import find_shown_row, first_shown_rows, unopened_seal_of
from app.data.datasets.sources import sources_of
from app.data.imports import staging
from app.data.questions.service import recent_question_sets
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
    sealed_share: float | None  # of the rows, while they are out of sight

    def render(self, request: Request, template: str, error: InputError | None = None, **context: Any) -> Response:
        version = self.labeling.version
        shared = {"dataset": version.dataset, "version": version, "labeling": self.labeling, "view": self.query}
        return render(
            request, f"data/datasets/{template}.html", error, sealed_share=self.sealed_share, **shared, **context
        )


def _view(session: Db, dataset: PathDataset, chosen: ChosenVersion, question_set_id: Id | None = None) -> View:
    if question_set_id is None:
        labeling = summary.Labeling(chosen, chosen.question_set)
    else:
        labeling = summary.labeling_of(session, chosen, question_set_id)
    earlier = None if chosen.number == dataset.version else chosen.number
    seal = unopened_seal_of(session, dataset.id)
    return View(labeling, {"version": earlier, "question_set_id": question_set_id}, seal.share if seal else None)


Viewed = Annotated[View, Depends(_view)]


class Reasoned(Body):
    reason: Note = ""
    seen: Id | None = None  # the version that the page showed


class NewOption(Body):
    option: Name


@router.get("/projects/{slug}/datasets")
def datasets(request: Request, actor: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    unfinished = staging.waiting_for_datasets(session, project) if actor.can("editor") else []
    page = page_of(session, service.listed_datasets(project), window)
    return render(request, "data/datasets/list.html", page=page, window=window, unfinished=unfinished)


@router.get("/datasets/{dataset_id}")
def dataset_page(request: Request, _: Viewer, session: Db, view: Viewed) -> Response:
    return _dataset(request, session, view)


@router.post("/datasets/{dataset_id}/questions")
def use_questions(request: Request, actor: Editor, session: Db, view: Viewed) -> Response:
    dataset, question_set = view.labeling.version.dataset, view.labeling.question_set
    try:
        if question_set is None:
            raise InputError("Choose a wording.")
        version = service.use_questions(session, actor, dataset, question_set)
    except InputError as error:
        return _dataset(request, session, view, error)
    return redirect(f"/datasets/{dataset.id}", f"These are the dataset's questions, from version {version.number}.")


def _dataset(request: Request, session: Session, view: View, error: InputError | None = None) -> Response:
    labeling, version = view.labeling, view.labeling.version
    question_sets = recent_question_sets(session, project_of(session, version.dataset))
    if labeling.question_set and labeling.question_set not in question_sets:
        question_sets.append(labeling.question_set)
    rows = first_shown_rows(session, version, 5)
    at_once = version.repeats is not None or version.rows <= _COUNTED_AT_ONCE
    return view.render(
        request,
        "dataset",
        error,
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
    version = view.labeling.version
    if position in version.holes:
        gone = session.scalars(service.listed_versions(version.dataset).filter_by(removed=position)).one().number
        notice = f"This row was removed in version {gone}."
        return redirect(f"/datasets/{version.dataset_id}/rows/{position}", notice, **view.query | {"version": gone - 1})
    return _row(request, session, view, position)


@router.post("/datasets/{dataset_id}/rows/{position}")
def correct_row(request: Request, actor: Editor, session: Db, view: Viewed, position: Id, typed: Typed) -> Response:
    qid, label, dataset = text_of(typed, "question"), text_of(typed, "label"), view.labeling.version.dataset
    adding, asked = "option" in typed, dataset.question_set_id
    chosen = view.labeling.question_set if view.query["question_set_id"] else None
    try:
        why = parse(Reasoned, typed)
        if why.seen is not None:
            corrections.require_unchanged(session, dataset, position, qid, why.seen)
        label = parse(NewOption, typed).option if adding else label
        made = corrections.correct_as_typed(
            session, actor, dataset, chosen, position, qid, label, why.reason, add_option=adding
        )
    except InputError as error:
        return _row(request, session, view, position, error)
    notice = f"The label is changed, in version {made.version}."
    path = f"/datasets/{made.dataset_id}/rows/{position}"
    if adding and dataset.question_set_id != asked:
        notice += " A new wording has the option: run it to see whether Jev finds it."
        return redirect(path, notice)
    return redirect(path, notice, question_set_id=view.query["question_set_id"])


@router.post("/datasets/{dataset_id}/rows/{position}/remove")
def remove_row(actor: Editor, session: Db, view: Viewed, position: Id) -> Response:
    version = service.remove_row(session, actor, view.labeling.version.dataset, position)
    before, after = rows_beside(session, version, position)
    notice = f"Row {position + 1:,} is removed, in version {version.number}."
    path = f"/datasets/{version.dataset_id}/rows/{before if after is None else after}"
    return redirect(path, notice, question_set_id=view.query["question_set_id"])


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
    row = find_shown_row(session, version, position)
    made = session.scalars(corrections.listed_corrections(version.dataset, position).limit(50)).all()
    by_key = sources_of(session, version, [row])[position]
    sources = {view.labeling.fit.keys.get(key, key): source for key, source in by_key.items()}
    beside = rows_beside(session, version, position)
    return view.render(request, "row", error, row=row, sources=sources, corrections=made, beside=beside)
