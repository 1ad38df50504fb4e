"""A small summary of any number of rows: enough to describe a dataset, and to fit its labels, without them."""

import heapq
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from jevboard.evals.questions import json_chars
from jevboard.formats.limits import MAX_COLUMNS
from jevboard.formats.problems import refusal
from jevboard.formats.rows import LabeledRow
from jevboard.formats.spelling import number_of

LABEL_VALUES = 1_000  # room for 255 options in a few spellings each
META_VALUES = 100
LONGEST_STATES = 1_000
_VALUE_CHARS = 1_000
# The room for the values of all keys together, and what each takes of it besides its length.
_ALL_CHARS, _ENTRY_CHARS = 8_000_000, 50

Token = str | tuple[str]
RecordCounts = list[tuple[dict[str, Any], int]]  # each record, with how many rows have it


def token(value: Any) -> Token:
    """Turn a typed value into a dict key. Python alone would take true, 1 and 1.0 for the same."""
    if type(value) is str:
        return value
    if type(value) is bool:
        return ("true",) if value else ("false",)
    return (str(value) if type(value) is int else json.dumps(value),)


def _value_of(key: Token) -> Any:
    return key if isinstance(key, str) else json.loads(key[0])


def _chars(key: Token) -> int:
    return len(key if isinstance(key, str) else key[0])


@dataclass
class ValueCounts:
    """Rows for each distinct value, in the order first seen. Values that did not fit are counted in `other`."""

    most: int
    counts: Counter[Token] = field(default_factory=Counter)
    other: int = 0

    @property
    def total(self) -> int:
        return self.counts.total() + self.other

    def items(self) -> Iterator[tuple[Any, int]]:
        return ((_value_of(key), count) for key, count in self.counts.items())

    def add(self, value: Any, count: int = 1) -> None:
        key = token(value)
        if key in self.counts:
            self.counts[key] += count
            if self.counts[key] <= 0:
                del self.counts[key]
        elif count > 0 and len(self.counts) < self.most and json_chars(value) <= _VALUE_CHARS:
            self.counts[key] = count
        else:
            self.other += count


@dataclass
class Census:
    rows: int = 0
    unlabeled: int = 0
    empty_states: int = 0
    state_chars: int = 0
    labels: dict[str, ValueCounts] = field(default_factory=dict)
    meta: dict[str, ValueCounts] = field(default_factory=dict)
    # A heap of (characters, row number from 1) for the longest states.
    _longest: list[tuple[int, int]] = field(default_factory=list, compare=False, repr=False)
    _room: int = field(default=_ALL_CHARS, compare=False, repr=False)

    @classmethod
    def of(cls, rows: Iterable[LabeledRow]) -> Self:
        census = cls()
        for row in rows:
            census.extend([row.state], [(row.labels, 1)], [(row.meta, 1)])
        return census

    def extend(self, states: list[Any], labels: RecordCounts, meta: RecordCounts) -> None:
        """Take in rows that have these states, labels and meta."""
        lengths = list(map(json_chars, states))
        self._note_lengths((chars, number) for number, chars in enumerate(lengths, self.rows + 1))
        self.rows += len(states)
        self.unlabeled += sum(rows for record, rows in labels if not record)
        self.empty_states += lengths.count(0)
        self.state_chars += sum(lengths)
        for columns, most, records in ((self.labels, LABEL_VALUES, labels), (self.meta, META_VALUES, meta)):
            for record, rows in records:
                for key, value in record.items():
                    column, typed = columns.get(key) or _start(columns, key, most), token(value)
                    if typed in column.counts:
                        column.counts[typed] += rows
                    elif self._room > 0 and len(column.counts) < most and (chars := _chars(typed)) <= _VALUE_CHARS:
                        column.counts[typed] = rows
                        self._room -= chars + _ENTRY_CHARS
                    else:
                        column.other += rows

    def relabel(self, before: dict[str, Any], after: dict[str, Any]) -> None:
        """Account for a correction of one row's labels."""
        self.unlabeled += bool(before) - bool(after)
        for key, value in after.items():
            _start(self.labels, key, LABEL_VALUES).add(value)
        for key, value in before.items():
            self.labels[key].add(value, -1)
            if key in after and number_of(value) is not None and number_of(after[key]) is None:
                # The last 0 or top number may be all that shows where a Score's other numbers start.
                self.labels[key].counts.setdefault(token(value), 0)
            if not self.labels[key].total:
                del self.labels[key]

    def remove(self, row: LabeledRow, number: int) -> None:
        """Account for the removal of the row that has this number, counted from 1.

        The other rows keep their numbers.
        """
        chars = json_chars(row.state)
        self.rows -= 1
        self.unlabeled -= not row.labels
        self.empty_states -= not chars
        self.state_chars -= chars
        self._longest = sorted(state for state in self._longest if state[1] != number)
        for columns, record in ((self.labels, row.labels), (self.meta, row.meta)):
            for key, value in record.items():
                columns[key].add(value, -1)
                if columns is self.labels and number_of(value) is not None:
                    columns[key].counts.setdefault(token(value), 0)  # as in `relabel`
                if not columns[key].total:
                    del columns[key]

    def merge(self, later: "Census", removed: int = 0) -> None:
        """Take in the census of rows that are appended to these, and numbered after the `removed` ones too."""
        self._note_lengths((chars, self.rows + removed + number) for chars, number in later._longest)
        self.rows += later.rows
        self.unlabeled += later.unlabeled
        self.empty_states += later.empty_states
        self.state_chars += later.state_chars
        for mine, theirs in ((self.labels, later.labels), (self.meta, later.meta)):
            for key, tally in theirs.items():
                merged = _start(mine, key, tally.most)
                merged.other += tally.other
                for value, count in tally.items():
                    merged.add(value, count)

    def longest(self, at_least: int = 0) -> list[tuple[int, int]]:
        """List the longest states first, as (characters, row number from 1). At most LONGEST_STATES are known."""
        return sorted((state for state in self._longest if state[0] >= at_least), key=lambda s: (-s[0], s[1]))

    def to_json(self) -> dict[str, Any]:
        """Return the census as plain values. Store them as ASCII-escaped text, since labels may hold NUL."""
        return {
            "rows": self.rows,
            "unlabeled": self.unlabeled,
            "empty_states": self.empty_states,
            "state_chars": self.state_chars,
            "labels": _dump(self.labels),
            "meta": _dump(self.meta),
            "longest": [list(state) for state in self.longest()],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            stored["rows"],
            stored["unlabeled"],
            stored["empty_states"],
            stored["state_chars"],
            _load(stored["labels"], LABEL_VALUES),
            _load(stored["meta"], META_VALUES),
            sorted((chars, number) for chars, number in stored["longest"]),
        )

    def _note_lengths(self, states: Iterable[tuple[int, int]]) -> None:
        for state in states:
            if len(self._longest) < LONGEST_STATES:
                heapq.heappush(self._longest, state)
            elif state[0] > self._longest[0][0]:
                heapq.heapreplace(self._longest, state)


def _start(tallies: dict[str, ValueCounts], key: str, most: int) -> ValueCounts:
    if key not in tallies and len(tallies) >= MAX_COLUMNS:
        raise refusal(f"The rows have more than {MAX_COLUMNS:,} different labels or fields. Use the same in each.")
    return tallies.setdefault(key, ValueCounts(most))


def _dump(tallies: dict[str, ValueCounts]) -> dict[str, Any]:
    return {key: {"values": list(map(list, tally.items())), "other": tally.other} for key, tally in tallies.items()}


def _load(stored: dict[str, Any], most: int) -> dict[str, ValueCounts]:
    return {
        key: ValueCounts(most, Counter({token(value): count for value, count in tally["values"]}), tally["other"])
        for key, tally in stored.items()
    }
