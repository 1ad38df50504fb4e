from __future__ import annotations

import atexit
import logging
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from . import _cache
from ._answers import from_ai_sdk
from ._fetcher import Fetcher
from ._outbox import DECISIONS, OUTCOMES, Outbox
from ._process import start_thread, when_a_worker_ends
from ._rules import Decision, Rules, for_a_pause, for_another_model
from ._server import Server
from ._values import as_text, field_in, with_fields, written

log = logging.getLogger("jevboard_client")

OnModelChange = Literal["warn", "escalate"]

_MOST_WARNINGS = 100
_LATE_SECONDS = 1.0  # by which the background may miss a fetch before a caller makes it
_STALE_SECONDS = 60.0  # by which a fetch may be overdue before `decide` says so
_connected: set[Gates] = set()


class _Work:
    """One process's fetching and sending. The child of a fork gets its own, and leaves the buffer to its parent."""

    def __init__(self, fetcher: Fetcher, outbox: Outbox) -> None:
        self.fetcher, self.outbox, self.pid = fetcher, outbox, os.getpid()
        self.fetches = self.sends = False  # in the background
        self.has_logged = False
        self.successors: dict[int, _Work] = {}
        self._starting = threading.Lock()

    def start(self) -> None:
        with self._starting:
            self.fetches = self.fetches or start_thread(self.fetcher.keep_fetching, "jevboard-client")
            self.sends = self.sends or start_thread(self.outbox.keep_sending, "jevboard-client outbox")


class Gates:
    """The file that a channel serves, kept fresh in the background, or on use where no thread can run.

    It waits up to `timeout` for its first fetch, and otherwise starts from `cache`. `buffer` is how many decisions and
    outcomes may wait to be sent. Times are in seconds. Only a wrong argument raises.
    """

    _latest: _Work | None  # None where there is no server
    _warned_of_meta = False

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
        on_model_change: OnModelChange = "escalate",
        buffer: int = 10_000,
    ) -> None:
        if not (refresh > 0 and timeout > 0 and buffer > 0):
            raise ValueError("refresh, timeout and buffer must be above 0.")
        path = None if cache is None else Path(cache).absolute()
        self._begin(path, on_model_change)
        self._server = Server(url, project, token, timeout)
        self._channel, self._timeout, self._buffer = channel, timeout, buffer
        work = _Work(Fetcher(self._server, channel, refresh, path, self._file), Outbox(self._server, channel, buffer))
        self._latest = work
        _connected.add(self)
        work.start()
        if work.fetches:
            work.fetcher.tried.wait(timeout)
        else:
            work.fetcher.fetch()

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, on_model_change: OnModelChange = "escalate") -> Gates:
        """Read the file once. There is no server, so `log` and `outcome` do nothing."""
        gates = cls.__new__(cls)
        gates._begin(Path(path), on_model_change)
        if gates._file is None:
            log.warning("%s is no thresholds file, so every row will be escalated.", path)
        return gates

    @property
    def model(self) -> str | None:
        """The name to ask for: the measured version where the connection takes it. None while there is no file."""
        return rules.model if (rules := self._fresh_rules()) else None

    @property
    def questions(self) -> dict[str, Any]:
        """The wording that was measured, ready to send to Jev. Empty while there is no file."""
        return rules.definitions if (rules := self._fresh_rules()) else {}

    @property
    def revision(self) -> int | None:
        return rules.revision if (rules := self._fresh_rules()) else None

    @property
    def dropped(self) -> int:
        """Decisions and outcomes that were lost: to a full buffer, or because the server refused them."""
        return work.outbox.dropped if (work := self._work()) else 0

    def refresh_now(self) -> bool:
        """Fetch the channel's file on this thread. Returns whether the server gave it; otherwise the last one stays."""
        return work.fetcher.fetch() if (work := self._work()) else False

    def decide(self, reply: Any, meta: Mapping[str, Any] | None = None) -> Decision:
        """Apply the gates to Jev's JSON as a dict, or to the official SDK's response. Anything else does not act.

        Gates for each value of a meta field need the row's `meta`. A row without that field does not act.
        """
        rules = self._file
        if work := self._latest:
            if time.time() > work.fetcher.due + _LATE_SECONDS:
                work = self._when_late() or work
            rules = work.fetcher.rules
        if type(reply) is not dict:
            reply = _as_json(reply)
        if "providerMetadata" in reply or "response" in reply:
            reply = from_ai_sdk(reply)
        if rules is None:
            return Decision(False, "no_thresholds", None, {}, {}, reply)
        value = None if rules.field is None else field_in(meta, rules.field)
        if meta is None and rules.field is not None and not self._warned_of_meta:
            self._warned_of_meta = True
            log.warning("The gates go by meta.%s, so a row escalates unless decide() is given its meta.", rules.field)
        decision, model = rules.decide(reply, value), reply.get("model")
        if rules.paused:
            return for_a_pause(decision)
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
        """Send a decision in the background, and give its id. Pass `acted` if you did other than it says.

        The meta field that gave the row its group is sent as `decide` saw it, so that the server decides alike.
        """
        try:
            id = uuid4().hex if id is None else as_text(id)
        except Exception:
            id = str(id)
        if self._latest:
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
                    "paused": decision.reason == "paused" or None,
                    "state": state,
                    "meta": with_fields(meta, decision.meta),
                }
                # It is written at once, so that a state which changes later is sent as it was.
                item = written({name: value for name, value in record.items() if value is not None})
            self._add(DECISIONS, item)
        return id

    def outcome(self, id: object, labels: Mapping[str, Any]) -> None:
        """Send, in the background, the right answers of a decision that was logged."""
        if self._latest:
            item = None
            with suppress(Exception):
                item = written({"id": as_text(id), "labels": labels})
            self._add(OUTCOMES, item)

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until all that was logged so far has been sent. False if that takes longer than the timeout."""
        if (work := self._work()) is None:
            return True
        seconds = self._timeout if timeout is None else timeout
        return work.outbox.flush(seconds) if work.sends else work.outbox.send_now(seconds)

    def close(self) -> None:
        """Flush, and stop the background work. It happens by itself at exit."""
        if self in _connected and (work := self._work()):
            work.fetcher.stop()
            self.flush()
            work.outbox.close()
            _connected.discard(self)

    def __enter__(self) -> Gates:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, path: Path | None, on_model_change: str) -> None:
        if on_model_change not in ("warn", "escalate"):
            raise ValueError('on_model_change is "warn" or "escalate".')
        self._escalates = on_model_change == "escalate"
        self._warned_of: set[Any] = set()
        self._latest = None
        self._file: Rules | None = None
        if path:
            with suppress(OSError, ValueError):
                self._file = _cache.load(path)

    def _work(self) -> _Work | None:
        """Return this process's work, started if it can be. Some servers fork without running Python's hooks."""
        if (work := self._latest) is None:
            return None
        if work.pid != os.getpid():
            fresh = _Work(work.fetcher.in_new_process(), Outbox(self._server, self._channel, self._buffer))
            work = self._latest = work.successors.setdefault(fresh.pid, fresh)  # one, though two threads come at once
        if not work.sends and self in _connected:
            work.start()
        return work

    def _fresh_rules(self) -> Rules | None:
        """Return the file in use, after fetching it if the background has not, as in a process that was frozen."""
        if (work := self._latest) is None:
            return self._file
        overdue = work.fetcher.is_overdue(_LATE_SECONDS * work.fetches) and self in _connected
        work = self._work() or work
        if overdue:
            work.fetcher.fetch(if_due=True)
        return work.fetcher.rules

    def _when_late(self) -> _Work | None:
        """Start the background in a new process. `decide` does no I/O, so without one it can only say so."""
        work = self._work()
        if work and not work.fetches and work.fetcher.is_overdue(_STALE_SECONDS) and None not in self._warned_of:
            self._warned_of.add(None)
            log.warning("thresholds.json is not being refreshed, since no thread can run here. Call refresh_now().")
        return work

    def _add(self, kind: str, item: str | None) -> None:
        if (work := self._work()) is None:
            return
        work.outbox.add(kind, item)
        if not work.has_logged:
            work.has_logged = True
            when_a_worker_ends(_close_all)
        if not work.sends:
            work.outbox.send_if_due()
            self._fresh_rules()


def _as_json(reply: Any) -> dict[str, Any]:
    with suppress(Exception):
        return dict(reply if isinstance(reply, Mapping) else reply.model_dump(mode="json"))
    return {}


@atexit.register
def _close_all() -> None:
    for gates in list(_connected):
        gates.close()


def _restart_all() -> None:
    for gates in list(_connected):
        gates._work()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
