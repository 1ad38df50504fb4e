"""Getting rows answered: from a store where it can, and from the model where it must.

The engine decides what is asked and when. It knows nothing of labels: the store says which questions a row wants.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Protocol

from jevboard.evals.usage import cost_of
from jevboard.formats.hashes import to_json
from jevboard.jev.caller import Ask, Calls, Result

_PROBES = 5  # rows that need a call anyway, tried before any other is spent on learning the version


class Store(Protocol):
    """A run's rows, and the answers that have been paid for.

    `version` is the one whose answers may be reused. An alias may have moved, so it is None until a reply tells it,
    and nothing is reused until then. The engine sets it.
    """

    version: str | None

    def likely_gaps(self) -> Iterator[Ask]:
        """Rows that will need a call unless the alias has moved, as far as that is cheap to tell."""

    def gaps(self) -> Iterator[list[Ask]]:
        """A page at a time, what the rows still lack. A question that this run has asked is lacking no more."""

    def keep(self, results: list[Result]) -> None:
        """Put these where a crash cannot lose them."""


@dataclass
class Spending:
    """What a run has paid. `cap` is in dollars, and `price` is for a million input tokens."""

    calls: int = 0
    input_tokens: int = 0
    price: float = 0.0
    cap: float | None = None

    def allows(self, more: int) -> bool:
        """Further calls are taken to cost what the run's have on average."""
        a_call = self.input_tokens / self.calls if self.calls else 1
        return self.cap is None or cost_of(self.input_tokens + more * a_call, self.price) <= self.cap * (1 + 1e-9)

    def add(self, results: list[Result]) -> None:
        for result in results:
            if result.reply:
                self.calls += 1
                self.input_tokens += result.reply.input_tokens or 0


class Engine:
    def __init__(self, store: Store, caller: Calls, model: str, spending: Spending | None = None) -> None:
        self.spending = spending or Spending()
        self.capped = False
        self._store, self._caller, self._model = store, caller, model
        self._out: dict[int, str] = {}  # the state of each row that is being asked
        self._left_some = False

    def run(self, go_on: Callable[[], bool] = lambda: True, kept: Callable[[int], None] = lambda calls: None) -> bool:
        """Work until the cap is reached or `go_on` says stop, or else until no row lacks anything, which is True."""
        while go_on() and not self.capped:
            if self._sweep(go_on, kept):
                return True
        return False

    def _sweep(self, go_on: Callable[[], bool], kept: Callable[[int], None]) -> bool:
        store, version = self._store, self._store.version
        self._out, self._left_some = {}, False

        def keep(results: list[Result]) -> None:
            self._keep(results)
            kept(len(results))

        def may_send(in_flight: int) -> bool:
            # Without a version, calls go one at a time, and the sweep ends with the first that tells it.
            return (version is not None or not (in_flight or store.version)) and go_on()

        pages = store.gaps() if version else chain([list(islice(store.likely_gaps(), _PROBES))], store.gaps())
        return self._caller.run(self._asks(pages), keep, may_send) and not self._left_some and store.version == version

    def _asks(self, pages: Iterable[list[Ask]]) -> Iterator[Ask | None]:
        """A state that was asked since its page was read waits for the next sweep, which finds its answers."""
        asked: set[str] = set()
        for page in pages:
            for ask in page:
                if (state := to_json(ask.state)) in asked:
                    self._left_some = True
                    continue
                if not self.spending.allows(len(self._out) + 1):
                    self._left_some, self.capped = True, not self._out
                    return
                asked.add(state)
                self._out[ask.row] = state
                yield ask
            yield None
            asked = set(self._out.values())

    def _keep(self, results: list[Result]) -> None:
        for result in results:
            del self._out[result.ask.row]
            if (reply := result.reply) and (reply.version or reply.answers):
                self._store.version = reply.version or self._model
        self.spending.add(results)
        self._store.keep(results)
