"""The traffic alert: how often steady traffic raises it, and how soon a shift does."""

import argparse

import numpy as np

from benchmarks.tables import print_table, print_targets
from jevboard.evals.contract import FileGate
from jevboard.evals.traffic import KEPT_WINDOWS, WINDOW, Window, look_at, tracked_shares

MOST_FALSE = 0.05
_UNANSWERED = 0.02
# The measured rows, the true coverage, the number of options, and the looks in a year.
STEADY = [(100, 0.3, 2, 365), (400, 0.6, 5, 365), (1000, 0.8, 77, 365), (400, 0.6, 5, 8760)]


def first_alert(
    random: np.random.Generator, rows: int, coverage: float, options: int, looks: int, change: float = 0.0
) -> float:
    """Count the decisions until an alert. The gate was measured on a sample of the traffic before its `change`."""
    shares = 1 / np.arange(1, options + 1)

    def drawn(size: int, covered_share: float) -> Window:
        covered, _, unanswered = random.multinomial(size, [covered_share, 1 - covered_share - _UNANSWERED, _UNANSWERED])
        answers = random.multinomial(size - unanswered, shares / shares.sum()).tolist()
        return Window(size, int(covered), int(unanswered), answers={"q": {str(i): n for i, n in enumerate(answers)}})

    measured = drawn(rows, coverage)
    figures = {"n": rows, "target": None, "rows": rows, "covered": measured.covered, "handled": measured.covered / rows}
    gate = FileGate(
        "q", "choice", ["q"], 0.8, 0.95, coverage, counted=True, provisional=False, certified=None, **figures
    )
    watched, windows = tracked_shares([gate], measured.answers), list[Window]()
    for look in range(1, looks + 1):
        windows = [*windows, drawn(WINDOW, coverage * (1 + change))][-KEPT_WINDOWS:]
        if look_at(windows, look, watched, {}).reasons:
            return look * WINDOW
    return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=500)
    trials, random = parser.parse_args().years, np.random.default_rng(0)
    lines, worst = [], 0.0
    for rows, coverage, options, looks in STEADY:
        years = trials if looks < 1000 else trials // 10
        false = np.isfinite([first_alert(random, rows, coverage, options, looks) for _ in range(years)]).mean()
        caught = np.median([first_alert(random, rows, coverage, options, 100, -0.25) for _ in range(trials // 10)])
        lines.append([f"{rows:,}", f"{coverage:.0%}", f"{options}", f"{looks:,}", f"{years:,}", f"{false:.1%}"])
        lines[-1].append(f"{caught:,.0f}" if np.isfinite(caught) else "over 50,000")
        worst = max(worst, false)
    setup = ["Measured rows", "Coverage", "Options", "Looks a year", "Years"]
    print_table([*setup, "With a false alert", "Decisions to catch a fall of a quarter"], lines)
    print_targets([("Steady traffic alerts in at most 5% of years", f"{worst:.1%}", worst <= MOST_FALSE)])


if __name__ == "__main__":
    main()
