"""Whether production traffic has shifted from what a gate was measured on. It needs no labels.

Decisions are looked at in windows that do not overlap. Steady traffic raises a false alert with a chance of at most 5%,
for as long as a revision is served. 3% of that is the chance that the published rows overstated the coverage beyond its
lower bound. The k-th look spends 1 / (k (k + 1)) of the other 2%, which adds up to all of it however many there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from jevboard.evals.contract import FileGate
from jevboard.evals.drift import COVERAGE_KEPT, MOST_UNANSWERED
from jevboard.evals.significance import binomial_rise, fisher_rise

WINDOW = 500
_SPANS = (1, 2, 4, 8, 16, 32)  # of windows, so that a small shift is seen too
KEPT_WINDOWS = _SPANS[-1]
_PUBLISHED_DOUBT, _LOOKS_DOUBT = 0.03, 0.02
_RECOVERED = 0.95  # of the published coverage: above what raises an alert, so that it does not flap
_MOST_REWORDED = 0.1
_BIAS_LEVEL = 0.001


class Window(NamedTuple):
    """`reworded` of the `decisions` asked another wording. The other counts are of the rest."""

    decisions: int = 0
    acted: int = 0
    unanswered: int = 0
    reworded: int = 0

    @classmethod
    def total(cls, windows: Sequence[Sequence[int]]) -> "Window":
        return cls(*map(sum, zip(*windows, strict=True)))

    @property
    def judged(self) -> int:
        return self.decisions - self.reworded

    @property
    def answered(self) -> int:
        return self.judged - self.unanswered


@dataclass(frozen=True)
class Expected:
    """The share of answered rows that a file acts on, and the least that its rows leave likely."""

    coverage: float
    least: float

    @classmethod
    def of(cls, leading: Sequence[FileGate]) -> "Expected | None":
        """Of several gates that a row must pass, only the share that passes them all at worst is known."""
        if not leading:
            return None
        doubt = _PUBLISHED_DOUBT / len(leading)
        least = 1 - sum(1 - _lower_bound(gate.covered, gate.rows, doubt) for gate in leading)
        return cls(max(0.0, 1 - sum(1 - gate.handled for gate in leading)), max(0.0, least))


def shifts(windows: Sequence[Window], look: int, expected: Expected | None) -> list[str]:
    """What has shifted, in words. `windows` end with the newest, which is the revision's `look`-th, from 1."""
    level = _LOOKS_DOUBT / (look * (look + 1)) / (2 * len(_SPANS))
    totals = [Window.total(windows[-span:]) for span in _SPANS if span < 2 * len(windows)]
    fewer = (
        f"{total.acted / total.answered:.1%} of the last {total.answered:,} answered decisions were acted on, "
        f"against {expected.coverage:.1%} when the gate was published."
        for total in totals
        if expected
        and total.acted < COVERAGE_KEPT * expected.coverage * total.answered
        and binomial_rise(total.answered - total.acted, total.answered, 1 - expected.least) <= level
    )
    unanswered = (
        f"{total.unanswered:,} of the last {total.judged:,} decisions had no usable answer."
        for total in totals
        if binomial_rise(total.unanswered, total.judged, MOST_UNANSWERED) <= level
    )
    newest = windows[-1]
    reworded = f"{newest.reworded:,} of the last {newest.decisions:,} calls asked another wording than was measured."
    found = next(fewer, None), next(unanswered, None), reworded * _is_reworded(newest)
    return [reason for reason in found if reason]


def is_usual(window: Window, expected: Expected | None) -> bool:
    """Whether a window ends an alert."""
    covered = expected is None or window.acted >= _RECOVERED * expected.coverage * window.answered
    return covered and window.unanswered <= MOST_UNANSWERED * window.judged and not _is_reworded(window)


def unlike_traffic(covered: int, rows: int, acted: int, decisions: int) -> bool:
    """Whether labeled rows fall under a gate far more often than the decisions of the same days did."""
    if not rows or covered * decisions >= COVERAGE_KEPT * acted * rows:
        return False
    return fisher_rise(decisions - acted, decisions, rows - covered, rows) <= _BIAS_LEVEL


def _is_reworded(window: Window) -> bool:
    return window.reworded > _MOST_REWORDED * window.decisions


@lru_cache(maxsize=1024)
def _lower_bound(hits: int, n: int, doubt: float) -> float:
    """Clopper and Pearson's."""
    from scipy.special import betaincinv  # a third of a second to import

    return float(betaincinv(hits, n - hits + 1, doubt)) if hits else 0.0
