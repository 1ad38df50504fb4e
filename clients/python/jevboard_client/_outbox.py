"""Decisions and outcomes on their way to the server."""

from __future__ import annotations

import json
import logging
import math
import random
import threading
import time
from collections import deque
from itertools import islice
from urllib.parse import urlencode

from ._server import Server

log = logging.getLogger("jevboard_client")

DECISIONS, OUTCOMES = "decisions", "outcomes"
_BATCH_ITEMS = 500
_BATCH_BYTES = 900_000  # under nginx's default limit
_BUFFER_BYTES = 64 * 2**20
_EVERY_SECONDS = 1.0
_LONGEST_WAIT = 30.0
_HURRIED_WAIT = 0.2
_WAIT_ON_USE = 10.0  # after a failure, where sending holds up the caller


class Outbox:
    """Items are JSON text. They leave the buffer only once the server has answered for them.

    Either a thread runs `keep_sending` and callers `flush`, or callers `send_now`.
    """

    def __init__(self, server: Server, channel: str, size: int) -> None:
        self._server, self._size = server, size
        # A batch may hold only a count of losses, so its address says whose they are.
        self._paths = {DECISIONS: f"decisions?{urlencode({'channel': channel})}", OUTCOMES: OUTCOMES}
        self._changed = threading.Condition()
        self._waiting: dict[str, deque[str]] = {DECISIONS: deque(), OUTCOMES: deque()}
        self._added, self._settled = {DECISIONS: 0, OUTCOMES: 0}, {DECISIONS: 0, OUTCOMES: 0}
        self._bytes = self._untold = self._flushing = self.dropped = 0
        self._closed = self._failing = False
        self._sending, self._retry_at = threading.RLock(), 0.0
        self._warned_of: set[str] = set()

    def add(self, kind: str, item: str | None) -> None:
        """None stands for one that could not be written as JSON."""
        with self._changed:
            full = sum(map(len, self._waiting.values())) >= self._size or self._bytes > _BUFFER_BYTES
            if item is None or full or self._closed:
                self._drop(kind, 1)
                why = "the client is closed" if self._closed else "the buffer is full" if full else "it is no JSON"
                if why not in self._warned_of:
                    self._warned_of.add(why)
                    log.warning("Something that was logged is lost, since %s. `dropped` counts such losses.", why)
                return
            self._waiting[kind].append(item)
            self._added[kind] += 1
            self._bytes += len(item)
            if len(self._waiting[kind]) == min(_BATCH_ITEMS, self._size // 2) and not self._failing:
                self._changed.notify_all()

    def flush(self, timeout: float) -> bool:
        with self._changed:
            wanted = dict(self._added)
            self._flushing += 1
            self._changed.notify_all()
            try:
                return self._changed.wait_for(
                    lambda: all(self._settled[kind] >= wanted[kind] for kind in wanted) and not self._untold, timeout
                )
            finally:
                self._flushing -= 1

    def close(self) -> None:
        with self._changed:
            self._closed = True
            if unsent := sum(map(len, self._waiting.values())):
                log.warning("%d decisions and outcomes could not be sent before the end, and are lost.", unsent)
            self._changed.notify_all()

    def _drop(self, kind: str, count: int) -> None:
        self.dropped += count
        self._untold += count * (kind == DECISIONS)

    def send_now(self, timeout: float) -> bool:
        """Send on this thread, trying for about `timeout` seconds. Returns whether all was sent."""
        deadline = time.monotonic() + timeout
        if not self._sending.acquire(timeout=timeout):
            return False
        try:
            return self._send_all(deadline)
        finally:
            self._sending.release()

    def send_if_due(self) -> None:
        """Make one attempt on this thread, unless the server has just failed."""
        if time.time() >= self._retry_at and not self.send_now(0) and self._failing:
            self._retry_at = time.time() + _WAIT_ON_USE

    def keep_sending(self) -> None:
        while not self._closed:
            with self._changed:
                waiting = sum(map(len, self._waiting.values())) + self._untold
                if not (waiting and self._flushing) and waiting < min(_BATCH_ITEMS, self._size // 2 + 1):
                    self._changed.wait(_EVERY_SECONDS)
            self._send_all(math.inf)

    def _send_all(self, deadline: float) -> bool:
        with self._sending:
            with self._changed:
                due = dict(self._added)  # an outcome must not overtake its decision
            for kind in (DECISIONS, OUTCOMES):
                while self._settled[kind] < due[kind] or (kind == DECISIONS and self._untold):
                    if not self._send(kind, min(due[kind] - self._settled[kind], _BATCH_ITEMS), deadline):
                        return False
        return True

    def _send(self, kind: str, most: int, deadline: float) -> bool:
        with self._changed:
            batch: list[str] = []
            room, untold = _BATCH_BYTES, self._untold * (kind == DECISIONS)
            for item in islice(self._waiting[kind], most):
                room -= len(item) + 1
                if batch and room < 0:
                    break
                batch.append(item)
        if (lost := self._deliver(kind, batch, untold, deadline)) is None:
            return False
        with self._changed:
            self._bytes -= sum(len(self._waiting[kind].popleft()) for _ in batch)
            self._settled[kind] += len(batch)
            self._untold -= untold
            self._drop(kind, lost)
            self._changed.notify_all()
        return True

    def _deliver(self, kind: str, batch: list[str], untold: int, deadline: float) -> int | None:
        """Tries the same body until it is answered for. Gives how many were refused, or None if it gave up."""
        body = f'{{"{kind}":[{",".join(batch)}]' + f',"dropped":{untold}' * bool(untold) + "}"
        wait = _HURRIED_WAIT
        while not self._closed:
            try:
                response = self._server.request(self._paths[kind], {"Content-Type": "application/json"}, body.encode())
                if response.status == 413 and len(batch) > 1:
                    half = len(batch) // 2
                    parts = (
                        self._deliver(kind, batch[:half], untold, deadline),
                        self._deliver(kind, batch[half:], 0, deadline),
                    )
                    return None if None in parts else sum(filter(None, parts))
                if response.status in (400, 413, 422):
                    log.warning("%d %s were refused: %s", len(batch), kind, response)
                    return len(batch)
                if response.status != 200:
                    raise ConnectionError(str(response))
                answer = json.loads(response.body)
                refused = [problem["message"] for problem in answer["problems"]]
                refused += [f"No decision has the id {id_!r}." for id_ in answer.get("unknown", ())]
            except Exception as error:
                if not self._failing:
                    log.warning("Cannot send %s, and will keep trying: %s", kind, error)
                with self._changed:
                    self._failing = True
                    if time.monotonic() >= deadline:
                        break
                    hurried = self._flushing or deadline < math.inf
                    self._changed.wait(_HURRIED_WAIT if hurried else wait * random.uniform(0.5, 1))
                wait = min(wait * 2, _LONGEST_WAIT)
            else:
                self._failing = False
                if refused:
                    log.warning("%d %s were refused. %s", len(refused), kind, refused[0])
                return len(refused)
        return None
