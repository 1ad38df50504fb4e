"""How long the next item of a labeling queue takes, in a short run and in a long one."""

import argparse
import statistics

from benchmarks.corrections import finished_run
from benchmarks.servers import databases, timed
from benchmarks.tables import print_table, print_targets
from tests.live import Live
from tests.runs.queues.steps import Person

SMALL = 1_000
KINDS = {"blind": True, "with answers": False}


def work_a_queue(live: Live, run_id: int, size: int, blind: bool) -> tuple[float, float]:
    """The median seconds for the next item, and those for finishing."""
    person = Person(live.http, live.post("/projects/desk/queues", {"run_id": run_id, "size": size, "blind": blind}))
    times = []
    for _ in range(size):
        seconds, item = timed(person.next)
        person.say(item)
        times.append(seconds)
    finishing, finished = timed(live.post, f"{person.path}/finish")
    assert finished["labeled"] == size
    return statistics.median(times), finishing


def measure(database: str, large: int, size: int) -> None:
    seconds = {}
    for rows in (SMALL, large):
        with finished_run(database, rows) as (live, run):
            for kind, blind in KINDS.items():
                seconds[rows, kind] = work_a_queue(live, run["id"], size, blind)
    print_table(
        [database, "The next item", f"Finishing {size:,}"],
        [[f"{rows:,} rows, {kind}", f"{a * 1000:.1f} ms", f"{b:.2f} s"] for (rows, kind), (a, b) in seconds.items()],
    )
    ratios = {kind: seconds[large, kind][0] / seconds[SMALL, kind][0] for kind in KINDS}
    print_targets(
        (f"The next item in {large:,} rows, {kind}: at most twice that in {SMALL:,}", f"{ratio:.2f}", ratio <= 2)
        for kind, ratio in ratios.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", help="SQLite, Postgres or both")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the long run")
    parser.add_argument("--size", type=int, default=400, help="of each queue")
    chosen = parser.parse_args()
    for database in chosen.databases or databases():
        measure(database, chosen.rows, chosen.size)


if __name__ == "__main__":
    main()
