"""Importing a file: all of its rows become a dataset's next version, or none do."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from pydantic import Field
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project, QuestionSet
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import find
from app.core.kit.wording import count
from app.data.datasets.admission import Admission
from app.data.datasets.rows import find_version, no_progress
from app.data.datasets.service import add_upload, adopt_questions, lock_dataset
from app.data.imports import uploads
from app.data.imports.staging import FileOrder
from app.data.questions.service import chosen_question_set, create_question_set
from jevboard.errors import InputError
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.checked import CheckedFile, check_file
from jevboard.formats.config import parse_config
from jevboard.formats.draft import draft_questions
from jevboard.formats.earlier import EarlierMapping
from jevboard.formats.labeled import DataFile
from jevboard.formats.mapping import Mapping, Values
from jevboard.formats.problems import closest
from jevboard.formats.rows import is_empty
from jevboard.formats.spelling import Names, fold, number_of, text_of
from jevboard.formats.values import with_earlier_values


class ReadingOrder(FileOrder):
    """The part of an order that says how to read a file of labeled rows."""

    mapping: Mapping = Mapping()
    question_set_id: int | None = None


class ImportOrder(ReadingOrder):
    purpose = JobKind.DATASET_IMPORT

    dataset_id: int | None = None  # the one that the rows are added to
    name: str | None = None
    wording: dict[str, str] | None = None  # if given, questions are drafted, and it holds instructions for some
    scales: list[str] = Field([])  # the drafted questions whose numbers are levels, and not classes
    add_options: bool = False


def import_rows(
    session: Session, actor: Actor, project: Project, file: BinaryIO, order: ImportOrder, work: Work | None = None
) -> DatasetVersion:
    """Make a dataset, or add to one. The step that makes the rows visible is left uncommitted.

    With `work` the rows are saved a batch at a time, after those that it has saved already. Without, nothing is.
    """
    chosen = chosen_question_set(session, project, order.question_set_id)
    if order.dataset_id is not None:
        return _add_rows(session, actor, find(session, Dataset, order.dataset_id, project), file, order, chosen, work)
    data = DataFile(file, chosen.questions if chosen else None, order.mapping, order.filename)
    checked = _checked(data, work)
    upload = uploads.store(session, project.id, order.filename, checked, work)
    dataset = Dataset(
        project_id=project.id,
        name=order.name or default_name(order.filename),
        version=0,
        first_level=order.mapping.first_level,
        earlier_mapping=data.for_the_next_file().model_dump(),
        question_set_id=order.question_set_id,
    )
    session.add(dataset)
    session.flush()
    version = add_upload(session, actor, dataset, upload, checked.census, checked.warnings)
    # The check passes over conflicts in labels that no question asks about.
    if not (checked.fit and checked.fit.unmatched):
        version.repeats = asdict(checked.repeats)
    if order.wording is not None:
        _draft_questions(session, actor, project, version, order.wording, order.scales)
    return version


def _add_rows(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    file: BinaryIO,
    order: ImportOrder,
    chosen: QuestionSet | None,
    work: Work | None,
) -> DatasetVersion:
    """Add a file's rows to a dataset. They are read as its earlier files were, and must fit the questions in use."""
    first_level = dataset.first_level if order.mapping.first_level is None else order.mapping.first_level
    mapping = order.mapping.model_copy(update={"first_level": first_level})
    admission = Admission(session, dataset, chosen, add_options=order.add_options)
    earlier = earlier_mapping(dataset, admission.questions if order.add_options else None)
    # A file that comes without questions is read without them, so its earlier values are checked here.
    earlier.values = with_earlier_values(None, earlier.values, admission.questions)
    fields = list(find_version(session, dataset).census["meta"])
    data = DataFile(file, chosen.questions if chosen else None, mapping, order.filename, earlier)
    try:
        checked = _checked(data, work, fields)
    except InputError as error:
        if chosen is None:
            raise
        if not admission.widen(labels := _labels_of(data)):
            raise admission.with_advice(error, labels) from None
        data = DataFile(file, admission.questions, mapping, order.filename, earlier)
        checked = _checked(data, work, fields)
    admission.admit(checked.census, checked.rows, first_level, as_typed=True, by_record=checked.by_record)
    upload = uploads.store(session, dataset.project_id, order.filename, checked, work)

    warnings = list(checked.warnings)
    if known := uploads.known_states(session, upload, dataset):
        had = f"The dataset already had the text of {count(known, 'row')}. Each row counts."
        warnings.append(f"{had} To change the labels of rows that are there, merge a file instead.")
    lock_dataset(session, dataset)
    if chosen:
        dataset.question_set_id = chosen.id
    elif first_level is not None:
        _keep_first_level(dataset, first_level)
    remembered = data.for_the_next_file()
    if order.add_options:  # a word that did not become an option keeps its earlier meaning
        values = earlier_mapping(dataset).values
        values = _kept_values(values, admission.questions, lambda cell, _, options: not options.alike(cell))
        remembered.values = with_earlier_values(remembered.values, values, admission.questions)
    dataset.earlier_mapping = remembered.model_dump()
    admission.keep(session, actor)
    return add_upload(session, actor, dataset, upload, checked.census, warnings + admission.warnings)


def _checked(data: DataFile, work: Work | None, fields: Collection[str] = ()) -> CheckedFile:
    """Check the whole file. `fields` are those of the dataset that the rows are added to."""
    save = work.save if work else no_progress
    save(stage="checking", total=None)
    checked = check_file(data, require_labels=False, progress=lambda rows: save(done=rows), meta_fields=fields)
    if checked.fit and checked.census.labels:  # texts alone are taken, but not labels for other questions
        checked.fit.require_labels()
    return checked


def _labels_of(data: DataFile) -> Census:
    """Count the labels of a file that has problems, as far as it can be read."""
    census = Census()
    with suppress(InputError):
        for row in data.rows():
            census.extend([""], [(row.labels, 1)], [])
    return census


def _draft_questions(
    session: Session,
    actor: Actor,
    project: Project,
    version: DatasetVersion,
    wording: dict[str, str],
    scales: list[str],
) -> None:
    """Give a new dataset questions that are drafted from its labels."""
    # The dataset's page shows the doubtful options for as long as they are so.
    drafted = draft_questions(Census.from_json(version.census), doubting=False, scales=scales)
    version.warnings = version.warnings + drafted.warnings
    if drafted.questions:
        worded = {
            qid: question | {"instructions": wording.get(qid) or question["instructions"]}
            for qid, question in drafted.questions.items()
        }
        config = parse_config({"questions": worded})
        adopt_questions(session, version, create_question_set(session, actor, project, config).id)


def default_name(filename: str) -> str:
    return PureWindowsPath(filename.removesuffix(".gz")).stem.strip() or "Dataset"


def earlier_mapping(dataset: Dataset | None, extended: Questions | None = None) -> EarlierMapping:
    """Give how a dataset's earlier files were read.

    `extended` are the questions that this file may add options to. A word that earlier files put under another option
    of theirs, for want of its own, is then read as it is, so that it becomes one.
    """
    earlier = EarlierMapping.model_validate({"tags": {}} | (dataset.earlier_mapping or {}) if dataset else {})
    if extended:
        earlier.values = _kept_values(earlier.values, extended, lambda cell, label, _: _is_spelling_of(cell, label))
    return earlier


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


def _keep_first_level(dataset: Dataset, first_level: int) -> None:
    """Record where a Score's levels start. It cannot change, since one rule reads all the labels kept as typed."""
    if dataset.first_level not in (None, first_level):
        raise Conflict(
            f"This dataset's levels count from {dataset.first_level}. To add rows that count from {first_level}, "
            "give a wording too, so that their levels are stored by name."
        )
    dataset.first_level = first_level
