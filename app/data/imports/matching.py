"""Finding the dataset's row for each row of a file, and the labels that change there."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from app.data.datasets.corrections import LabelChanges, NewLabel
from app.data.datasets.rows import StoredRow
from app.data.imports.keys import key_text, rounded_keys, state_identity
from app.data.imports.schemas import ChangeOut, MergeOut
from jevboard.evals.questions import Questions, label_name
from jevboard.formats.census import token
from jevboard.formats.problems import Findings, counted, in_a_mapping, quoted
from jevboard.formats.rows import LabeledRow
from jevboard.formats.spelling import meaning

_SHOWN_CHANGES, _SHOWN_LINES = 20, 100
_EMPTY_KEY = "The key is empty in %s of the file."
_ROUNDED_KEY = (
    "The key looks rounded in %s of the file, so no label is taken from there. Excel keeps only 15 digits of a "
    "number, which can turn one row's key into another's. Match by text, or make the file again with its keys as text."
)
_OTHER_STATE = (
    "The dataset has another text for the key in %s of the file, so no label is taken from there. If the keys are "
    "right, leave out the text's column to match by key alone." + in_a_mapping({"state": []})
)


@dataclass(slots=True)
class _Entry:
    """The file's rows with one identity. `line` is the first's."""

    line: int | None
    labels: dict[str, Any]
    rows: int = 1


class FileLabels:
    """A file's labels, by the value of its `key`, by state, or by both. They come as they are to be stored."""

    def __init__(
        self,
        rows: Callable[[], Iterable[LabeledRow]],
        key: str | None,
        questions: Questions,
        *,
        with_states: bool,
        by_record: bool,
    ) -> None:
        self._rows, self._key, self._questions = rows, key, questions
        self._by_record = by_record
        self._with_states = with_states or key is None
        self._keys = {self._key_of(row) for row in rows()} if key else set()
        self._rounded = rounded_keys(self._keys)
        self._entries: dict[int | None, _Entry] = {}
        # Where such rows disagree: for each question, every label with its first line.
        self._rivals: dict[int | None, dict[str, list[tuple[Any, int | None]]]] = {}
        for row in rows():
            identity = self._identity(self._key_of(row), row.state)
            if (entry := self._entries.get(identity)) is None:
                self._entries[identity] = _Entry(row.line, row.labels)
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
        out = MergeOut(dataset_id=changes.latest.dataset_id, version=changes.latest.number, by_record=self._by_record)
        findings, contested = Findings(by_record=self._by_record), dict[int | None, list[dict[str, Any]]]()
        found: dict[int | None, tuple[int, int]] = {}  # the position and the state of the first row that matches
        known_keys = set[str | None]()  # those of the file that the dataset has too
        for row in stored:
            key = key_text(key_of(row)) if key_of else None
            if key_of and key not in self._keys:
                continue
            known_keys.add(key)
            identity = self._identity(key, row.state)
            if identity is None or (entry := self._entries.get(identity)) is None:
                continue
            state = identity if self._with_states else state_identity(row.state)
            first, its_state = found.setdefault(identity, (row.position, state))
            if its_state != state:
                findings.add(
                    entry.line,
                    f"The key {quoted(key)} is on rows {first + 1:,} and {row.position + 1:,} of the dataset, "
                    "which have different texts. Match by another column, or by text.",
                )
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
        if out.unmatched:
            self._explain_unmatched(found, known_keys, out)
        return out

    def _key_of(self, row: LabeledRow) -> str | None:
        return None if self._key is None else key_text(row.meta.get(self._key))

    def _identity(self, key: str | None, state: Any) -> int | None:
        """Give what two rows share if they match, or None for a row that can match none."""
        if self._key is not None and key is None:
            return None
        if self._with_states:
            return hash((key, state_identity(state)))
        return None if key in self._rounded else hash(key)

    def _explain_unmatched(
        self, found: Container[int | None], known_keys: Container[str | None], out: MergeOut
    ) -> None:
        """List the first lines that matched no row, and count each cause that the file shows."""
        causes: Counter[str] = Counter()
        for row in self._rows():
            if self._identity(key := self._key_of(row), row.state) in found:
                continue
            if row.line and len(out.unmatched_lines) < _SHOWN_LINES:
                out.unmatched_lines.append(row.line)
            if self._key is not None and key is None:
                causes[_EMPTY_KEY] += 1
            elif key in self._rounded:
                causes[_ROUNDED_KEY] += 1
            elif self._key is not None and key in known_keys:
                causes[_OTHER_STATE] += 1
        out.warnings += [cause % counted(rows, "row") for cause, rows in causes.items()]
        if not out.matched and not causes:
            out.warnings.append(
                "No row matches by key. Is the right column the key?"
                if self._key
                else "No row matches by text. To match by an id instead, make its column the key."
            )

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
        """Report rows of the file that disagree, unless the dataset's rows disagree alike, as in a download."""
        for qid, labels in rivals.items():
            held = [[self._has(changes, row, qid, gold) for gold, _ in labels] for row in rows]
            if not (all(map(any, held)) and all(map(any, zip(*held, strict=True)))):
                (one, first), (other, line) = labels[:2]
                findings.add(
                    line,
                    f"{quoted(qid)} is {quoted(label_name(other))} here, but {quoted(label_name(one))} for the same "
                    f"{'key' if self._key else 'text'} {'in record' if self._by_record else 'on line'} {first}. "
                    f"Keep one{'' if self._key else ', or match by a key'}.",
                )
