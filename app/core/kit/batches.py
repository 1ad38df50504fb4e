"""Batches that are bounded in bytes as well as in number, so that long texts cannot fill the memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

MOST_ITEMS = 1000
MOST_BYTES = 8 * 2**20

T = TypeVar("T")


def in_batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield lists of up to 1,000 items. Each ends with the item that takes it past 8 MiB, if one does."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) == MOST_ITEMS or size > MOST_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
