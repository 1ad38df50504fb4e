"""Importing a file: all of its rows become a dataset's next version, or none do."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion, StagedFile, Upload
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.projects import Project, QuestionSet
from app.core.jobs import service as jobs
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.wording import count
from app.data.datasets.admission import Admission
from app.data.datasets.rows import find_version
from app.data.datasets.service import add_upload, adopt_questions, lock_dataset
from app.data.imports import staging, uploads
from app.data.questions.service import create_question_set
from jevboard.errors import InputError
from jevboard.evals.questions import NONE_OF_THESE, Questions
from jevboard.formats.census import Census
from jevboard.formats.checked import CheckedFile, check_file
from jevboard.formats.config import parse_config
from jevboard.formats.draft import draft_questions
from jevboard.formats.labeled import DataFile
from jevboard.formats.mapping import Mapping
from jevboard.formats.precedent import Precedent
from jevboard.formats.problems import Findings
from jevboard.formats.spelling import number_of
from jevboard.formats.values import with_earlier_values


class ImportStage(StrEnum):
    CHECKING = "checking"
    STORING = "storing"


@dataclass(frozen=True)
class Incoming:
    """A seekable file of labeled rows, and how to read it."""

    file: BinaryIO
    filename: str = ""
    question_set: QuestionSet | None = None
    mapping: Mapping = field(default_factory=Mapping)
    add_options: bool = False

    @property
    def questions(self) -> Questions | None:
        return self.question_set.questions if self.question_set else None


class ImportOrder(BaseModel):
    """An import job's `params`. With `wording`, questions are drafted, and it holds instructions for some of them."""

    filename: str
    mapping: Mapping
    question_set_id: int | None = None
    dataset_id: int | None = None  # the one that the rows are added to
    name: str | None = None
    wording: dict[str, str] | None = None
    scales: list[str] = []  # the drafted questions whose numbers are levels, and not classes
    add_options: bool = False


def plain_filename(sent: str | None) -> str:
    """The name without the folders that some browsers send."""
    return PureWindowsPath(sent or "").name[-200:]


def default_name(filename: str) -> str:
    return PureWindowsPath(filename.removesuffix(".gz")).stem.strip() or "Dataset"


def precedent_of(dataset: Dataset | None, *, add_options: bool = False) -> Precedent:
    """With `add_options`, a word that was read as "(none of these)" for want of an option may now become one."""
    precedent = Precedent.model_validate((dataset and dataset.precedent) or {})
    if add_options:
        precedent.values = {
            qid: {cell: one for cell, one in table.items() if number_of(cell) is not None or one != NONE_OF_THESE}
            for qid, table in precedent.values.items()
        }
    return precedent


def start_import(
    session: Session, actor: Actor, project_id: int, file: Path, order: ImportOrder, staged_id: int | None = None
) -> Job:
    title, params = f"Importing {order.filename or 'rows'}", order.model_dump()
    return jobs.start(
        session, JobKind.DATASET_IMPORT, actor, project_id, title, params, subject_id=staged_id, file=file
    )


def import_staged(session: Session, actor: Actor, staged: StagedFile, order: ImportOrder) -> Job | None:
    """None if the file is being imported already, or has gone, so that pressing twice stores it once."""
    if not staging.claim(session, staged):
        return None
    return start_import(session, actor, staged.project_id, staging.path_of(staged), order, staged.id)


def import_rows(
    session: Session,
    actor: Actor,
    project: Project,
    incoming: Incoming,
    name: str | None = None,
    dataset: Dataset | None = None,
    work: Work | None = None,
) -> DatasetVersion:
    """Make a dataset, or add to one. The step that makes the rows visible is left uncommitted.

    With `work` the rows are saved a batch at a time, after those that it has saved already. Without, nothing is.
    """
    save = work.save if work else lambda *_, **__: None
    mapping = incoming.mapping
    if dataset and mapping.first_level is None:
        mapping = mapping.model_copy(update={"first_level": dataset.first_level})
    precedent = precedent_of(dataset, add_options=incoming.add_options)
    save(stage=ImportStage.CHECKING, total=None)
    admission = None
    if dataset:
        admission = Admission(session, dataset, incoming.question_set, add_options=incoming.add_options)
        # A file that comes without questions is read without them, so its earlier values are checked here.
        precedent.values = with_earlier_values(None, precedent.values, admission.questions)
    fields = list(find_version(session, dataset).census["meta"]) if dataset else []
    checked = _checked(replace(incoming, mapping=mapping), precedent, fields, admission, lambda rows: save(done=rows))
    if checked.fit and checked.census.labels:  # texts alone are taken, but not labels for other questions
        checked.fit.require_labels()
    if work and "upload" in work.job.cursor:
        upload = session.get_one(Upload, work.job.cursor["upload"])
    else:
        upload = Upload(project_id=project.id, filename=incoming.filename, rows=0)
        session.add(upload)
        session.flush()
        save({"upload": upload.id})
    save(stage=ImportStage.STORING, done=upload.rows, total=checked.census.rows)
    for _ in uploads.store(session, upload, checked):
        save({"rows": upload.rows}, done=upload.rows)

    warnings = checked.warnings
    if dataset is None:
        name = name or default_name(incoming.filename)
        dataset = Dataset(project_id=project.id, name=name, version=0, first_level=mapping.first_level)
        session.add(dataset)
        session.flush()
    else:
        if known := uploads.known_states(session, upload, dataset):
            had = f"The dataset already had the state of {count(known, 'row')}. Each row counts."
            warnings = [*warnings, f"{had} To change the labels of rows that are there, merge a file instead."]
        lock_dataset(session, dataset)
        if incoming.question_set is None and mapping.first_level is not None:
            _keep_first_level(dataset, mapping.first_level)
    dataset.precedent = checked.precedent.model_dump()
    if incoming.question_set:
        dataset.question_set_id = incoming.question_set.id
    if admission:
        admission.keep(session, actor)
        warnings = [*warnings, *admission.warnings]
    version = add_upload(session, actor, dataset, upload, checked.census, warnings)
    # The check passes over conflicts in labels that no question asks about.
    if version.number == 1 and not (checked.fit and checked.fit.unmatched):
        version.repeats = asdict(checked.repeats)
    return version


def draft(session: Session, actor: Actor, project: Project, version: DatasetVersion, order: ImportOrder) -> None:
    """Give a new dataset questions that are drafted from its labels."""
    # The dataset's page shows the doubtful options for as long as they are so.
    drafted = draft_questions(Census.from_json(version.census), doubting=False, scales=order.scales)
    version.warnings = version.warnings + drafted.warnings
    if drafted.questions:
        worded = {
            qid: question | {"instructions": (order.wording or {}).get(qid) or question["instructions"]}
            for qid, question in drafted.questions.items()
        }
        config = parse_config({"questions": worded})
        adopt_questions(session, version, create_question_set(session, actor, project, config).id)


def _checked(
    incoming: Incoming,
    precedent: Precedent,
    meta_fields: list[str],
    admission: Admission | None,
    progress: Callable[[int], None],
) -> CheckedFile:
    """The `meta_fields` and the `admission` are those of the dataset which the rows are added to."""
    file, mapping, name = incoming.file, incoming.mapping, incoming.filename

    def check(questions: Questions | None) -> CheckedFile:
        return check_file(
            file,
            questions,
            mapping,
            name,
            progress=progress,
            precedent=precedent,
            meta_fields=meta_fields,
            require_labels=False,
        )

    try:
        checked = check(incoming.questions)
    except InputError as error:
        if admission is None or incoming.questions is None:
            raise
        census = Census()
        with suppress(InputError):
            for row in DataFile(file, incoming.questions, mapping, name, precedent).rows(Findings()):
                census.extend([""], [(row.labels, 1)], [])
        if not admission.widen(census):
            raise admission.with_ways(error, census) from None
        checked = check(admission.questions)
    if admission:
        admission.admit(checked.census, checked.rows, mapping.first_level, as_typed=True)
    return checked


def _keep_first_level(dataset: Dataset, first_level: int) -> None:
    """Labels that are kept as typed are all read by one rule when a run starts."""
    if dataset.first_level not in (None, first_level):
        raise Conflict(
            f"This dataset's levels count from {dataset.first_level}. To add rows that count from {first_level}, "
            "give a question set too, so that their levels are stored by name."
        )
    dataset.first_level = first_level
