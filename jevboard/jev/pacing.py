"""Spacing calls under a rate limit, and slowing down when the server says so."""

import time
from collections.abc import Callable

# Calls are spaced at 97.5% of the limit and may catch up a tenth of a second, so no ten seconds hold more than the
# limit even when the network bunches them.
_MARGIN = 0.975
_CATCH_UP = 0.1
_SLOWEST = 0.5  # calls a second
_THROTTLED_SHARE = 0.05  # fewer 429s than this are noise, not a lower limit
NOTICEABLE_HOLD = 5.0  # seconds; people are told of a longer one


class Pacer:
    """Spaces one thread's calls. `rate` and `hold_until` (wall-clock seconds) are all that must outlive it."""

    def __init__(
        self, limit: float, rate: float | None = None, hold_until: float = 0.0, clock: Callable[[], float] = time.time
    ) -> None:
        self.limit = limit
        self.rate = min(rate or limit, limit)
        self.hold_until = hold_until
        self.held_by: str | None = None
        self._clock = clock
        self._next = self._reviewed = clock()
        self._replies = self._throttled = 0

    @property
    def ready_at(self) -> float:
        return max(self._next, self.hold_until)

    def delay(self) -> float:
        """Return the seconds until the next call may go."""
        return max(self.ready_at - self._clock(), 0.0)

    def sent(self) -> None:
        self._next = max(self.ready_at, self._clock() - _CATCH_UP) + 1 / (self.rate * _MARGIN)

    def hold(self, seconds: float, asked_by: str | None = None) -> None:
        """Hold every call back. `asked_by` names the response that asked for the wait, if one did."""
        if (until := self._clock() + seconds) > self.hold_until:
            self.hold_until, self.held_by = until, asked_by

    def replied(self, *, throttled: bool) -> None:
        """Count a reply. Once a second, the rate falls by the share of calls that met a 429, or else climbs back."""
        self._replies += 1
        self._throttled += throttled
        if self._clock() - self._reviewed < 1:
            return
        share = self._throttled / self._replies
        factor = 0.9 * max(1 - share, 0.5) if share > _THROTTLED_SHARE else 1.2
        self.rate = min(max(self.rate * factor, _SLOWEST), self.limit)
        self._reviewed, self._replies, self._throttled = self._clock(), 0, 0
