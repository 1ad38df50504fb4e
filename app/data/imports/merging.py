"""Merging a file's labels into a dataset: all of them make its next version, or none do."""

from functools import lru_cache, partial
from typing import Any, BinaryIO

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.jobs import JobKind
from app.core.kit.actors import Actor
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.data.datasets.admission import Admission
from app.data.datasets.corrections import LabelChanges
from app.data.datasets.rows import Progress, find_version, no_progress, read_all, read_at, read_nth
from app.data.datasets.sealed import shown_rows
from app.data.datasets.service import lock_dataset
from app.data.imports.keys import key_reader
from app.data.imports.matching import FileLabels
from app.data.imports.schemas import ChangeOut, MergeOut
from app.data.imports.service import ReadingOrder, earlier_mapping
from app.data.questions.service import chosen_question_set
from jevboard.errors import InputError
from jevboard.formats.batches import SpooledRows, batches, unpack
from jevboard.formats.census import Census
from jevboard.formats.checked import possible_label_keys
from jevboard.formats.headings import is_bookkeeping
from jevboard.formats.labeled import DataFile
from jevboard.formats.labels import Fit
from jevboard.formats.mapping import TO_NAME_LABELS
from jevboard.formats.problems import Findings, listed


class MergeOrder(ReadingOrder):
    purpose = JobKind.LABEL_MERGE

    dataset_id: int
    add_options: bool = False

    @property
    def title(self) -> str:
        return f"{'Matching' if self.dry_run else 'Merging'} the labels of {self.filename or 'a file'}"


def merge_labels(
    session: Session, actor: Actor, dataset: Dataset, file: BinaryIO, order: MergeOrder, save: Progress = no_progress
) -> MergeOut:
    """Merge a file's labels. `save` reports progress and may commit; the new version comes after, uncommitted."""
    chosen = chosen_question_set(session, project_of(session, dataset), order.question_set_id)
    admission = Admission(session, dataset, chosen, add_options=order.add_options)
    earlier = earlier_mapping(dataset, admission.questions if order.add_options else None)
    data = DataFile(file, admission.questions, order.mapping, order.filename, earlier, by_key=True)
    save(stage="reading", total=None)
    data.refuse_if_too_long()
    findings, spooled = Findings(), SpooledRows()
    for batch in batches(data.rows(findings)):
        spooled.add(batch, lambda rows: save(done=rows))
    census, warnings = spooled.census, [*data.warnings, *findings.warnings]
    fit = admission.admit(census, spooled.rows, order.mapping.first_level, by_record=findings.by_record)
    keys = _label_keys(census, fit, asked=bool(admission.questions))
    if not keys and not any(key in admission.questions or key not in census.meta for key in _columns(data)):
        wanted = f" for {listed(admission.questions)}" if admission.questions else ""
        raise InputError(f"The file has no labels{wanted}. Choose the columns that hold them.{TO_NAME_LABELS}")

    @lru_cache(10_000)
    def as_stored(packed: bytes) -> dict[str, Any]:
        return fit.respell({key: label for key, label in unpack(packed).items() if key in keys})

    rows, with_states = (
        partial(spooled.rows, as_stored),
        order.mapping.state != [] and census.empty_states < census.rows,
    )
    labels = FileLabels(rows, data.key, admission.questions, with_states=with_states, by_record=findings.by_record)

    def match(save: Progress) -> tuple[LabelChanges, MergeOut]:
        latest = find_version(session, dataset)
        [first] = read_nth(session, latest, 0, 1)
        key_of = None if data.key is None else key_reader(data.key, latest.census["meta"], first.state)
        changes = LabelChanges(latest, admission.questions)
        reason = f"Merged from {order.filename or 'a file'}"
        return changes, labels.match(read_all(session, latest, save, "matching"), key_of, changes, actor.name, reason)

    changes, out = match(save)
    if not order.dry_run:
        lock_dataset(session, dataset)
        if dataset.version != out.version:
            changes, out = match(no_progress)
    out.changes = _in_sight(session, find_version(session, dataset), out.changes)
    out.dry_run, out.warnings = order.dry_run, [*warnings, *out.warnings, *(admission.warnings if out.changed else ())]
    if out.changed and not order.dry_run:
        admission.keep(session, actor)
        change = f"Merged labels into {count(out.changed, 'row')}" + (f" from {order.filename}" * bool(order.filename))
        left = [f"{count(out.unmatched, 'row')} of the file matched no row."] if out.unmatched else []
        out.version = changes.store(session, actor, change, [*left, *out.warnings]).number
    return out


def _in_sight(session: Session, version: DatasetVersion, changes: list[ChangeOut]) -> list[ChangeOut]:
    """Leave out the changes to sealed rows, which would show their labels."""
    rows = read_at(session, version, {change.position for change in changes})
    shown = {row.position for row in shown_rows(session, version, rows.values())}
    return [change for change in changes if change.position in shown]


def _columns(data: DataFile) -> list[str]:
    """List the keys of the label columns, which may be blank throughout. Rows in jev-eval's shape have "labels"."""
    labels = data.mapping().labels
    return ["labels"] if labels is None else list(labels)


def _label_keys(census: Census, fit: Fit, *, asked: bool) -> set[str]:
    """Choose the labels to merge. A spare column, read as both label and meta, counts only with no questions."""
    spare = set() if asked else {key for key in possible_label_keys(census) if not is_bookkeeping(key)}
    return {key for key in census.labels if key in fit.keys or key not in census.meta or key in spare}
