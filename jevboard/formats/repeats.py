"""Counting repeated states and conflicting labels, in a few bytes a row."""

from array import array
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jevboard.formats.census import Token, token
from jevboard.formats.hashes import to_json
from jevboard.formats.problems import counted, listed
from jevboard.formats.spelling import fold, number_of, yes_no

_EXAMPLES = 100


@dataclass(frozen=True)
class Conflict:
    key: str
    rows: list[int]  # the first row numbers, from 1, of one state that has several labels for `key`


@dataclass(frozen=True)
class Repeats:
    repeated_rows: int  # rows whose state an earlier row has too
    conflicting_states: int
    conflicts: list[Conflict]  # the first of them

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self.conflicts:
            one, first = self.conflicting_states == 1, self.conflicts[0]
            warnings.append(
                f"{counted(self.conflicting_states, 'state')} {'has' if one else 'have'} different labels in different "
                f"rows, such as rows {listed(first.rows)} for {listed([first.key])}. Jev cannot match both."
            )
        if self.repeated_rows:
            verb = "repeats" if self.repeated_rows == 1 else "repeat"
            warnings.append(f"{counted(self.repeated_rows, 'row')} {verb} an earlier state. Each row counts.")
        return warnings


class RepeatCounter:
    """Holds 8 bytes a row and 12 a label. Its hashes are the process's own, so store only the result."""

    def __init__(self, *, as_typed: bool = True) -> None:
        """With `as_typed`, labels such as "Yes" and true, or "Tech " and "tech", agree."""
        self._hash = _meaning if as_typed else hash
        self._states = array("q")
        self._labels: dict[str, tuple[array[int], array[int]]] = {}

    def add(self, state: Any, labels: dict[str, Any]) -> None:
        row = len(self._states)
        self._states.append(hash(state if type(state) is str else (to_json(state),)))
        for key, value in labels.items():
            if key not in self._labels:
                self._labels[key] = array("I"), array("q")
            rows, values = self._labels[key]
            rows.append(row)
            values.append(self._hash(token(value)))

    def repeated(self) -> NDArray[np.intp]:
        """The positions, from 0, of the rows whose state an earlier row has."""
        _, first = np.unique(np.asarray(self._states), return_index=True)
        return np.setdiff1d(np.arange(len(self._states)), first, assume_unique=True)

    def conflicting(self, keys: Collection[str]) -> NDArray[np.intp]:
        """The positions of the rows whose state has several labels for one of `keys`, each state's together."""
        states = np.asarray(self._states)
        positions = np.flatnonzero(np.isin(states, self._torn(keys)[0]))
        _, first, group = np.unique(states[positions], return_index=True, return_inverse=True)
        return positions[np.argsort(first[group], kind="stable")]

    def result(self, keys: Collection[str] | None = None) -> Repeats:
        """Conflicts are looked for under `keys`, or under all."""
        torn, conflicts = self._torn(keys)
        ordered = np.sort(np.asarray(self._states))
        return Repeats(int((ordered[1:] == ordered[:-1]).sum()), len(torn), conflicts[:_EXAMPLES])

    def _torn(self, keys: Collection[str] | None) -> tuple[NDArray[np.int64], list[Conflict]]:
        states = np.asarray(self._states, dtype=np.int64)
        torn: NDArray[np.int64] = np.empty(0, dtype=np.int64)
        conflicts = []
        for key, (row_array, value_array) in self._labels.items():
            if keys is not None and key not in keys:
                continue
            rows, values = np.asarray(row_array), np.asarray(value_array)
            order = np.argsort(states[rows], kind="stable")
            rows, values = rows[order], values[order]
            hashes = states[rows]
            found = np.unique(hashes[1:][(hashes[1:] == hashes[:-1]) & (values[1:] != values[:-1])])
            torn = np.union1d(torn, found)
            starts, ends = np.searchsorted(hashes, found), np.searchsorted(hashes, found, side="right")
            for index in np.argsort(rows[starts])[:_EXAMPLES]:
                conflicts.append(Conflict(key, (rows[starts[index] : ends[index]][:_EXAMPLES] + 1).tolist()))
        return torn, sorted(conflicts, key=lambda conflict: conflict.rows[0])


@lru_cache(maxsize=4096)
def _meaning(typed: Token) -> int:
    text = typed if isinstance(typed, str) else typed[0]
    answer, number = yes_no(text), number_of(text)
    return hash(str(answer) if answer is not None else fold(text) if number is None else str(number.normalize()))
