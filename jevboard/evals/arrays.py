"""Names for the NumPy arrays that the arithmetic passes around."""

import random
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def every(masks: Iterable[Mask]) -> Mask:
    """Mark the rows that all of the masks mark."""
    return reduce(np.logical_and, masks)


def some(masks: Iterable[Mask]) -> Mask:
    """Mark the rows that any of the masks marks."""
    return reduce(np.logical_or, masks)


def totals(groups: Ints, weights: NDArray[Any], size: int) -> Ints:
    """Return the sum of whole-number `weights` in each of `size` groups."""
    return np.bincount(groups, weights, size).astype(np.int64)


def unsigned(hashes: Ints) -> Ints:
    """Convert state hashes to unsigned. A database holds them signed, and NumPy compares mixed kinds as floats."""
    return hashes.astype(np.uint64, copy=False)


@lru_cache(maxsize=4)
def shuffled(rows: int, seed: int) -> Ints:
    """Return the order of rows after `random.Random(seed).shuffle`, so that splits and folds are jev-eval's."""
    order = list(range(rows))
    random.Random(seed).shuffle(order)
    result = np.array(order, np.int32)
    result.flags.writeable = False
    return result
