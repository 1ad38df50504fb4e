"""Making datasets and adding rows to them.

An import commits the caller's session between batches. The step that makes its rows visible is left uncommitted.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from sqlalchemy import Select, select
from sqlalchemy.exc import InvalidRequestError
from sqlalchemy.orm import Session

from app.datasets import uploads
from app.datasets.rows import find_version
from app.db.engine import lock
from app.db.tables.datasets import Dataset, DatasetVersion, Upload
from app.db.tables.projects import Project, QuestionSet
from app.kit.actors import Actor, audit
from app.kit.errors import Conflict, NotFound
from app.kit.lookup import project_of
from app.kit.wording import count
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.checked import CheckedFile, check_file
from jevboard.formats.mapping import Mapping

# Hears the rows done so far, and how many there are once the whole file has been checked.
Progress = Callable[[int, int | None], None]


@dataclass(frozen=True)
class Incoming:
    """A seekable file of labeled rows, and how to read it."""

    file: BinaryIO
    filename: str = ""
    question_set: QuestionSet | None = None
    mapping: Mapping = field(default_factory=Mapping)
    progress: Progress = lambda done, total: None

    @property
    def questions(self) -> Questions | None:
        return self.question_set.questions if self.question_set else None


def plain_filename(sent: str | None) -> str:
    """The name without the folders that some browsers send."""
    return PureWindowsPath(sent or "").name[-200:]


def default_name(filename: str) -> str:
    return PureWindowsPath(filename).stem.strip() or "Dataset"


def create_dataset(
    session: Session, actor: Actor, project: Project, incoming: Incoming, name: str | None = None
) -> DatasetVersion:
    """All of the file's rows or none."""
    checked = _checked(session, incoming, incoming.mapping)
    with uploads.uploading(session, project, incoming.filename) as upload:
        _store(session, upload, incoming, checked)
        dataset = Dataset(
            project_id=project.id,
            name=name or default_name(incoming.filename),
            version=0,
            first_level=incoming.mapping.first_level,
        )
        session.add(dataset)
        session.flush()
        version = _attach(session, actor, dataset, upload, incoming, checked.census, checked.warnings)
        if not (checked.fit and checked.fit.unmatched):  # the check passed over those labels' conflicts
            version.repeats = asdict(checked.repeats)
        audit(session, actor, "dataset.created", f"Dataset {dataset.id}, {dataset.name}: {version.change}", project)
    return version


def append_rows(session: Session, actor: Actor, dataset: Dataset, incoming: Incoming) -> DatasetVersion:
    """A new version with all of the file's rows after the others."""
    project, mapping = project_of(session, dataset), incoming.mapping
    if mapping.first_level is None:
        mapping = mapping.model_copy(update={"first_level": dataset.first_level})
    checked = _checked(session, incoming, mapping)
    with uploads.uploading(session, project, incoming.filename) as upload:
        _store(session, upload, incoming, checked)
        warnings = checked.warnings
        if known := uploads.known_states(session, upload, dataset):
            warnings = [*warnings, f"The dataset already had the state of {count(known, 'row')}. Each row counts."]
        lock_dataset(session, dataset)
        if incoming.question_set is None and mapping.first_level is not None:
            _keep_first_level(dataset, mapping.first_level)
        census = Census.from_json(find_version(session, dataset).census)
        census.merge(checked.census)
        version = _attach(session, actor, dataset, upload, incoming, census, warnings)
        audit(session, actor, "dataset.appended", f"Dataset {dataset.id}, {dataset.name}: {version.change}", project)
    return version


def lock_dataset(session: Session, dataset: Dataset) -> None:
    """Hold the dataset until the commit, so that versions are made one at a time."""
    try:
        lock(session, dataset)
    except InvalidRequestError:
        raise NotFound("The dataset has been deleted.") from None


def add_version(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    rows: int,
    census: dict[str, Any],
    change: str,
    warnings: list[str],
) -> DatasetVersion:
    """The dataset's next version. The dataset must be locked."""
    dataset.version += 1
    version = DatasetVersion(
        dataset=dataset,
        number=dataset.version,
        rows=rows,
        change=change,
        stored_census=census,
        warnings=warnings,
        author=actor.name,
    )
    session.add(version)
    session.flush()
    return version


def listed_datasets(project: Project) -> Select[DatasetVersion]:
    """The latest version of each dataset, newest dataset first."""
    latest = Dataset.project_id == project.id, DatasetVersion.number == Dataset.version
    return select(DatasetVersion).join(Dataset).where(*latest).order_by(Dataset.id.desc())


def listed_versions(dataset: Dataset) -> Select[DatasetVersion]:
    return select(DatasetVersion).where(DatasetVersion.dataset_id == dataset.id).order_by(DatasetVersion.number.desc())


def _checked(session: Session, incoming: Incoming, mapping: Mapping) -> CheckedFile:
    session.commit()  # reading the file is slow, and the caller may have written
    return check_file(
        incoming.file,
        incoming.questions,
        mapping,
        incoming.filename,
        progress=lambda done: incoming.progress(done, None),
    )


def _store(session: Session, upload: Upload, incoming: Incoming, checked: CheckedFile) -> None:
    uploads.store(session, upload, checked, lambda done: incoming.progress(done, checked.census.rows))


def _keep_first_level(dataset: Dataset, first_level: int) -> None:
    """Labels that are kept as typed are all read by one rule when a run starts."""
    if dataset.first_level not in (None, first_level):
        raise Conflict(
            f"This dataset's levels count from {dataset.first_level}. To add rows that count from {first_level}, "
            "give a question set too, so that their levels are stored by name."
        )
    dataset.first_level = first_level


def _attach(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    upload: Upload,
    incoming: Incoming,
    census: Census,
    warnings: list[str],
) -> DatasetVersion:
    uploads.touch(session, upload, dataset_id=dataset.id, start=census.rows - upload.rows)
    if incoming.question_set:
        dataset.question_set_id = incoming.question_set.id
    change = f"Added {count(upload.rows, 'row')}" + (f" from {upload.filename}" if upload.filename else "")
    return add_version(session, actor, dataset, census.rows, census.to_json(), change, warnings)
