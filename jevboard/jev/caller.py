"""Many calls at once: paced, retried, and handed back as they arrive."""

import heapq
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from jevboard.evals.questions import Questions
from jevboard.jev.client import Client, Model, Reply
from jevboard.jev.faults import PassingFault, RequestRejected, RunFault
from jevboard.jev.health import ATTEMPTS, OUTAGE_SECONDS, Health, backoff
from jevboard.jev.pacing import Pacer
from jevboard.jev.pinning import Pinning

_TICK = 0.2  # the longest that a wish to stop goes unnoticed


@dataclass(frozen=True, order=True)
class Ask:
    """One call to make. `row` identifies it; `context` is the caller's own and comes back with the result."""

    row: int
    state: Any = field(compare=False)
    questions: Questions = field(compare=False)
    context: Any = field(default=None, compare=False)


# When the only rows left keep failing, this tells whether the server answers at all. It is paid for like any call.
TEST_CALL = Ask(
    -1, "This is a connection test.", {"test": {"type": "noul", "instructions": "Is this a connection test?"}}
)


@dataclass(frozen=True)
class Result:
    """A reply, or why this row has none."""

    ask: Ask
    reply: Reply | None
    error: str | None = None

    @property
    def answered(self) -> bool:
        """Say whether the reply has an answer, usable or not, to any of the questions."""
        return self.reply is not None and any(self.reply.answers.get(qid) for qid in self.ask.questions)


class Calls(Protocol):
    """Something that makes calls, as `Caller` does."""

    health: Health
    pacer: Pacer

    def run(
        self, asks: Iterator[Ask | None], store: Callable[[list[Result]], None], may_send: Callable[[int], bool]
    ) -> bool: ...


class Caller:
    """Makes calls on a pool of threads. Everything else happens on the thread that calls `run`.

    A call keeps its place among those in flight until its result is stored, so a crash repeats at most `concurrency`.
    Until the server has answered once, and during an outage, calls go one at a time.
    """

    def __init__(
        self,
        model: Model,
        pacer: Pacer,
        concurrency: int,
        health: Health | None = None,
        outage_seconds: float = OUTAGE_SECONDS,
    ) -> None:
        self.health = health or Health()
        self.model = Pinning(model, self.health.versions_tried) if isinstance(model, Client) else model
        self.pacer = pacer
        self.concurrency = concurrency
        self.outage_seconds = outage_seconds
        self._retries: list[tuple[float, Ask]] = []
        self._fault: BaseException | None = None

    def run(
        self,
        asks: Iterator[Ask | None],
        store: Callable[[list[Result]], None],
        may_send: Callable[[int], bool] = lambda in_flight: True,
    ) -> bool:
        """Make every call, or those that `may_send` allows. Returns whether all were made.

        `asks` may yield None to let results be stored while it works. Calls in flight are always awaited and stored,
        even before a RunFault, a KeyboardInterrupt or an unexpected error of the model's is raised.
        """
        self._retries, self._fault = [], None
        source = _Source(asks)
        flying: dict[Future[Reply], Ask] = {}
        landed: SimpleQueue[Future[Reply]] = SimpleQueue()
        results: list[Result] = []
        with ThreadPoolExecutor(self.concurrency, "jev") as pool:
            while True:
                ask, unstored = None, len(flying) + len(results)
                try:
                    allowed = self._fault is None and may_send(unstored)
                    if allowed and unstored < self._most_in_flight:
                        # Reading ahead may take any time, so leave to send is asked for again.
                        source.peek()
                        allowed = may_send(unstored)
                    ask, pause = self._next(source, unstored) if allowed else (None, _TICK)
                    if ask:
                        self.pacer.sent()
                        future = pool.submit(self.model.ask, ask.state, ask.questions)
                        flying[future] = ask
                        future.add_done_callback(landed.put)
                    finished = source.exhausted and not self._retries
                    if not flying and not results and (finished or not allowed):
                        break
                    done = _collect(landed, 0.0 if results else pause)
                except KeyboardInterrupt as interrupt:
                    self._fault, done = interrupt, []
                results += [result for future in done if (result := self._settle(flying.pop(future), future))]
                # Sending comes first, so that a quick model's results are stored many at a time.
                if results and not ask:
                    store(results)
                    results = []
        if self._fault:
            raise self._fault
        return finished

    @property
    def _most_in_flight(self) -> int:
        return 1 if self.health.outage or not self.health.warm else self.concurrency

    def _next(self, source: "_Source", in_flight: int) -> tuple[Ask | None, float]:
        """Return the call to send now, if any, and how long to wait for results afterwards."""
        if in_flight >= self._most_in_flight:
            return None, _TICK
        fresh = source.ahead
        if fresh is None and not source.exhausted:
            return None, 0.0
        if delay := self.pacer.delay():
            return None, min(delay, _TICK)
        due_in = self._retries[0][0] - time.monotonic() if self._retries else _TICK
        # In an outage a new row is the better test: the one that failed may be the trouble.
        if fresh and (due_in > 0 or self.health.outage):
            return source.take(), 0.0
        if self.health.in_doubt and self._retries:
            return TEST_CALL, 0.0
        if due_in <= 0:
            return heapq.heappop(self._retries)[1], 0.0
        return None, min(due_in, _TICK)

    def _settle(self, ask: Ask, future: "Future[Reply]") -> Result | None:
        try:
            return self._judge(ask, future)
        except Exception as fault:
            self._fault = self._fault or fault
            return None

    def _judge(self, ask: Ask, future: "Future[Reply]") -> Result | None:
        key, fault = str(ask.row), future.exception()
        self.pacer.replied(throttled=isinstance(fault, PassingFault) and fault.throttled)
        if isinstance(fault, RequestRejected):
            self.health.rejected(key, fault)
            return Result(ask, None, str(fault))
        if not isinstance(fault, PassingFault):
            return self._heard(Result(ask, future.result()))
        if fault.wait:
            self.pacer.hold(fault.wait, str(fault))
        if not self.health.failed(key, fault, self.outage_seconds):
            return Result(ask, None, f"gave up after {ATTEMPTS} attempts: {fault}")
        if self.health.outage and fault.wait is None:
            self.pacer.hold(min(backoff(self.health.failures), self.outage_seconds / 4))
        if ask is not TEST_CALL:
            heapq.heappush(self._retries, (time.monotonic() + backoff(max(self.health.attempts[key], 1)), ask))
        return None

    def _heard(self, result: Result) -> Result:
        """Take note of a result. A reply is stored even if it ends the run, since it was paid for."""
        key = str(result.ask.row)
        try:
            if result.ask is TEST_CALL:
                self.health.reached(key)
            elif result.answered:
                self.health.answered(key)
            else:
                self.health.rejected(key, RequestRejected("HTTP 200 with no answers", doubtful=True))
        except RunFault as fault:
            self._fault = self._fault or fault
        return result


class _Source:
    """An iterator of asks with one read ahead."""

    def __init__(self, asks: Iterator[Ask | None]) -> None:
        self._asks = asks
        self.ahead: Ask | None = None
        self.exhausted = False

    def peek(self) -> None:
        if self.ahead is None and not self.exhausted:
            try:
                self.ahead = next(self._asks)
            except StopIteration:
                self.exhausted = True

    def take(self) -> Ask | None:
        ask, self.ahead = self.ahead, None
        return ask


def _collect(landed: "SimpleQueue[Future[Reply]]", pause: float) -> list["Future[Reply]"]:
    """Collect every call that has finished, waiting up to `pause` seconds for the first."""
    done = []
    try:
        done.append(landed.get(timeout=pause))
        while True:
            done.append(landed.get_nowait())
    except Empty:
        return done
