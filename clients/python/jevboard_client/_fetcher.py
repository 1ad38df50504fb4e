"""Keeping one process's copy of a channel's file fresh."""

from __future__ import annotations

import logging
import threading
import time
from pathlib import Path
from urllib.parse import urlencode

from . import _cache
from ._rules import Rules
from ._server import Server

log = logging.getLogger("jevboard_client")

_RETRY_SECONDS = 5.0  # between fetches, while there is no file at all


class Fetcher:
    """`due` is when the next fetch should have begun. It is by the wall clock, which runs on in a frozen process."""

    def __init__(self, server: Server, channel: str, refresh: float, cache: Path | None, rules: Rules | None) -> None:
        self._server, self._channel, self._refresh, self._cache = server, channel, refresh, cache
        self.rules, self.due = rules, 0.0
        self.tried = threading.Event()
        self._etag: str | None = None
        self._fetching, self._stopped = threading.Lock(), threading.Event()
        self._failing = False

    def in_new_process(self) -> Fetcher:
        """Copy what is known, and none of the locks, which a fork may have caught held."""
        copy = Fetcher(self._server, self._channel, self._refresh, self._cache, self.rules)
        copy.due = self.due
        return copy

    def keep_fetching(self) -> None:
        while not self._stopped.is_set():
            self.fetch(if_due=True)
            self._stopped.wait(min(max(self.due - time.time(), 0), self._refresh))

    def is_overdue(self, seconds: float) -> bool:
        """Say whether a fetch has been due for this long, and none is under way."""
        return time.time() > self.due + seconds and not self._fetching.locked()

    def stop(self) -> None:
        self._stopped.set()

    def fetch(self, *, if_due: bool = False) -> bool:
        """Fetch on this thread, after any fetch that is under way. Returns whether the server gave its current file."""
        with self._fetching:
            if if_due and 0 < self.due - time.time() <= self._refresh:
                return not self._failing
            try:
                self._fetch()
                self._failing = False
            except Exception as error:
                if not self._failing:
                    instead = "The last good file stays in use" if self.rules else "Every row will be escalated"
                    log.warning("%s, since thresholds.json cannot be refreshed: %s", instead, error)
                self._failing = True
            self.due = time.time() + (self._refresh if self.rules else min(self._refresh, _RETRY_SECONDS))
            self.tried.set()
            return not self._failing

    def _fetch(self) -> None:
        held, unless = self.rules, {"If-None-Match": self._etag} if self._etag else {}
        response = self._server.request(f"thresholds.json?{urlencode({'channel': self._channel})}", unless)
        number = response.headers.get("Jevboard-Revision")
        revision = int(number) if number else None
        if response.status == 304 and held:
            if revision in (None, held.revision):
                return
            self.rules = Rules(held.content, revision)
        elif response.status == 200:
            self.rules, self._etag = Rules(response.body, revision), response.headers.get("ETag")
        else:
            raise ConnectionError(str(response))
        try:
            if self._cache:
                _cache.save(self._cache, self.rules)
        except OSError as error:
            log.warning("thresholds.json is in use, but cannot be cached: %s", error)
