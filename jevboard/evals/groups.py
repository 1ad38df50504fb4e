"""The group of a row: the value of one of its meta fields, or its answer to a question."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jevboard.evals.arrays import Ints, Mask
from jevboard.evals.questions import COMPOSITE

NO_GROUP = -1
_META = "meta."
# Between these, Python and JavaScript write a number with the same digits and no exponent.
_SMALLEST, _LARGEST = 1e-4, 2**53 - 1


@dataclass(frozen=True)
class Grouping:
    """For each row of a run, the index of its group in `names`, or NO_GROUP."""

    names: list[str]
    codes: Ints

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Grouping":
        """Group rows, given the meta value of each."""
        index: dict[str, int] = {}
        codes = (NO_GROUP if name is None else index.setdefault(name, len(index)) for name in map(group_name, values))
        found = np.fromiter(codes, np.int32)
        return cls(list(index), found)

    @property
    def values(self) -> int:
        """How many groups have a row."""
        return int(np.count_nonzero(np.bincount(self.codes[self.codes != NO_GROUP])))

    @property
    def name_of_each(self) -> list[str | None]:
        """The group of each row, or None."""
        return [None if code == NO_GROUP else self.names[code] for code in self.codes.tolist()]

    def take(self, which: Ints | Mask) -> "Grouping":
        return Grouping(self.names, self.codes[which])

    def among(self, names: Collection[str]) -> Mask:
        """Mark the rows of the named groups."""
        return np.array([*(name in names for name in self.names), False])[self.codes]


def group_name(value: Any) -> str | None:
    """Spell a meta value as its group, as every reader of the file must. A value with no spelling has no group.

    >>> [group_name(value) for value in ("de", True, 2.0, 0.25, ["vip", 1], "", None, {"a": 1}, 1e-7)]
    ['de', 'true', '2', '0.25', 'vip, 1', None, None, None, None]
    """
    if isinstance(value, str):
        return value or None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        if value != 0 and not _SMALLEST <= abs(value) <= _LARGEST:
            return None
        return str(int(value)) if value == int(value) else repr(float(value))
    if isinstance(value, list | tuple):
        names = [None if isinstance(each, list | tuple) else group_name(each) for each in value]
        return ", ".join(filter(None, names)) if names and all(names) else None
    return None


def field_of(by: str | None) -> str | None:
    """Return the meta field that a goal's or a policy's `by` names, or None if it names a question or nothing."""
    return by.removeprefix(_META) if by and by.startswith(_META) else None


def subject_of(by: str) -> str:
    """Name what rows are grouped by as people know it: the field without its prefix, or the question."""
    return field_of(by) or by


def group_gate_name(gated: Sequence[str], by: str | None, values: Sequence[str] | None) -> str:
    """Name the gate of a group, or with no `values` that of the pool. With no `by`, one gate is for all rows.

    >>> [group_gate_name(["team"], *group) for group in [("meta.tier", ["gold"]), ("meta.tier", None), (None, None)]]
    ['tier = gold', 'tier (small groups)', 'team']
    """
    if by is None:
        return gated[0] if len(gated) == 1 else COMPOSITE
    subject = subject_of(by)
    return f"{subject} = {', '.join(values)}" if values else f"{subject} (small groups)"


def missed_name(question: str, answer: str) -> str:
    return f"{question} catches {answer}"
