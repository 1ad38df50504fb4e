"""Counting repeated states and conflicting labels, in a few bytes a row."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, AnyStr

import numpy as np
from numpy.typing import NDArray

from jevboard.formats.census import Token, token
from jevboard.formats.hashes import to_json
from jevboard.formats.problems import counted, listed
from jevboard.formats.spelling import meaning

_EXAMPLES = 100


@dataclass(frozen=True)
class LabelConflict:
    key: str
    rows: list[int]  # the first row numbers, from 1, of one state that has several labels for `key`


@dataclass(frozen=True)
class Repeats:
    repeated_rows: int  # rows whose state an earlier row has too
    conflicting_states: int
    conflicts: list[LabelConflict]  # the first of them

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self.conflicts:
            one, first = self.conflicting_states == 1, self.conflicts[0]
            warnings.append(
                f"{counted(self.conflicting_states, 'text')} {'has' if one else 'have'} different labels in different "
                f"rows, such as rows {listed(first.rows)} for {listed([first.key])}. Jev cannot match both."
            )
        if self.repeated_rows:
            verb = "repeats" if self.repeated_rows == 1 else "repeat"
            warnings.append(f"{counted(self.repeated_rows, 'row')} {verb} an earlier text. Each row counts.")
        return warnings


class RepeatCounter:
    """Counts repeats and conflicts in 8 bytes a row and 10 a label.

    Its hashes are the process's own, so store only the result.
    Labels such as "Yes" and true, or "Tech " and "tech", agree.
    """

    def __init__(self) -> None:
        self._states, self._known = array("q"), _Meanings()
        self._key_numbers: defaultdict[str, int] = defaultdict(count().__next__)
        # For each label: its row, its key's number and its meaning.
        self._rows, self._keys, self._meanings = array("I"), array("H"), array("I")

    @property
    def labels(self) -> int:
        return len(self._rows)

    def extend(
        self, states: Sequence[Any], labels: Sequence[AnyStr], unpack: Callable[[AnyStr], dict[str, Any]]
    ) -> None:
        """Add rows. Their labels come packed, so that labels which many rows share are worked on once."""
        records = {packed: unpack(packed) for packed in dict.fromkeys(labels)}
        keys = {packed: [self._key_numbers[key] for key in record] for packed, record in records.items()}
        meanings = {packed: [self._known[token(one)] for one in record.values()] for packed, record in records.items()}
        rows = np.arange(len(self._states), len(self._states) + len(states), dtype=np.uint32)
        self._states.extend([hash(state if type(state) is str else (to_json(state),)) for state in states])
        self._rows.frombytes(rows.repeat([len(keys[packed]) for packed in labels]).tobytes())
        self._keys.fromlist(list(chain.from_iterable(map(keys.__getitem__, labels))))
        self._meanings.fromlist(list(chain.from_iterable(map(meanings.__getitem__, labels))))

    def repeated(self) -> NDArray[np.intp]:
        """Return the positions, from 0, of the rows whose state an earlier row has."""
        _, first = np.unique(np.asarray(self._states), return_index=True)
        return np.setdiff1d(np.arange(len(self._states)), first, assume_unique=True)

    def conflicting(self, keys: Collection[str]) -> NDArray[np.intp]:
        """Return the positions of the rows whose state has several labels for one of `keys`, each state's together."""
        states = np.asarray(self._states)
        positions = np.flatnonzero(np.isin(states, self._conflicts(keys)[0]))
        _, first, group = np.unique(states[positions], return_index=True, return_inverse=True)
        return positions[np.argsort(first[group], kind="stable")]

    def result(self, keys: Collection[str] | None = None) -> Repeats:
        """Report the repeats, and the conflicts among their labels under `keys`, or under every key."""
        in_conflict, conflicts = self._conflicts(keys)
        return Repeats(len(self._seen_again()), len(in_conflict), conflicts[:_EXAMPLES])

    def _seen_again(self) -> NDArray[np.int64]:
        """Return the hash of each row whose state an earlier row has."""
        ordered: NDArray[np.int64] = np.sort(np.asarray(self._states))
        return ordered[1:].compress(ordered[1:] == ordered[:-1])

    def _conflicts(self, keys: Collection[str] | None) -> tuple[NDArray[np.int64], list[LabelConflict]]:
        states = np.asarray(self._states, dtype=np.int64)
        in_conflict: NDArray[np.int64] = np.empty(0, dtype=np.int64)
        conflicts = []
        contested = np.isin(states, self._seen_again())[np.asarray(self._rows)]
        for key, number in self._key_numbers.items():
            if keys is not None and key not in keys:
                continue
            wanted = contested & (np.asarray(self._keys) == number)
            rows, values = np.asarray(self._rows)[wanted], np.asarray(self._meanings)[wanted]
            order = np.argsort(states[rows], kind="stable")
            rows, values = rows[order], values[order]
            hashes = states[rows]
            found = np.unique(hashes[1:][(hashes[1:] == hashes[:-1]) & (values[1:] != values[:-1])])
            in_conflict = np.union1d(in_conflict, found)
            starts, ends = np.searchsorted(hashes, found), np.searchsorted(hashes, found, side="right")
            for index in np.argsort(rows[starts])[:_EXAMPLES]:
                conflicts.append(LabelConflict(key, (rows[starts[index] : ends[index]][:_EXAMPLES] + 1).tolist()))
        return in_conflict, sorted(conflicts, key=lambda conflict: conflict.rows[0])


class _Meanings(dict[Token, int]):
    """A hash of what each label means. Short ones are remembered."""

    def __missing__(self, typed: Token) -> int:
        text = typed if isinstance(typed, str) else typed[0]
        found = hash(meaning(text)) % 2**32
        if len(self) < 10_000 and len(text) < 1_000:
            self[typed] = found
        return found
