from __future__ import annotations

import atexit
import json
import logging
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode
from uuid import uuid4

from . import _cache
from ._outbox import DECISIONS, OUTCOMES, Outbox
from ._rules import Decision, Rules, for_another_model
from ._server import Server

log = logging.getLogger("jevboard_client")

OnModelChange = Literal["warn", "escalate"]

_RETRY_SECONDS = 5.0  # between fetches, while there is no file at all
_MOST_WARNINGS = 100
_connected: set[Gates] = set()


class Gates:
    """The file that a channel serves, kept fresh in the background. Times are in seconds.

    It waits up to `timeout` for its first fetch, and otherwise starts from `cache`. `buffer` is how many decisions and
    outcomes may wait to be sent. Only a wrong argument raises.
    """

    def __init__(
        self,
        url: str,
        project: str,
        token: str,
        *,
        channel: str = "production",
        refresh: float = 60.0,
        cache: str | os.PathLike[str] | None = None,
        timeout: float = 5.0,
        on_model_change: OnModelChange = "warn",
        buffer: int = 10_000,
    ) -> None:
        if not (refresh > 0 and timeout > 0 and buffer > 0):
            raise ValueError("refresh, timeout and buffer must be above 0.")
        self._begin(cache, on_model_change)
        self._server = Server(url, project, token, timeout)
        self._channel, self._refresh, self._timeout, self._buffer = channel, refresh, timeout, buffer
        self._etag: str | None = None
        _connected.add(self)
        self._start().wait(timeout)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, on_model_change: OnModelChange = "warn") -> Gates:
        """Reads the file once. There is no server, so `log` and `outcome` do nothing."""
        gates = cls.__new__(cls)
        gates._begin(path, on_model_change)
        if gates._rules is None:
            log.warning("%s is no thresholds file, so every row will be escalated.", path)
        return gates

    @property
    def model(self) -> str | None:
        """The name to ask for, or None while there is no file."""
        return self._rules.model if self._rules else None

    @property
    def questions(self) -> dict[str, Any]:
        """The wording that was measured, ready to send to Jev. Empty while there is no file."""
        return self._rules.definitions if self._rules else {}

    @property
    def revision(self) -> int | None:
        return self._rules.revision if self._rules else None

    @property
    def dropped(self) -> int:
        """Decisions and outcomes that were lost: to a full buffer, or because the server refused them."""
        return self._outbox.dropped if self._outbox else 0

    def decide(self, reply: Any) -> Decision:
        """`reply` is Jev's JSON as a dict, or the official SDK's response. Whatever else it is, it does not act."""
        rules = self._rules
        if type(reply) is not dict:
            reply = _as_json(reply)
        if rules is None:
            return Decision(False, "no_thresholds", None, {}, {}, reply)
        decision, model = rules.decide(reply), reply.get("model")
        if not rules.is_another_model(model):
            return decision
        if model not in self._warned_of and len(self._warned_of) < _MOST_WARNINGS:
            self._warned_of.add(model)
            log.warning("%.100r answered, but the gates were measured on %s.", model, ", ".join(rules.versions))
        return for_another_model(decision) if self._escalates else decision

    def log(
        self,
        decision: Decision,
        state: Any = None,
        meta: Mapping[str, Any] | None = None,
        id: object = None,
        *,
        acted: bool | None = None,
    ) -> str:
        """Send a decision in the background, and give its id. Pass `acted` if you did other than it says."""
        id = uuid4().hex if id is None else str(id)
        if self._outbox:
            item = None
            with suppress(Exception):
                answers, model = decision.reply.get("answers"), decision.reply.get("model")
                record = {
                    "id": id,
                    "answers": answers if isinstance(answers, dict) else {},
                    "model": model if isinstance(model, str) else None,
                    "at": datetime.now(timezone.utc).isoformat(),
                    "revision": decision.revision,
                    "channel": self._channel,
                    "acted": decision.act if acted is None else bool(acted),
                    "state": state,
                    "meta": meta,
                }
                item = _written({name: value for name, value in record.items() if value is not None})
            self._outbox.add(DECISIONS, item)
        return id

    def outcome(self, id: object, labels: Mapping[str, Any]) -> None:
        """Send, in the background, the right answers of a decision that was logged."""
        if self._outbox:
            item = None
            with suppress(Exception):
                item = _written({"id": str(id), "labels": labels})
            self._outbox.add(OUTCOMES, item)

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until all that was logged so far has been sent. False if that takes longer than the timeout."""
        return self._outbox is None or self._outbox.flush(self._timeout if timeout is None else timeout)

    def close(self) -> None:
        """Flush, and stop the background work. It happens by itself at exit."""
        if self._outbox and self in _connected:
            _connected.discard(self)
            self._closed.set()
            self.flush()
            self._outbox.close()

    def __enter__(self) -> Gates:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, cache: str | os.PathLike[str] | None, on_model_change: str) -> None:
        if on_model_change not in ("warn", "escalate"):
            raise ValueError('on_model_change is "warn" or "escalate".')
        self._escalates = on_model_change == "escalate"
        self._warned_of: set[Any] = set()
        self._outbox: Outbox | None = None
        self._rules: Rules | None = None
        self._cache = None if cache is None else Path(cache).absolute()
        if self._cache:
            with suppress(OSError, ValueError):
                self._rules = _cache.load(self._cache)

    def _start(self) -> threading.Event:
        """Also in the child of a fork, which has no threads, and leaves what is buffered to its parent."""
        self._outbox = Outbox(self._server, self._buffer)
        self._closed, tried = threading.Event(), threading.Event()
        threading.Thread(target=self._keep_fetching, args=(tried,), name="jevboard-client", daemon=True).start()
        return tried

    def _keep_fetching(self, tried: threading.Event) -> None:
        failing = False
        while not self._closed.is_set():
            try:
                self._fetch()
                failing = False
            except Exception as error:
                if not failing:
                    instead = "The last good file stays in use" if self._rules else "Every row will be escalated"
                    log.warning("%s, since thresholds.json cannot be refreshed: %s", instead, error)
                failing = True
            tried.set()
            self._closed.wait(self._refresh if self._rules else min(self._refresh, _RETRY_SECONDS))

    def _fetch(self) -> None:
        held, unless = self._rules, {"If-None-Match": self._etag} if self._etag else {}
        response = self._server.request(f"thresholds.json?{urlencode({'channel': self._channel})}", unless)
        number = response.headers.get("Jevboard-Revision")
        revision = int(number) if number else None
        if response.status == 304 and held:
            if revision in (None, held.revision):
                return
            self._rules = Rules(held.content, revision)
        elif response.status == 200:
            self._rules, self._etag = Rules(response.body, revision), response.headers.get("ETag")
        else:
            raise ConnectionError(str(response))
        if self._cache:
            _cache.save(self._cache, self._rules)


def _as_json(reply: Any) -> dict[str, Any]:
    with suppress(Exception):
        return dict(reply if isinstance(reply, Mapping) else reply.model_dump(mode="json"))
    return {}


def _written(record: dict[str, Any]) -> str:
    """At once, so that a state which changes later is sent as it was. A time or a UUID goes as its text."""
    return json.dumps(
        record, separators=(",", ":"), default=lambda it: dict(it) if isinstance(it, Mapping) else str(it)
    )


@atexit.register
def _close_all() -> None:
    for gates in list(_connected):
        gates.close()


def _restart_all() -> None:
    for gates in list(_connected):
        gates._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
