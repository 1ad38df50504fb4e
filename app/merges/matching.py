"""Finding the dataset's row for each row of a file, and the labels that change there."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from app.datasets.corrections import LabelChanges, NewLabel
from app.datasets.rows import StoredRow
from app.merges.schemas import ChangeOut, MergeOut
from jevboard.errors import InputError
from jevboard.evals.questions import Questions, label_name
from jevboard.formats.census import token
from jevboard.formats.problems import Findings, counted, listed, quoted
from jevboard.formats.rows import LabeledRow, is_empty
from jevboard.formats.spelling import Names, meaning, text_of, trim

_SHOWN_CHANGES, _SHOWN_LINES = 20, 100
_WHOLE = re.compile(r"(-?[0-9]+)\.0+")


def state_identity(state: Any) -> int:
    """The same for states that differ only as a spreadsheet or an editor may leave them. It is this process's own."""
    if isinstance(state, str) and state.lstrip().startswith(("{", "[")):
        try:
            state = json.loads(state)
        except (ValueError, RecursionError):
            state = str(state)
    return hash(unicodedata.normalize("NFC", trim(text_of(state)).replace("\r\n", "\n").replace("\r", "\n")))


def key_identity(value: Any) -> int | None:
    """7, "7" and 7.0 are one key, and "007" is another."""
    if is_empty(value):
        return None
    text = trim(text_of(value))
    return hash(whole[1] if (whole := _WHOLE.fullmatch(text)) else text)


def key_reader(key: str, meta_fields: Iterable[str], state: Any) -> Callable[[StoredRow], Any]:
    """Gives a stored row's key, which is in its meta, or else a field of its state. `state` is any one row's."""
    fields = list(meta_fields)
    if (field := Names(fields).find(key)) is not None:
        return lambda row: row.meta.get(field)
    if isinstance(state, dict) and (part := Names(state).find(key)) is not None:
        return lambda row: own.get(part) if isinstance(own := row.state, dict) else None
    has = f"Their meta has {listed(fields)}: give the file's column one of those names, or" if fields else "Instead,"
    raise InputError(f"The dataset's rows have no {quoted(key)} to match by. {has} match by state.")


@dataclass(slots=True)
class _Entry:
    """The file's rows with one key or state. `line` and `state` are the first's."""

    line: int | None
    state: int | None
    labels: dict[str, Any]
    rows: int = 1


class FileLabels:
    """A file's labels, by the value of its `key` or else by state. They come as they are to be stored."""

    def __init__(self, rows: Callable[[], Iterable[LabeledRow]], key: str | None, questions: Questions) -> None:
        self._rows, self._key, self._questions = rows, key, questions
        self._entries: dict[int | None, _Entry] = {}
        # Where such rows disagree: for each question, every label with its first line.
        self._rivals: dict[int | None, dict[str, list[tuple[Any, int | None]]]] = {}
        for row in rows():
            identity = self._identity(row)
            if (entry := self._entries.get(identity)) is None:
                state = state_identity(row.state) if key and row.state else None
                self._entries[identity] = _Entry(row.line, state, row.labels)
            else:
                self._repeat(identity, entry, row)

    def match(
        self,
        stored: Iterable[StoredRow],
        key_of: Callable[[StoredRow], Any] | None,
        changes: LabelChanges,
        author: str,
        reason: str,
    ) -> MergeOut:
        """Put the labels for the stored rows among the `changes`. Raises InputError where it is not clear which."""
        out = MergeOut(dataset_id=changes.latest.dataset_id, version=changes.latest.number)
        findings, contested = Findings(), dict[int | None, list[dict[str, Any]]]()
        found: dict[int | None, tuple[int, int]] = {}  # the position and the state of the first row that matches
        for row in stored:
            identity = key_identity(key_of(row)) if key_of else state_identity(row.state)
            if identity is None or (entry := self._entries.get(identity)) is None:
                continue
            state = state_identity(row.state) if key_of else identity
            first, its_state = found.setdefault(identity, (row.position, state))
            if key_of and its_state != state:
                findings.add(
                    entry.line,
                    f"The key {quoted(key_of(row))} is on rows {first + 1:,} and {row.position + 1:,} of the dataset, "
                    "which have different states. Match by another column, or by state.",
                )
            if entry.state not in (None, state):
                findings.count("The file has another state for the key, and the dataset's is kept,", entry.line)
            if identity in self._rivals:
                contested.setdefault(identity, []).append(row.labels)
            new = (
                NewLabel(row.position, qid, gold, author, reason)
                for qid, gold in entry.labels.items()
                if qid not in self._rivals.get(identity, ())
            )
            self._set(changes, row.labels, new, out)
        for identity, rows in contested.items():
            self._settle(self._rivals[identity], rows, changes, findings)
        findings.raise_problems("The file")

        out.matched = sum(self._entries[identity].rows for identity in found)
        out.unmatched = sum(entry.rows for entry in self._entries.values()) - out.matched
        lines = (row.line for row in self._rows() if row.line and self._identity(row) not in found)
        out.unmatched_lines = list(islice(lines, min(out.unmatched, _SHOWN_LINES)))
        out.warnings = findings.warnings
        if not out.matched:
            instead = (
                "Is the right column the key?" if key_of else "To match by an id instead, make its column the key."
            )
            out.warnings.append(f"No row matches by {'key' if key_of else 'state'}. {instead}")
        if None in self._entries:
            out.warnings.append(f"The key is empty in {counted(self._entries[None].rows, 'row')} of the file.")
        return out

    def _identity(self, row: LabeledRow) -> int | None:
        return state_identity(row.state) if self._key is None else key_identity(row.meta.get(self._key))

    def _agree(self, qid: str, one: Any, other: Any) -> bool:
        return token(one) == token(other) if qid in self._questions else meaning(one) == meaning(other)

    def _repeat(self, identity: int | None, entry: _Entry, row: LabeledRow) -> None:
        for qid, gold in row.labels.items():
            if qid in entry.labels and not self._agree(qid, entry.labels[qid], gold):
                rivals = self._rivals.setdefault(identity, {}).setdefault(qid, [(entry.labels[qid], entry.line)])
                if len(rivals) < _SHOWN_LINES and not any(self._agree(qid, other, gold) for other, _ in rivals):
                    rivals.append((gold, row.line))
        entry.labels, entry.rows = row.labels | entry.labels, entry.rows + 1

    def _has(self, changes: LabelChanges, labels: dict[str, Any], qid: str, gold: Any) -> bool:
        before = changes.label_in(labels, qid)
        return before is not None and (changes.has(labels, qid, gold) or self._agree(qid, before, gold))

    def _set(self, changes: LabelChanges, labels: dict[str, Any], wanted: Iterator[NewLabel], out: MergeOut) -> None:
        changed = False
        for new in wanted:
            if self._has(changes, labels, new.question, new.gold):
                continue
            before, labels, changed = changes.label_in(labels, new.question), changes.set(labels, new), True
            if before is None:
                out.added += 1
            else:
                out.replaced += 1
            if len(out.changes) < _SHOWN_CHANGES:
                out.changes.append(
                    ChangeOut(position=new.position, question=new.question, before=before, after=new.gold)
                )
        out.changed += changed

    def _settle(
        self,
        rivals: dict[str, list[tuple[Any, int | None]]],
        rows: list[dict[str, Any]],
        changes: LabelChanges,
        findings: Findings,
    ) -> None:
        """Rows of the file may disagree only just as the dataset's rows do, as in a download that comes back."""
        for qid, labels in rivals.items():
            held = [[self._has(changes, row, qid, gold) for gold, _ in labels] for row in rows]
            if not (all(map(any, held)) and all(map(any, zip(*held, strict=True)))):
                (one, first), (other, line) = labels[:2]
                findings.add(
                    line,
                    f"{quoted(qid)} is {quoted(label_name(other))} here, but {quoted(label_name(one))} for the same "
                    f"{'key' if self._key else 'state'} on line {first}. Keep one"
                    f"{'' if self._key else ', or match by a key'}.",
                )
