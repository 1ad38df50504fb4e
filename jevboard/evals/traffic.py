"""Whether production traffic has shifted from what a gate was measured on. It needs no labels.

Decisions are looked at in windows that do not overlap. Steady traffic raises a false alert with a chance of at most 5%,
for as long as a revision is served. 3% of that is the chance that the measured rows misstated a share beyond its exact
bounds. The k-th look spends 1 / (k (k + 1)) of the other 2%, which adds up to all of it however many looks there are.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from jevboard.evals.contract import FileGate
from jevboard.evals.significance import binomial_rise, fisher_rise

Mix = Mapping[str, Mapping[str, int]]  # how often each answer was given, by question

WINDOW = 500
_SPANS = (1, 2, 4, 8, 16, 32)  # of windows, so that a small shift is seen too
KEPT_WINDOWS = _SPANS[-1]
COVERAGE, MISSING, WORDING = "coverage", "missing", "wording"

# How the 3% for the measured rows, and the 2% for the looks, are divided among the shares.
_COVERAGE_DOUBT, _MIX_DOUBT = 0.02, 0.01
_COVERAGE_LOOKS, _MISSING_LOOKS, _MIX_LOOKS = 0.01, 0.005, 0.005

_A_TENTH, _THREEFOLD = 0.1, 3
_BACK = 0.75  # of the distance that can raise an alert, so that an alert does not flap
_FEWEST_TO_RECOVER = 30
_MOST_ANSWERS = 300  # of one question in one window, where a file has no definitions to limit them
_MOST_REASONS = 5
_BIAS_LEVEL = 0.001


class Window(NamedTuple):
    """The counts of some traffic.

    `reworded` of the `decisions` asked another wording. Of the rest, `covered` passed the gate and `unanswered` had no
    usable answer. `lost` counts further decisions, which never arrived.
    """

    decisions: int = 0
    covered: int = 0
    unanswered: int = 0
    reworded: int = 0
    lost: int = 0
    answers: Mix = {}  # noqa: RUF012 (it is never changed)

    @classmethod
    def total(cls, windows: Iterable["Window"]) -> "Window":
        *numbers, mixes = zip(cls(), *windows, strict=True)
        answers: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for mix in mixes:
            for qid, names in mix.items():
                answers[qid].update(names)
        return cls._make([*map(sum, numbers), {qid: dict(n.most_common(_MOST_ANSWERS)) for qid, n in answers.items()}])

    @property
    def size(self) -> int:
        return self.decisions + self.lost

    @property
    def judged(self) -> int:
        return self.decisions - self.reworded


class Band(NamedTuple):
    """A range of shares, which includes both of its ends."""

    low: float
    high: float

    def side(self, hits: int, n: int) -> int:
        """Give -1 for a share under the band, 1 for one over it, and 0 for one within it or of nothing."""
        return (hits > self.high * n + 1e-9) - (hits < self.low * n - 1e-9)


@dataclass(frozen=True)
class TrackedShare:
    """A share of the traffic.

    It has shifted once it is outside `allowed`, and beyond chance outside `likely`. It is back once it is within
    `usual`. `looks_doubt` is the chance that it may spend on all looks together, on each side.
    """

    name: str
    count: Callable[[Window], tuple[int, int]]
    describe: Callable[[Window], str]
    allowed: Band
    likely: Band
    usual: Band
    looks_doubt: float

    def has_shifted(self, total: Window, side: int, level: float) -> bool:
        hits, n = self.count(total)
        if self.allowed.side(hits, n) != side:
            return False
        if side > 0:
            return binomial_rise(hits, n, self.likely.high) <= level
        return binomial_rise(n - hits, n, 1 - self.likely.low) <= level

    def is_back(self, total: Window) -> bool:
        hits, n = self.count(total)
        return n >= _FEWEST_TO_RECOVER and not self.usual.side(hits, n)


class Finding(NamedTuple):
    """`reasons` says what this look found. `shifted` has each share that is not back yet, with the windows it took."""

    reasons: list[str]
    shifted: dict[str, int]


def look_at(
    windows: Sequence[Window], look: int, shares: Sequence[TrackedShare], shifted: Mapping[str, int]
) -> Finding:
    """Test the windows, which end with the newest. It is the revision's `look`-th look, counting from 1.

    A share can shift only while the newest window shows it, so that older windows raise nothing by themselves. A share
    in `shifted` is back only over as many windows as it took to see its shift.
    """
    newest, reasons, still = windows[-1], [], {}
    sides = [share.usual.side(*share.count(newest)) for share in shares]
    totals = _totals(windows) if shifted or any(sides) else {}
    for share, side in zip(shares, sides, strict=True):
        level = share.looks_doubt / (look * (look + 1)) / len(_SPANS)
        span = next((span for span, total in totals.items() if side and share.has_shifted(total, side, level)), None)
        if span:
            reasons.append(share.describe(totals[span]))
            still[share.name] = span
        elif (took := shifted.get(share.name)) and (side or not share.is_back(totals[min(took, max(totals))])):
            still[share.name] = took
    return Finding(reasons[:_MOST_REASONS], still)


def tracked_shares(leading: Sequence[FileGate], mix: Mix) -> list[TrackedShare]:
    """List the shares to watch, given the gates that a row must pass and the usual mix of answers."""
    a_tenth = Band(0, _A_TENTH)
    shares = [_coverage(leading)] if leading else []
    shares += [
        TrackedShare(MISSING, _count_missing, _describe_missing, a_tenth, a_tenth, a_tenth, _MISSING_LOOKS),
        # Another wording never comes by chance.
        TrackedShare(WORDING, lambda w: (w.reworded, w.decisions), _describe_wording, a_tenth, Band(0, 0), a_tenth, 0),
    ]
    sides = 2 * sum(map(len, mix.values()))
    for qid, names in mix.items():
        if rows := sum(names.values()):
            shares += [_answer(qid, name, hits, rows, sides) for name, hits in names.items()]
    return shares


def unlike_traffic(covered: int, rows: int, passed: int, decisions: int) -> bool:
    """Say whether labeled rows fall under a gate far more often than the decisions of the same days did."""
    if not rows or covered * decisions >= (1 - _A_TENTH) * passed * rows:
        return False
    return fisher_rise(decisions - passed, decisions, rows - covered, rows) <= _BIAS_LEVEL


def _totals(windows: Sequence[Window]) -> dict[int, Window]:
    spans = [span for span in _SPANS if span < 2 * len(windows)]
    newest_first = windows[::-1]
    parts = (Window.total(newest_first[span // 2 : span]) for span in spans)
    return dict(zip(spans, accumulate(parts, lambda *two: Window.total(two)), strict=True))


def _coverage(leading: Sequence[FileGate]) -> TrackedShare:
    """Watch the share that passes every leading gate. Where there are several, the file gives only a range for it."""

    def together(each: Sequence[Band]) -> Band:
        return Band(max(0.0, 1 - sum(1 - band.low for band in each)), min(band.high for band in each))

    doubt = _COVERAGE_DOUBT / (2 * len(leading))
    published = together([Band(gate.handled, gate.handled) for gate in leading])
    likely = together([_exact_bounds(round(gate.handled * gate.rows), gate.rows, doubt) for gate in leading])
    allowed = Band((1 - _A_TENTH) * published.low, (1 + _A_TENTH) * published.high)
    then = " to ".join(dict.fromkeys(f"{end:.1%}" for end in published))

    def describe(total: Window) -> str:
        return (
            f"{total.covered / total.judged:.1%} of the last {total.judged:,} decisions passed the gate, "
            f"against {then} when it was published."
        )

    usual = _usual(published, allowed, likely)
    return TrackedShare(
        COVERAGE, lambda w: (w.covered, w.judged), describe, allowed, likely, usual, _COVERAGE_LOOKS / 2
    )


@lru_cache(maxsize=4096)
def _answer(qid: str, name: str, hits: int, rows: int, sides: int) -> TrackedShare:
    share = hits / rows

    def count(window: Window) -> tuple[int, int]:
        names = window.answers.get(qid, {})
        return names.get(name, 0), sum(names.values())

    def describe(total: Window) -> str:
        given, n = count(total)
        return f"{given / n:.1%} of the last {n:,} answers to {qid} were {name}, against {share:.1%} before."

    allowed = Band(max(share - _A_TENTH, share / _THREEFOLD), min(share + _A_TENTH, share * _THREEFOLD))
    likely = _exact_bounds(hits, rows, _MIX_DOUBT / sides)
    usual = _usual(Band(share, share), allowed, likely)
    return TrackedShare(f"{qid}: {name}", count, describe, allowed, likely, usual, _MIX_LOOKS / sides)


def _usual(published: Band, allowed: Band, likely: Band) -> Band:
    return Band(
        published.low - _BACK * (published.low - min(allowed.low, likely.low)),
        published.high + _BACK * (max(allowed.high, likely.high) - published.high),
    )


def _count_missing(window: Window) -> tuple[int, int]:
    return window.unanswered + window.lost, window.judged + window.lost


def _describe_missing(total: Window) -> str:
    parts = (total.unanswered, "had no usable answer"), (total.lost, "were lost on the way")
    said = " and ".join(f"{count:,} {what}" for count, what in parts if count)
    return f"Of the last {total.judged + total.lost:,} decisions, {said}."


def _describe_wording(total: Window) -> str:
    return f"{total.reworded:,} of the last {total.decisions:,} calls asked another wording than was measured."


def _exact_bounds(hits: int, n: int, doubt: float) -> Band:
    """Give Clopper and Pearson's bounds, each of which is wrong with a chance of at most `doubt`."""
    from scipy.special import betaincinv  # a third of a second to import

    low = float(betaincinv(hits, n - hits + 1, doubt)) if hits else 0.0
    return Band(low, 1 - float(betaincinv(n - hits, hits + 1, doubt)) if hits < n else 1.0)
