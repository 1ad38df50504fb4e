"""Changing one label. The rows stay as they are, and the correction is applied when they are read."""

from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.datasets.rows import find_version, read_at
from app.datasets.service import add_version, lock_dataset
from app.datasets.summary import Labeling, likely_question_set
from app.db.tables.datasets import Correction, Dataset, DatasetVersion
from app.kit.actors import Actor, audit
from app.kit.errors import Conflict, NotFound
from app.kit.lookup import project_of
from app.kit.wording import gist
from jevboard.errors import InputError
from jevboard.evals.questions import Questions, label_name
from jevboard.formats.census import Census, token
from jevboard.formats.json_values import flaw
from jevboard.formats.labels import Fit
from jevboard.formats.problems import listed, quoted, suggestion
from jevboard.formats.rows import is_empty
from jevboard.formats.spelling import Names, meaning


def correct_label(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    position: int,
    qid: str,
    gold: Any,
    reason: str,
    questions: Questions | None = None,
) -> DatasetVersion:
    """A new version in which the row has this gold, or no label if it is None; the latest, if it already does.

    `questions` say which spellings are the same label, and tell apart ids that differ only in letter case.
    """
    lock_dataset(session, dataset)
    latest = find_version(session, dataset)
    row = read_at(session, latest, [position]).get(position)
    if row is None:
        raise NotFound(f"The dataset has no row at position {position}; its positions are 0 to {latest.rows - 1}.")
    census, labels = Census.from_json(latest.census), row.labels
    ids = Names({qid, *(questions or ())})
    # Rows that came without questions keep their own spelling of the id.
    typed = [key for key in labels if ids.find(key) == qid]
    before = labels[typed[0]] if typed else None
    fit = Fit(census, questions or {}, dataset.first_level)
    if token(gold) in (token(before), token(fit.lenient({qid: before})[qid])):
        return latest

    key = next((key for key in (*typed, *census.labels) if ids.find(key) == qid), qid)
    gone = {*typed, key} if gold is None else set(typed[1:])
    corrected = {name: value for name, value in (labels | {key: gold}).items() if name not in gone}
    census.relabel(labels, corrected)
    change = f"Changed {qid} in row {position + 1:,} from {_named(before)} to {_named(gold)}"
    version = add_version(session, actor, dataset, latest.rows, _census_changes(latest, census), change, [])
    session.add(
        Correction(
            project_id=dataset.project_id,
            dataset_id=dataset.id,
            version=version.number,
            position=position,
            question=qid,
            before=before,
            after=gold,
            labels=corrected,
            reason=reason or "",
            author=actor.name,
        )
    )
    detail = f"Dataset {dataset.id}, {dataset.name}: {change}"
    audit(session, actor, "label.corrected", detail, project_of(session, dataset))
    session.flush()
    return version


def correct_as_typed(
    session: Session, actor: Actor, labeling: Labeling, position: int, qid: str, typed: Any, reason: str
) -> Correction:
    """As `correct_label`, for a label that may be spelled in any way, and that must change."""
    if problem := flaw(typed):
        raise InputError(f"The label {problem}.")
    known = list(labeling.questions or labeling.census.labels)
    if (found := Names(known).find(qid)) is None:
        raise InputError(f"{quoted(qid)} is not one of {listed(known) or 'the labels'}.{suggestion(qid, known)}")
    version, dataset = labeling.version, labeling.version.dataset
    gold = None if is_empty(typed) else labeling.fit.respell({found: typed})[found]
    if labeling.question_set is None:
        # Nothing is checked, but the label gets the spelling that the dataset's questions or its other rows use.
        labeling = Labeling(version, likely_question_set(session, version))
        asked = labeling.fit.keys.get(found)
        if gold is not None and asked:
            found, gold = asked, labeling.fit.lenient({found: gold})[asked]
        elif gold is not None:
            gold = _spelled_as_others(session, labeling, position, found, gold)
    lock_dataset(session, dataset)
    before = dataset.version
    if correct_label(session, actor, dataset, position, found, gold, reason, labeling.questions).number == before:
        raise Conflict("The row has that label already.")
    return session.scalars(listed_corrections(dataset).limit(1)).one()


def listed_corrections(dataset: Dataset, position: int | None = None) -> Select[Correction]:
    query = select(Correction).where(Correction.dataset_id == dataset.id).order_by(Correction.id.desc())
    return query if position is None else query.where(Correction.position == position)


def _spelled_as_others(session: Session, labeling: Labeling, position: int, key: str, label: Any) -> Any:
    """The row's own label if that means the same, or else the commonest that does."""
    own = [row.labels.get(key) for row in read_at(session, labeling.version, [position]).values() if key in row.labels]
    others = [value for value, _ in sorted(labeling.census.labels[key].items(), key=lambda item: -item[1])]
    return next((value for value in (*own, *others) if meaning(value) == meaning(label)), label)


def _census_changes(latest: DatasetVersion, corrected: Census) -> dict[str, Any]:
    """What the next version stores of its census: the label keys that have changed since rows were last added."""
    before, after = latest.census["labels"], corrected.to_json()["labels"]
    changed = {key: after.get(key) for key in before | after if repr(before.get(key)) != repr(after.get(key))}
    so_far = latest.stored_census
    if "since" not in so_far:
        so_far = {"since": latest.number, "labels": {}}
    return so_far | {"unlabeled": corrected.unlabeled, "labels": so_far["labels"] | changed}


def _named(gold: Any) -> str:
    return "unlabeled" if gold is None else gist(label_name(gold), 80)
