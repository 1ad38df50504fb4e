"""Changing labels. The rows stay as they are, and the corrections are applied when they are read."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import chain, islice
from typing import Any, NamedTuple

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.core.db.bulk import insert_tuples
from app.core.db.tables.base import storable
from app.core.db.tables.datasets import Correction, Dataset, DatasetVersion, LabelSource
from app.core.db.tables.projects import QuestionSet
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.wording import gist
from app.data.datasets.admission import FOR_A_LABEL, Admission
from app.data.datasets.rows import find_version, in_pages, read_at
from app.data.datasets.sealed import find_shown_row
from app.data.datasets.service import add_version, census_changes, lock_dataset, log_change
from app.data.datasets.summary import Labeling
from jevboard.errors import InputError
from jevboard.evals.questions import Questions, label_name
from jevboard.formats.census import Census, token
from jevboard.formats.hashes import to_json
from jevboard.formats.json_values import flaw
from jevboard.formats.labels import Fit
from jevboard.formats.problems import listed, quoted, suggestion
from jevboard.formats.rows import LabeledRow, is_empty
from jevboard.formats.spelling import Names, meaning

_INSERTED_AT_ONCE = 10_000
_OWN_COLUMNS = "question", "before", "after", "labels", "reason", "author", "source"
_COLUMNS = "project_id", "dataset_id", "version", "created_at", "position", *_OWN_COLUMNS


class NewLabel(NamedTuple):
    """A `gold` of None removes the label. With a `source` of None, the label keeps the source that it had."""

    position: int
    question: str
    gold: Any
    author: str
    reason: str = ""
    source: LabelSource | None = LabelSource.FILE


class LabelChanges:
    """Changes to a version's labels, gathered to be stored as the next version.

    `questions` say which spellings are the same label, and tell apart ids that differ only in letter case.
    """

    def __init__(self, latest: DatasetVersion, questions: Questions | None = None) -> None:
        self.latest, self._questions = latest, questions or {}
        self._census = Census.from_json(latest.census)
        self._fit = Fit(self._census, self._questions, latest.first_level)
        self._ids = cache(lambda qid: Names({qid, *self._questions}))
        # Each correction's position, and its values for _OWN_COLUMNS, which most share with many others.
        self._positions, self._made = array("i"), list[tuple[str | None, ...]]()
        self._shared = cache(lambda *values: values)

    @property
    def any(self) -> bool:
        return bool(self._made)

    def label_in(self, labels: dict[str, Any], qid: str) -> Any:
        """Give a row's label for a question as it is stored, or None."""
        return next((labels[key] for key in self._keys(labels, qid)), None)

    def has(self, labels: dict[str, Any], qid: str, gold: Any) -> bool:
        before = self.label_in(labels, qid)
        return token(gold) in (token(before), token(self._fit.lenient({qid: before})[qid]))

    def set(self, labels: dict[str, Any], new: NewLabel) -> dict[str, Any]:
        """Note a change, and give the row's labels after it: the same object, if it has that label already."""
        qid, gold = new.question, new.gold
        if self.has(labels, qid, gold):
            return labels
        typed, before = list(self._keys(labels, qid)), self.label_in(labels, qid)
        key = next(self._keys((*typed, *self._census.labels), qid), qid)
        gone = {*typed, key} if gold is None else set(typed[1:])
        corrected = {name: value for name, value in (labels | {key: gold}).items() if name not in gone}
        self._census.relabel(labels, corrected)
        values = (None if value is None else to_json(value) for value in (before, gold, corrected))
        self._positions.append(new.position)
        why = storable(new.reason or ""), storable(new.author), new.source and new.source.value
        self._made.append(self._shared(storable(qid), *values, *why))
        return corrected

    def store(self, session: Session, actor: Actor, change: str, warnings: Sequence[str] = ()) -> DatasetVersion:
        """Make the new version, or give the latest if nothing changes. The dataset must be locked at that version."""
        latest, dataset = self.latest, self.latest.dataset
        if not self._made and dataset.question_set_id == latest.question_set_id:
            return latest
        census = census_changes(latest, self._census)
        version = add_version(session, actor, dataset, latest.rows, census, change, list(warnings))
        shared = dataset.project_id, dataset.id, version.number, f"{version.created_at:%Y-%m-%d %H:%M:%S.%f}"
        rows = ((*shared, position, *own) for position, own in zip(self._positions, self._made, strict=True))
        while batch := list(islice(rows, _INSERTED_AT_ONCE)):
            insert_tuples(session, Correction, _COLUMNS, batch)
        log_change(session, actor, dataset, "label.corrected", change)
        return version

    def _keys(self, keys: Iterable[str], qid: str) -> Iterator[str]:
        """Yield the keys that stand for a question. Rows that came without questions keep their own spelling."""
        return (key for key in keys if key == qid or self._ids(qid).find(key) == qid)


def set_labels(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    labels: Iterable[NewLabel],
    change: str,
    questions: Questions | None = None,
) -> DatasetVersion:
    """Make one version with all these labels, or give the latest if it has them. Removed rows are passed over."""
    lock_dataset(session, dataset)
    changes = LabelChanges(find_version(session, dataset), questions)
    by_row: dict[int, list[NewLabel]] = {}
    for new in labels:
        by_row.setdefault(new.position, []).append(new)
    positions = sorted(by_row)
    for page in in_pages(positions):
        for position, row in read_at(session, changes.latest, page).items():
            reduce(changes.set, by_row[position], row.labels)
    if changes.any:
        _let_in(session, actor, dataset, questions, chain.from_iterable(by_row.values()))
    return changes.store(session, actor, change)


def correct_label(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    position: int,
    qid: str,
    gold: Any,
    reason: str,
    questions: Questions | None = None,
    *,
    admitted: bool = False,
) -> DatasetVersion:
    """Make a version in which the row has this gold, or no label if it is None. Give the latest if it already does.

    The gold is one of those of `questions`. `admitted` says that an Admission has seen to them already.
    """
    lock_dataset(session, dataset)
    latest = find_version(session, dataset)
    row = find_shown_row(session, latest, position)
    changes = LabelChanges(latest, questions)
    new = NewLabel(position, qid, gold, actor.name, reason, LabelSource.CORRECTION)
    changes.set(row.labels, new)
    if not changes.any:
        return latest
    if not admitted:
        _let_in(session, actor, dataset, questions, [new])
    before = changes.label_in(row.labels, qid)
    return changes.store(
        session, actor, f"Changed {qid} in row {position + 1:,} from {_named(before)} to {_named(gold)}"
    )


def correct_as_typed(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    chosen: QuestionSet | None,
    position: int,
    qid: str,
    typed: Any,
    reason: str,
    *,
    add_option: bool = False,
) -> Correction:
    """Correct a label that may be spelled in any way. It must differ from the row's own.

    It must fit the `chosen` set, or else the dataset's own. With `add_option`, a new question set gets it as an option
    if need be.
    """
    if problem := flaw(typed):
        raise InputError(f"The label {problem}.")
    lock_dataset(session, dataset)
    latest = find_version(session, dataset)
    labeling = Labeling(latest, chosen or latest.question_set)
    known = [*labeling.questions, *labeling.fit.unmatched]
    if (found := Names(known).find(qid)) is None:
        raise InputError(f"{quoted(qid)} is not one of {listed(known) or 'the labels'}.{suggestion(qid, known)}")
    gold = None
    if not is_empty(typed):
        admission = Admission(session, dataset, chosen, add_options=add_option, advice=FOR_A_LABEL)
        rows = [LabeledRow("", {found: typed})]
        [gold] = admission.admit(Census.of(rows), lambda: rows).respell({found: typed}).values()
        admission.keep(session, actor)
        if found not in labeling.questions:
            gold = _spelled_as_others(session, labeling, position, found, gold)
    made = correct_label(session, actor, dataset, position, found, gold, reason, labeling.questions, admitted=True)
    if made is latest:
        raise Conflict("The row has that label already.")
    return session.scalars(listed_corrections(dataset).limit(1)).one()


def note_caveats(session: Session, version: DatasetVersion, caveats: Sequence[str]) -> None:
    """Record why the labels that this new version brought are no blind, uniform sample."""
    own = Correction.dataset_id == version.dataset_id, Correction.version == version.number
    if caveats:
        counted = session.execute(select(Correction.question, func.count()).where(*own).group_by(Correction.question))
        batch = [version.number, list(caveats), dict(counted.all())]
        version.dataset.caveats = [*version.dataset.caveats, batch]


def listed_corrections(dataset: Dataset, position: int | None = None) -> Select[Correction]:
    query = select(Correction).where(Correction.dataset_id == dataset.id).order_by(Correction.id.desc())
    return query if position is None else query.where(Correction.position == position)


def require_unchanged(session: Session, dataset: Dataset, position: int, qid: str, seen: int) -> None:
    """Refuse to replace a label that has changed since the version that a page showed. This locks the dataset."""
    lock_dataset(session, dataset)
    since = listed_corrections(dataset, position).where(Correction.question == qid, Correction.version > seen)
    if last := session.scalar(since.limit(1)):
        change = f"{last.author} changed {qid} from {_named(last.before)} to {_named(last.after)}."
        raise Conflict("This label has changed since the page was opened, so yours was not saved.", [change])


def _let_in(
    session: Session, actor: Actor, dataset: Dataset, questions: Questions | None, labels: Iterable[NewLabel]
) -> None:
    """Record the options that these questions have, and that the dataset's or a monitor's lack."""
    if questions:
        admission = Admission(session, dataset, None)
        admission.let_in(questions, ((new.question, new.gold) for new in labels))
        admission.keep(session, actor)


def _spelled_as_others(session: Session, labeling: Labeling, position: int, key: str, label: Any) -> Any:
    """Spell a label as the row's own if that means the same, or else as the commonest that does."""
    own = [row.labels.get(key) for row in read_at(session, labeling.version, [position]).values() if key in row.labels]
    others = [value for value, _ in sorted(labeling.census.labels[key].items(), key=lambda item: -item[1])]
    return next((value for value in (*own, *others) if meaning(value) == meaning(label)), label)


def _named(gold: Any) -> str:
    return "unlabeled" if gold is None else gist(label_name(gold), 80)
