"""Merging a file's labels into a dataset: all of them make its next version, or none do."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, BinaryIO

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.jobs import JobKind
from app.core.kit.actors import Actor
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.data.datasets.admission import Admission
from app.data.datasets.corrections import LabelChanges
from app.data.datasets.rows import PAGE_ROWS, StoredRow, find_version, read_nth, read_range
from app.data.datasets.service import lock_dataset
from app.data.imports.keys import key_reader
from app.data.imports.matching import FileLabels
from app.data.imports.schemas import MergeOut
from app.data.imports.service import ReadingOrder, precedent_of
from app.data.questions.service import chosen_question_set
from jevboard.errors import InputError
from jevboard.formats.batches import Spool, batches, distinct, unpack
from jevboard.formats.census import Census
from jevboard.formats.checked import possible_label_keys
from jevboard.formats.columns import is_bookkeeping
from jevboard.formats.labeled import DataFile
from jevboard.formats.labels import Fit
from jevboard.formats.mapping import TO_NAME_LABELS
from jevboard.formats.problems import Findings, listed
from jevboard.formats.rows import LabeledRow

_BETWEEN_SAVES = 10_000

Progress = Callable[..., None]


class MergeOrder(ReadingOrder):
    purpose = JobKind.LABEL_MERGE

    dataset_id: int
    add_options: bool = False

    @property
    def title(self) -> str:
        return f"{'Matching' if self.dry_run else 'Merging'} the labels of {self.filename or 'a file'}"


def merge_labels(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    file: BinaryIO,
    order: MergeOrder,
    save: Progress = lambda **_: None,
) -> MergeOut:
    """Merge a file's labels. `save` reports progress and may commit; the new version comes after, uncommitted."""
    chosen = chosen_question_set(session, project_of(session, dataset), order.question_set_id)
    admission = Admission(session, dataset, chosen, add_options=order.add_options)
    precedent = precedent_of(dataset, admission.questions if order.add_options else None)
    data = DataFile(file, admission.questions or None, order.mapping, order.filename, precedent, by_key=True)
    save(stage="reading", total=None)
    findings = Findings()
    census, spool = _read(data, findings, save)
    warnings = [*data.warnings, *findings.warnings]
    fit = admission.admit(
        census,
        lambda: (row for batch in spool for row in batch.rows()),
        order.mapping.first_level,
        by_record=findings.by_record,
    )
    keys = _label_keys(census, fit, asked=bool(admission.questions))
    if not keys and not any(key in admission.questions or key not in census.meta for key in _columns(data)):
        wanted = f" for {listed(admission.questions)}" if admission.questions else ""
        raise InputError(f"The file has no labels{wanted}. Choose the columns that hold them.{TO_NAME_LABELS}")
    with_states = order.mapping.state != [] and census.empty_states < census.rows
    labels = FileLabels(
        lambda: _as_stored(spool, fit, keys),
        data.key,
        admission.questions,
        with_states=with_states,
        by_record=findings.by_record,
    )

    def match(save: Progress) -> tuple[LabelChanges, MergeOut]:
        latest = find_version(session, dataset)
        [first] = read_nth(session, latest, 0, 1)
        key_of = None if data.key is None else key_reader(data.key, latest.census["meta"], first.state)
        changes = LabelChanges(latest, admission.questions)
        reason = f"Merged from {order.filename or 'a file'}"
        return changes, labels.match(_stored(session, latest, save), key_of, changes, actor.name, reason)

    changes, out = match(save)
    if not order.dry_run:
        lock_dataset(session, dataset)
        if dataset.version != out.version:
            changes, out = match(lambda **_: None)
    out.dry_run, out.warnings = order.dry_run, [*warnings, *out.warnings, *(admission.warnings if out.changed else ())]
    if out.changed and not order.dry_run:
        admission.keep(session, actor)
        change = f"Merged labels into {count(out.changed, 'row')}" + (f" from {order.filename}" * bool(order.filename))
        left = [f"{count(out.unmatched, 'row')} of the file matched no row."] if out.unmatched else []
        out.version = changes.store(session, actor, change, [*left, *out.warnings]).number
    return out


def _read(data: DataFile, findings: Findings, save: Progress) -> tuple[Census, Spool]:
    data.refuse_if_too_long()
    census, spool = Census(), Spool()
    for batch in batches(data.rows(findings)):
        census.extend(batch.states, distinct(batch.labels), distinct(batch.meta))
        spool.append(batch)
        if census.rows % _BETWEEN_SAVES < len(batch.lines):
            save(done=census.rows)
    return census, spool


def _columns(data: DataFile) -> list[str]:
    """List the keys of the label columns, which may be blank throughout. Rows in jev-eval's shape have "labels"."""
    labels = data.mapping().labels
    return ["labels"] if labels is None else list(labels)


def _label_keys(census: Census, fit: Fit, *, asked: bool) -> set[str]:
    """Choose the labels to merge. A spare column, read as both label and meta, counts only with no questions."""
    spare = set() if asked else {key for key in possible_label_keys(census) if not is_bookkeeping(key)}
    return {key for key in census.labels if key in fit.keys or key not in census.meta or key in spare}


def _as_stored(spool: Spool, fit: Fit, keys: set[str]) -> Iterator[LabeledRow]:
    @lru_cache(10_000)
    def labels_in(packed: bytes) -> dict[str, Any]:
        return fit.respell({key: label for key, label in unpack(packed).items() if key in keys})

    for batch in spool:
        yield from map(LabeledRow, batch.states, map(labels_in, batch.labels), map(unpack, batch.meta), batch.lines)


def _stored(session: Session, version: DatasetVersion, save: Progress) -> Iterator[StoredRow]:
    for start in range(0, version.stop, PAGE_ROWS):
        if start % _BETWEEN_SAVES == 0:
            save(stage="matching", done=start, total=version.stop)
        yield from read_range(session, version, start, start + PAGE_ROWS)
