"""Showing a run's progress, and stopping it without losing the calls in flight."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from app.server.cli.output import note
from jevboard.jev.pacing import NOTICEABLE_HOLD, Pacer

_SECONDS_BETWEEN_LINES = 10.0

Count = Callable[[int], None]


class Stop:
    """Notes the first Ctrl-C or SIGTERM in `signal`. A second one ends the process at once."""

    def __init__(self) -> None:
        self.signal = 0
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self._before = {number: signal.signal(number, self._noted) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _noted(self, number: int, _: FrameType | None) -> None:
        self.signal = number
        for each in self._before:
            signal.signal(each, signal.SIG_DFL)


def hold_teller(pacer: Pacer) -> Callable[[], None]:
    """Return a function to call often, which says so when the server has asked for a long wait."""
    told = 0.0

    def tell() -> None:
        nonlocal told
        if pacer.held_by and pacer.hold_until > max(told, time.time()) + NOTICEABLE_HOLD:
            told = pacer.hold_until
            note(
                f"Jev asked every call to wait {pacer.delay():,.0f} seconds ({pacer.held_by}). "
                "To try sooner, stop with Ctrl-C and repeat the command: no answer is lost."
            )

    return tell


@contextmanager
def calls_bar() -> Iterator[tuple[Count, Count]]:
    """Show a progress bar. Yield a function to tell how many calls are planned, and one for how many more are done."""
    if not sys.stderr.isatty():
        lines = _Lines()
        yield lines.planned, lines.advance
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.TextColumn("Asking Jev"), progress.BarColumn(), progress.MofNCompleteColumn())
    left = (progress.TextColumn("calls,"), progress.TimeRemainingColumn(), progress.TextColumn("left"))
    with progress.Progress(*columns, *left, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("calls", total=None)
        yield (lambda calls: bar.update(task, total=calls)), (lambda calls: bar.advance(task, calls))


class _Lines:
    """For a log: a line now and then, in place of a bar."""

    def __init__(self) -> None:
        self._total = self._done = 0
        self._started = self._told = time.monotonic()

    def planned(self, calls: int) -> None:
        self._total, self._started = calls, time.monotonic()
        if calls:
            note(f"Asking Jev: {calls:,} call{'s' * (calls != 1)} to make.")

    def advance(self, calls: int) -> None:
        self._done += calls
        if (now := time.monotonic()) - self._told > _SECONDS_BETWEEN_LINES:
            self._told, rate = now, self._done / max(now - self._started, 0.001)
            left = (self._total - self._done) / rate
            note(f"{self._done:,} of {self._total:,} calls, {rate:.1f} a second, about {left:,.0f} s left.")
