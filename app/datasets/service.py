"""Making datasets and their versions, from rows that have been stored."""

from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.exc import InvalidRequestError
from sqlalchemy.orm import Session

from app.datasets.rows import find_version
from app.db.engine import lock
from app.db.tables.datasets import Dataset, DatasetVersion, Upload
from app.db.tables.projects import Project
from app.kit.actors import Actor, audit
from app.kit.errors import NotFound
from app.kit.lookup import project_of
from app.kit.wording import count
from jevboard.formats.census import Census


def add_upload(
    session: Session, actor: Actor, dataset: Dataset, upload: Upload, census: Census, warnings: list[str]
) -> DatasetVersion:
    """A new version with the upload's rows after any others. `census` is theirs, and the dataset must be locked."""
    whole = Census.from_json(find_version(session, dataset).census) if dataset.version else Census()
    upload.dataset_id, upload.start = dataset.id, whole.rows
    whole.merge(census)
    change = f"Added {count(upload.rows, 'row')}" + (f" from {upload.filename}" if upload.filename else "")
    action = "dataset.appended" if dataset.version else "dataset.created"
    audit(session, actor, action, f"Dataset {dataset.id}, {dataset.name}: {change}", project_of(session, dataset))
    return add_version(session, actor, dataset, whole.rows, whole.to_json(), change, warnings)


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
