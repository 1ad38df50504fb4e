from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.projects import QuestionSet
from app.core.jobs.exports import download
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.actors import Actor
from app.core.kit.lookup import Db, Id, PathProject, find, project_of
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.responses import AsciiJson, verbatim
from app.data.datasets import corrections, exports, service, summary
from app.data.datasets.browsing import Filtered, find_rows
from app.data.datasets.lookup import ChosenVersion, PathCorrection, PathDataset
from app.data.datasets.schemas import (
    ChosenQuestions,
    CorrectionOut,
    DatasetOut,
    DraftOut,
    NewCorrection,
    RowOut,
    SummaryOut,
    VersionOut,
)
from app.data.datasets.sources import sources_of
from app.data.questions.service import chosen_question_set
from jevboard.formats.census import Census
from jevboard.formats.config import sort_config
from jevboard.formats.draft import draft_questions

router = api_router("Datasets")


class JsonLines(StreamingResponse):
    media_type = "application/x-ndjson"


class Csv(StreamingResponse):
    media_type = "text/csv"


@router.get("/projects/{slug}/datasets")
def list_datasets(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[DatasetOut]:
    """List a project's datasets, newest first."""
    return page_of(session, service.listed_datasets(project), window).map(DatasetOut.of)


@router.get("/datasets/{dataset_id}")
def read_dataset(_: Viewer, version: ChosenVersion) -> DatasetOut:
    """Read a dataset as of a version, or the latest."""
    return DatasetOut.of(version)


@router.get("/datasets/{dataset_id}/versions")
def list_versions(_: Viewer, session: Db, dataset: PathDataset, window: Paged) -> Page[VersionOut]:
    """List a dataset's versions, newest first."""
    return page_of(session, service.listed_versions(dataset), window).map(VersionOut.model_validate)


@router.put("/datasets/{dataset_id}/questions")
def use_questions(actor: Editor, session: Db, dataset: PathDataset, chosen: ChosenQuestions) -> DatasetOut:
    """Choose the questions that give a dataset's labels their meaning. Replacing others makes a new version."""
    question_set = find(session, QuestionSet, chosen.question_set_id, dataset.project_id)
    return DatasetOut.of(service.use_questions(session, actor, dataset, question_set))


@router.get("/datasets/{dataset_id}/summary", response_model=SummaryOut)
def summarize_dataset(_: Viewer, session: Db, version: ChosenVersion, question_set_id: Id | None = None) -> AsciiJson:
    """Count a dataset's labels, its repeated and conflicting states, and its rows near the context budget."""
    return verbatim(SummaryOut.of(summary.labeling_of(session, version, question_set_id), summary.repeats_of(version)))


@router.get("/datasets/{dataset_id}/draft")
def draft_from_labels(_: Viewer, version: ChosenVersion) -> DraftOut:
    """Draft questions from a dataset's labels. Nothing is stored."""
    draft = draft_questions(Census.from_json(version.census))
    return DraftOut(**sort_config(draft.questions), warnings=draft.warnings)


@router.get("/datasets/{dataset_id}/rows", response_model=Page[RowOut])
def list_dataset_rows(
    _: Viewer, session: Db, version: ChosenVersion, wanted: Filtered, window: Paged, question_set_id: Id | None = None
) -> AsciiJson:
    """List a dataset's rows. With a question set, the filters read labels as its questions do."""
    labeling = summary.labeling_of(session, version, question_set_id)
    page = find_rows(session, labeling, wanted, window)
    sources = sources_of(session, version, page.items)
    return verbatim(page.map(lambda row: RowOut.of(row, sources[row.position])))


@router.delete("/datasets/{dataset_id}/rows/{position}")
def remove_row(actor: Editor, session: Db, dataset: PathDataset, position: Id) -> DatasetOut:
    """Remove a row, as a new version. The other rows keep their positions, and earlier versions keep the row."""
    return DatasetOut.of(service.remove_row(session, actor, dataset, position))


@router.get("/datasets/{dataset_id}/rows.jsonl", response_class=JsonLines)
def export_jsonl(actor: Viewer, session: Db, version: ChosenVersion) -> StreamingResponse:
    """Download a dataset's rows as JSONL, with the labels spelled as the version's own questions spell them."""
    return _export(session, actor, version, "jsonl")


@router.get("/datasets/{dataset_id}/rows.csv", response_class=Csv)
def export_csv(actor: Viewer, session: Db, version: ChosenVersion) -> StreamingResponse:
    """Download a dataset's rows for a spreadsheet."""
    return _export(session, actor, version, "csv")


def _export(session: Session, actor: Actor, version: DatasetVersion, suffix: str) -> StreamingResponse:
    about = {"dataset_id": version.dataset_id, "version": version.number}
    return download(
        session, actor, "dataset", version.dataset, exports.filename_of(version, suffix), version.rows, **about
    )


@router.post("/datasets/{dataset_id}/corrections", status_code=201, response_model=CorrectionOut)
def correct_dataset_label(actor: Editor, session: Db, dataset: PathDataset, new: NewCorrection) -> AsciiJson:
    """Change one row's label, as a new version."""
    chosen = chosen_question_set(session, project_of(session, dataset), new.question_set_id)
    made = corrections.correct_as_typed(
        session, actor, dataset, chosen, new.position, new.question, new.label, new.reason, add_option=new.add_option
    )
    return verbatim(CorrectionOut.model_validate(made), 201)


@router.get("/datasets/{dataset_id}/corrections", response_model=Page[CorrectionOut])
def list_corrections(
    _: Viewer, session: Db, dataset: PathDataset, window: Paged, position: Id | None = None
) -> AsciiJson:
    """List the corrections to a dataset's labels, or to one row's, newest first."""
    return verbatim(
        page_of(session, corrections.listed_corrections(dataset, position), window).map(CorrectionOut.model_validate)
    )


@router.get("/corrections/{correction_id}", response_model=CorrectionOut)
def read_correction(_: Viewer, correction: PathCorrection) -> AsciiJson:
    """Read a correction."""
    return verbatim(CorrectionOut.model_validate(correction))
