"""Getting rows answered: from a store where it can, and from the model where it must.

The engine decides what is asked and when. It knows nothing of labels: the store says which questions a row wants.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Protocol

from jevboard.evals.questions import estimated_tokens, json_chars
from jevboard.formats.hashes import to_json
from jevboard.formats.problems import counted
from jevboard.jev.caller import TEST_CALL, Ask, Calls, Result

_PROBES = 5  # rows that need a call anyway, tried before any other is spent on learning the version


@dataclass(frozen=True)
class Paid:
    """`unmetered` calls came with no count of tokens, so `input_tokens` has an estimate for them."""

    calls: int = 0
    input_tokens: int = 0
    unmetered: int = 0

    def __add__(self, other: "Paid") -> "Paid":
        return Paid(self.calls + other.calls, self.input_tokens + other.input_tokens, self.unmetered + other.unmetered)

    @classmethod
    def of(cls, result: Result) -> "Paid":
        if result.reply is None:
            return cls()
        if result.reply.input_tokens:
            return cls(1, result.reply.input_tokens)
        return cls(1, estimated_tokens(sum(map(json_chars, [result.ask.state, *result.ask.questions.values()]))), 1)


def unmetered_warning(calls: int) -> str:
    return f"The server reported no tokens for {counted(calls, 'call')}, so their cost is estimated from the text."


class Store(Protocol):
    """A run's rows, and the answers that have been paid for.

    `version` is the one whose answers may be reused. An alias may have moved, so it is None until a reply tells it,
    and nothing is reused until then. The engine sets it.
    """

    version: str | None

    def likely_gaps(self) -> Iterator[Ask]:
        """Yield the rows that will need a call unless the alias has moved, as far as that is cheap to tell."""

    def gaps(self) -> Iterator[list[Ask]]:
        """Yield what the rows still lack, a page at a time. A question that this run has asked is not yielded again."""

    def keep(self, results: list[Result], paid: Paid) -> None:
        """Store results and their cost, so that a crash cannot lose them."""


class Engine:
    """`paid` is what the run has paid so far. It stops short of `most_tokens`, which may change while it works."""

    def __init__(self, store: Store, caller: Calls, model: str, paid: Paid | None = None) -> None:
        self.paid = paid or Paid()
        self.most_tokens = math.inf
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

        def may_send(in_flight: int) -> bool:
            # Without a version, calls go one at a time, and the sweep ends with the first that tells it.
            return (version is not None or not (in_flight or store.version)) and go_on()

        pages = store.gaps() if version else chain([list(islice(store.likely_gaps(), _PROBES))], store.gaps())
        all_made = self._caller.run(self._asks(pages), lambda results: kept(self._keep(results)), may_send)
        return all_made and not self._left_some and store.version == version

    def _asks(self, pages: Iterable[list[Ask]]) -> Iterator[Ask | None]:
        """Yield the calls to make.

        A state that was asked since its page was read waits for the next sweep, which finds its answers.
        """
        asked: set[str] = set()
        for page in pages:
            for ask in page:
                if (state := to_json(ask.state)) in asked:
                    self._left_some = True
                    continue
                if not self._affords(len(self._out) + 1):
                    self._left_some, self.capped = True, not self._out
                    return
                asked.add(state)
                self._out[ask.row] = state
                yield ask
            yield None
            asked = set(self._out.values())

    def _affords(self, calls: int) -> bool:
        """Say whether the budget allows this many more calls, each at the run's average cost so far."""
        a_call = self.paid.input_tokens / self.paid.calls if self.paid.calls else 1
        return self.paid.input_tokens + calls * a_call <= self.most_tokens * (1 + 1e-9)

    def _keep(self, results: list[Result]) -> int:
        paid = sum(map(Paid.of, results), Paid())
        self.paid += paid
        results = [result for result in results if result.ask is not TEST_CALL]
        for result in results:
            del self._out[result.ask.row]
            if result.reply and result.answered:
                self._store.version = result.reply.model or self._model
        self._store.keep(results, paid)
        return len(results)
