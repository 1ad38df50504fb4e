"""Importing a file: all of its rows become a dataset's next version, or none do."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from pydantic import Field
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion, Upload
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project, QuestionSet
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.wording import count
from app.data.datasets.admission import Admission
from app.data.datasets.rows import find_version
from app.data.datasets.service import add_upload, adopt_questions, lock_dataset
from app.data.imports import uploads
from app.data.imports.staging import FileOrder
from app.data.questions.service import create_question_set
from jevboard.errors import InputError
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.checked import CheckedFile, check_file
from jevboard.formats.config import parse_config
from jevboard.formats.draft import draft_questions
from jevboard.formats.labeled import DataFile
from jevboard.formats.mapping import Mapping, Values
from jevboard.formats.precedent import Precedent
from jevboard.formats.problems import Findings, closest
from jevboard.formats.rows import is_empty
from jevboard.formats.spelling import Names, fold, number_of, text_of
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

    @property
    def reading(self) -> dict[str, Any]:
        """The fields of a `ReadingOrder` for this file."""
        question_set_id = self.question_set.id if self.question_set else None
        return {"filename": self.filename, "mapping": self.mapping, "question_set_id": question_set_id}


class ReadingOrder(FileOrder):
    """The part of an order that says how to read a file of labeled rows."""

    mapping: Mapping
    question_set_id: int | None = None


class ImportOrder(ReadingOrder):
    purpose = JobKind.DATASET_IMPORT

    dataset_id: int | None = None  # the one that the rows are added to
    name: str | None = None
    wording: dict[str, str] | None = None  # if given, questions are drafted, and it holds instructions for some
    scales: list[str] = Field([])  # the drafted questions whose numbers are levels, and not classes
    add_options: bool = False


def default_name(filename: str) -> str:
    return PureWindowsPath(filename.removesuffix(".gz")).stem.strip() or "Dataset"


def precedent_of(dataset: Dataset | None, extended: Questions | None = None) -> Precedent:
    """Give how a dataset's earlier files were read.

    `extended` are the questions that this file may add options to. A word that earlier files put under another option
    of theirs, for want of its own, is then read as it is, so that it becomes one.
    """
    precedent = Precedent.model_validate({"tags": {}} | (dataset.precedent or {}) if dataset else {})
    if extended:
        precedent.values = _kept_values(precedent.values, extended, lambda cell, label, _: _is_spelling_of(cell, label))
    return precedent


def _is_spelling_of(cell: str, label: Any) -> bool:
    """Tell whether a cell is just a way to write its label: a class number, a blank, an abbreviation or a slip."""
    if is_empty(label) or number_of(cell) is not None:
        return True
    return fold(text_of(label)).startswith(fold(cell)) or closest(cell, [text_of(label)], 0.8) is not None


def _kept_values(values: Values, questions: Questions, keep: Callable[[str, Any, Names], bool]) -> Values:
    """Filter the tables of Choices by a test of each cell, its label and the Choice's options."""
    kept, ids = dict(values), Names(qid for qid, one in questions.items() if one["type"] == "choice")
    for key, table in values.items():
        if qid := ids.find(key):
            options = Names(questions[qid]["criteria"])
            kept[key] = {cell: label for cell, label in table.items() if keep(cell, label, options)}
    return kept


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
    save(stage=ImportStage.CHECKING, total=None)
    admission, precedent = None, Precedent()
    if dataset:
        admission = Admission(session, dataset, incoming.question_set, add_options=incoming.add_options)
        precedent = precedent_of(dataset, admission.questions if incoming.add_options else None)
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
            had = f"The dataset already had the text of {count(known, 'row')}. Each row counts."
            warnings = [*warnings, f"{had} To change the labels of rows that are there, merge a file instead."]
        lock_dataset(session, dataset)
        if incoming.question_set is None and mapping.first_level is not None:
            _keep_first_level(dataset, mapping.first_level)
    if admission and incoming.add_options:  # a word that did not become an option keeps its earlier meaning
        earlier = precedent_of(dataset).values
        earlier = _kept_values(earlier, admission.questions, lambda cell, _, options: not options.alike(cell))
        checked.precedent.values = with_earlier_values(checked.precedent.values, earlier, admission.questions)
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
    """Check the whole file. `meta_fields` and `admission` are those of the dataset that the rows are added to."""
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
            raise admission.with_advice(error, census) from None
        checked = check(admission.questions)
    if admission:
        admission.admit(checked.census, checked.rows, mapping.first_level, as_typed=True, by_record=checked.by_record)
    return checked


def _keep_first_level(dataset: Dataset, first_level: int) -> None:
    """Record where a Score's levels start. It cannot change, since one rule reads all the labels kept as typed."""
    if dataset.first_level not in (None, first_level):
        raise Conflict(
            f"This dataset's levels count from {dataset.first_level}. To add rows that count from {first_level}, "
            "give a wording too, so that their levels are stored by name."
        )
    dataset.first_level = first_level
