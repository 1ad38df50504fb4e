"""Searching decisions and previewing an erasure, with ten times the decisions and then ten times the projects.

All the data is synthetic. Times are medians through the API, once the text index is built.
"""

import argparse
import statistics
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import psutil

from benchmarks.production import SMALL, bodies, grow, send, wait_for_index
from benchmarks.servers import counting_cpu, databases, new_server, timed
from benchmarks.tables import print_targets
from tests.live import Live
from tests.monitoring.production.traffic import P, sure
from tests.team import tickets

ADDRESS, OTHER_PROJECTS = "kim.lee@example.com", 5
SEARCHES: dict[str, dict[str, Any]] = {
    "A rare word": {"text": ADDRESS},
    "A word in one decision of 2,000": {"text": "ticket 1234 "},
    "A word in half of them": {"text": "billing"},
    "By answer": {"question": "team", "answer": "billing"},
    "Escalated only": {"act": False},
    "A rare slice": {"slice": "customer", "slice_value": ADDRESS},
    "A common slice": {"slice": "source", "slice_value": "chat"},
}
PREVIEW = "The erasure preview"


def median_ms(request: Callable[[], Any]) -> float:
    return 1000 * statistics.median(timed(request)[0] for _ in range(15))


def preview_ms(live: Live) -> float:
    preview = partial(live.post, P + "/erasures", {"text": ADDRESS, "dry_run": True}, 200)
    assert preview()["decisions"] == 1
    return median_ms(preview)


def measure(live: Live) -> dict[str, float]:
    wait_for_index(live)
    times = {
        name: median_ms(partial(live.get, P + "/decisions", count_all=False, **filters))
        for name, filters in SEARCHES.items()
    }
    sliced = partial(live.get, P + "/decisions/slices", slice="source", count_all=False)
    times["The table of slices"] = median_ms(sliced)
    return times | {PREVIEW: preview_ms(live)}


def add_projects(live: Live, numbers: range) -> None:
    """Give each new project 400 rows and 1,000 decisions."""
    for number in numbers:
        live.dataset(tickets(400), slug := f"other-{number}")
        live.post(f"/projects/{slug}/decisions", {"decisions": sure(0.9, 1000, state="Where is my refund?")}, 200)
    wait_for_index(live)


def target(name: str, before: float, after: float) -> tuple[str, str, bool]:
    return (
        f"{name}: at most 3 times",
        f"{after / before:.1f} ({before:.0f} ms, then {after:.0f} ms)",
        after <= 3 * before,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", help="SQLite, Postgres or both")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    for database in options.databases or databases():
        with new_server(database, rate_limit=2000) as live, ExitStack() as stack:
            web = psutil.Process(live.serve().pid)
            if options.cpu:
                stack.enter_context(counting_cpu(live.environment["JEVBOARD_DATABASE_URL"], [web]))
            live.publish(live.run(tickets(400)), target_accuracy=0.85)
            send(live, bodies(live))
            live.post(P + "/decisions", {"decisions": sure(0.9, meta={"customer": ADDRESS})}, 200)
            add_projects(live, range(OTHER_PROJECTS))
            small = measure(live)
            grow(live, 10)
            large = measure(live)
            targets = [target(name, small[name], large[name]) for name in small]
            add_projects(live, range(OTHER_PROJECTS, 10 * OTHER_PROJECTS))
            targets.append(target(f"{PREVIEW}, with ten times the other projects", large[PREVIEW], preview_ms(live)))
            print(f"{database}, from {SMALL:,} decisions to {10 * SMALL:,}")
            print_targets(targets)


if __name__ == "__main__":
    main()
