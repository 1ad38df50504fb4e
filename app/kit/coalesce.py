"""Sharing one database read among requests that want the same thing at once."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from starlette.concurrency import run_in_threadpool

T = TypeVar("T")


class Coalesced(Generic[T]):
    """Callers with the same arguments share the next call of `read`, never one that began before they arrived.

    So nothing is cached: a revoked token or a moved channel shows in the very next request, on every process.
    """

    def __init__(self, read: Callable[..., T]) -> None:
        self._read = read
        self._running: dict[Hashable, asyncio.Task[T]] = {}
        self._waiting: dict[Hashable, asyncio.Task[T]] = {}

    async def __call__(self, *arguments: Hashable) -> T:
        key = asyncio.get_running_loop(), arguments
        if key not in self._waiting:
            self._waiting[key] = asyncio.create_task(self._in_turn(key, arguments))
        # One caller that hangs up must not cancel the read for the others.
        return await asyncio.shield(self._waiting[key])

    async def _in_turn(self, key: Hashable, arguments: tuple[Hashable, ...]) -> T:
        if earlier := self._running.get(key):
            await asyncio.wait([earlier])
        self._running[key] = self._waiting.pop(key)
        try:
            return await run_in_threadpool(self._read, *arguments)
        finally:
            del self._running[key]
