"""Accuracy and ECE by the length of the state or by a meta field."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jevboard.errors import InputError
from jevboard.evals.arrays import Ints, Mask, totals
from jevboard.evals.calibration import bin_of, claims
from jevboard.evals.intervals import Range, wilson
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.recommend import SOLID_ROWS

UNKNOWN = "unknown"
NO_VALUE, EMPTY = "(no value)", "(empty)"
_LENGTHS = (0, 500, 2000, 8000)
_LENGTH_NAMES = [UNKNOWN, "<500 chars", "500-2k chars", "2k-8k chars", "8k+ chars"]


@dataclass(frozen=True)
class Slicing:
    """For each row of a run, the index in `names` of its slice."""

    names: list[str]
    codes: Ints

    def named(self, name: str) -> Mask:
        """Mark the rows of one slice. If no slice has the name, it is read as jev-eval spells a value."""
        if name not in self.names:
            name = {UNKNOWN: NO_VALUE, "True": "true", "False": "false"}.get(name) or slice_name(name)
        return np.isin(self.codes, [code for code, known in enumerate(self.names) if known == name])


@dataclass(frozen=True)
class Slice:
    question: str
    slice: str
    n: int
    correct: int
    accuracy: float
    accuracy_range: Range
    ece: float
    small: bool


def meta_field(spec: str) -> str | None:
    """Return the field that `meta.<field>` names, or None for `length`."""
    if spec == "length":
        return None
    if not spec.startswith("meta.") or spec == "meta.":
        raise InputError(f"Cannot slice by {spec!r}: use length or meta.<field>.")
    return spec.removeprefix("meta.")


def by_length(outcomes: Outcomes) -> Slicing:
    return Slicing(_LENGTH_NAMES, np.searchsorted(_LENGTHS, outcomes.chars, side="right"))


def slice_name(value: Any) -> str:
    """Name the slice of a meta value.

    Text stays as it is, unless that would hide it, and anything else becomes JSON.

    >>> [slice_name(value) for value in (None, "", " ", "unknown", "(empty)", True, ["é"])]
    ['(no value)', '(empty)', '" "', 'unknown', '"(empty)"', 'true', '["é"]']
    """
    if value is None or value == "":
        return NO_VALUE if value is None else EMPTY
    plain = isinstance(value, str) and value.strip() and value not in (NO_VALUE, EMPTY)
    return str(value) if plain else json.dumps(value, ensure_ascii=False)


def by_values(values: Iterable[Any]) -> Slicing:
    """Make a slice for each different value, given a value for each row."""
    index: dict[str, int] = {}
    codes = np.fromiter((index.setdefault(slice_name(value), len(index)) for value in values), np.int32)
    return Slicing(list(index), codes)


def largest(codes: Ints, most: int | None) -> Ints:
    """Return the codes with the most rows, largest first."""
    sizes = np.bincount(codes)
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)][:most]


def slice_question(
    outcomes: Outcomes, name: str, slicing: Slicing, bins: int = 10, most: int | None = None
) -> list[Slice]:
    """Return the `most` largest slices of one question or of the composite, largest first."""
    gated = outcomes.gated(name)
    made = claims(outcomes, name, gated)
    codes, size = slicing.codes[gated.index], len(slicing.names)
    rows, right = np.bincount(codes, minlength=size), totals(codes, gated.sample.correct(), size)
    cells, cell_of = np.unique(codes.astype(np.int64) * bins + bin_of(made.stated, bins), return_inverse=True)
    gaps = np.bincount(cells // bins, np.abs(np.bincount(cell_of, made.outcome - made.stated)), size)
    slices = []
    for code in largest(codes, most):
        n, hits = int(rows[code]), int(right[code])
        ece = float(gaps[code] / n)
        slices.append(Slice(name, slicing.names[code], n, hits, hits / n, wilson(hits, n), ece, n < SOLID_ROWS))
    return slices
