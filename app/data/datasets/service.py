"""Making datasets and their versions, from rows that have been stored."""

from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.exc import InvalidRequestError
from sqlalchemy.orm import Session, contains_eager

from app.core.db.engine import lock
from app.core.db.tables.audits import Audit
from app.core.db.tables.datasets import Dataset, DatasetVersion, Upload
from app.core.db.tables.projects import Project, QuestionSet
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict, NotFound
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.data.datasets.meaning import questions_after
from app.data.datasets.rows import find_version, scan
from app.data.datasets.sealed import find_shown_row
from app.data.questions.service import question_set_with
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.hashes import to_json
from jevboard.formats.labels import Fit
from jevboard.formats.rows import LabeledRow

_MOST_OFFERED = 500


def add_upload(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    upload: Upload,
    census: Census,
    warnings: list[str],
    questions: Questions | None = None,
) -> DatasetVersion:
    """Make a new version with the upload's rows after any others. The dataset must be locked.

    `census` counts those rows. `questions` are those that their labels answer, where no Admission has seen to that.
    """
    latest = find_version(session, dataset) if dataset.version else None
    if questions:
        covering = questions_after(latest, questions, census, preferred=False) if latest else questions
        give_questions(session, actor, dataset, covering, latest.question_set if latest else None)
    whole, removals = (Census.from_json(latest.census), latest.removals) if latest else (Census(), 0)
    upload.dataset_id, upload.start = dataset.id, whole.rows + removals
    whole.merge(census, removals)
    change = f"Added {count(upload.rows, 'row')}" + (f" from {upload.filename}" if upload.filename else "")
    log_change(session, actor, dataset, "dataset.appended" if dataset.version else "dataset.created", change)
    return add_version(session, actor, dataset, whole.rows, whole.to_json(), change, warnings)


def remove_row(session: Session, actor: Actor, dataset: Dataset, position: int) -> DatasetVersion:
    """Make a version without the row. The others keep their positions, and earlier versions keep the row."""
    lock_dataset(session, dataset)
    latest = find_version(session, dataset)
    row = find_shown_row(session, latest, position)
    if latest.rows == 1:
        raise Conflict("This is the dataset's only row. Delete the dataset instead.")
    census, change = Census.from_json(latest.census), f"Removed row {position + 1:,}"
    census.remove(LabeledRow(row.state, row.labels, row.meta), position + 1)
    log_change(session, actor, dataset, "row.removed", change)
    return add_version(session, actor, dataset, census.rows, census_changes(latest, census), change, [], position)


def give_questions(
    session: Session, actor: Actor, dataset: Dataset, questions: Questions, *known: QuestionSet | None
) -> None:
    """Have the dataset's next version own these questions, as one of the `known` sets if it can. It must be locked."""
    same = (one for one in known if one and to_json(one.questions) == to_json(questions))
    question_set = next(same, None) or question_set_with(session, actor, project_of(session, dataset), questions)
    dataset.question_set_id = question_set.id


def adopt_questions(session: Session, version: DatasetVersion, question_set_id: int) -> None:
    """Give a version that has no questions its first, and with it any later versions that have none."""
    if version.question_set_id is not None:
        return
    dataset = version.dataset
    lock_dataset(session, dataset)
    bare = DatasetVersion.number >= version.number, DatasetVersion.question_set_id.is_(None)
    for each in session.scalars(listed_versions(dataset).where(*bare)).all():
        each.question_set = session.get_one(QuestionSet, question_set_id)
    dataset.question_set_id = dataset.question_set_id or question_set_id
    session.flush()


def use_questions(session: Session, actor: Actor, dataset: Dataset, question_set: QuestionSet) -> DatasetVersion:
    """Make a question set the dataset's own. That takes a new version, unless the dataset has had no questions.

    Raises InputError if a label does not fit it.
    """
    lock_dataset(session, dataset)
    latest = find_version(session, dataset)
    if latest.question_set_id == question_set.id:
        return latest
    fit = Fit(Census.from_json(latest.census), question_set.questions, latest.first_level)
    if fit.keys:
        fit.check((row.line, row.labels) for page in scan(latest) for row in page)
    change = f"Took the questions of wording {question_set.id}"
    log_change(session, actor, dataset, "dataset.questions_chosen", change)
    if latest.question_set_id is None:
        adopt_questions(session, latest, question_set.id)
        return latest
    dataset.question_set_id = question_set.id
    unchanged = census_changes(latest, Census.from_json(latest.census))
    return add_version(session, actor, dataset, latest.rows, unchanged, change, [])


def census_changes(latest: DatasetVersion, census: Census) -> dict[str, Any]:
    """Give what the next version stores of its census: the totals, and the keys changed since rows were added."""
    after, so_far = census.to_json(), latest.stored_census
    changes: dict[str, Any] = dict(so_far) if "since" in so_far else {"since": latest.number}
    for part in ("labels", "meta"):
        old, new = latest.census[part], after[part]
        changed = {key: new.get(key) for key in old | new if repr(old.get(key)) != repr(new.get(key))}
        changes[part] = changes.get(part, {}) | changed
    return changes | {total: after[total] for total in ("rows", "unlabeled", "empty_states", "state_chars")}


def log_change(session: Session, actor: Actor, dataset: Dataset, action: str, change: str) -> None:
    log_activity(
        session, actor, action, f"Dataset {dataset.id}, {dataset.name}: {change}", project_of(session, dataset)
    )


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
    removed: int | None = None,
) -> DatasetVersion:
    """Make the dataset's next version. The dataset must be locked."""
    removals = find_version(session, dataset).removals if dataset.version else 0
    dataset.version += 1
    version = DatasetVersion(
        dataset=dataset,
        number=dataset.version,
        rows=rows,
        removals=removals + (removed is not None),
        removed=removed,
        change=change,
        stored_census=census,
        warnings=warnings,
        author=actor.name,
        question_set_id=dataset.question_set_id,
        first_level=dataset.first_level,
    )
    session.add(version)
    session.flush()
    return version


def listed_datasets(project: Project) -> Select[DatasetVersion]:
    """Select the latest version of each dataset, newest dataset first."""
    latest = Dataset.project_id == project.id, DatasetVersion.number == Dataset.version
    versions = select(DatasetVersion).join(Dataset).options(contains_eager(DatasetVersion.dataset))
    return versions.where(*latest).order_by(Dataset.id.desc())


def offered_datasets(session: Session, project: Project) -> list[DatasetVersion]:
    """List the datasets that a form offers, newest first. Those that audits made come last, so none is the default."""
    of_audits = Dataset.id.in_(
        select(Audit.dataset_id).filter_by(project_id=project.id).where(Audit.dataset_id.is_not(None))
    )
    listed = listed_datasets(project).order_by(None).order_by(of_audits, Dataset.id.desc())
    return list(session.scalars(listed.limit(_MOST_OFFERED)))


def listed_versions(dataset: Dataset) -> Select[DatasetVersion]:
    return select(DatasetVersion).where(DatasetVersion.dataset_id == dataset.id).order_by(DatasetVersion.number.desc())
