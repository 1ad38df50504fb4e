"""Answering without the database: from a copy in memory, or with a refusal that does not wait for it."""

import asyncio
import logging
import math
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any, Generic, TypeVar

from anyio import CapacityLimiter, fail_after, to_thread
from starlette.types import Scope

log = logging.getLogger(__name__)

T = TypeVar("T")

KEPT_SECONDS = 3600.0
_EVERY_SECONDS = 0.5
PATIENCE_SECONDS = 4.0


class Promptly:
    """Calls on threads of its own, and raises TimeoutError rather than wait for a database that hangs."""

    def __init__(self, threads: int) -> None:
        self._threads = CapacityLimiter(threads)

    async def __call__(self, function: Callable[..., T], *arguments: Any) -> T:
        with fail_after(PATIENCE_SECONDS):
            return await to_thread.run_sync(function, *arguments, abandon_on_cancel=True, limiter=self._threads)


class Mirror(Generic[T]):
    """A copy of something small. `read` makes it from the database and the last copy, if there is one.

    From its first use it is read again twice a second, and before this process answers any write. While that fails,
    the last copy serves for an hour.
    """

    def __init__(self, subject: str, read: Callable[[T | None], T]) -> None:
        self._subject, self._read = subject, read
        self._copy: T | None = None
        self._as_of = -math.inf
        self._replacing, self._promptly = threading.Lock(), Promptly(4)
        self.failing = False
        _mirrors.append(self)

    async def get(self, *, fresh: bool = False) -> T:
        if fresh or monotonic() - self._as_of > KEPT_SECONDS:
            await self._promptly(self._replace)
        assert self._copy is not None
        return self._copy

    async def catch_up(self) -> None:
        if self._copy is None:
            return
        try:
            await self.get(fresh=True)
        except Exception as error:
            if not self.failing:
                log.warning("Serving %s from memory, for up to an hour: %s", self._subject, type(error).__name__)
            self.failing = True

    async def follow(self) -> None:
        try:
            while True:
                await asyncio.sleep(_EVERY_SECONDS)
                await self.catch_up()
        finally:
            self._copy, self._as_of = None, -math.inf

    def _replace(self) -> None:
        began = monotonic()
        copy = self._read(self._copy)
        with self._replacing:
            # A read that hung must not undo a later one.
            if began >= self._as_of:
                self._copy, self._as_of, self.failing = copy, began, False


_mirrors: list[Mirror[Any]] = []


def left_alone(scope: Scope) -> None:
    """Mark a write that is answered without waiting for the copies, since it comes often and changes none of them."""
    scope["mirrors_left_alone"] = True


async def catch_up(scope: Scope) -> None:
    """Read every copy again before a write is answered."""
    for mirror in () if scope.get("mirrors_left_alone") else _mirrors:
        await mirror.catch_up()


@asynccontextmanager
async def following(_: object) -> AsyncIterator[None]:
    """The app's lifespan."""
    tasks = [asyncio.create_task(mirror.follow()) for mirror in _mirrors]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
