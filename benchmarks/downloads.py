"""Downloading every decision in each format, beside a plain script, and counting them all by a slice.

All the data is synthetic. Times are the CPU time of the server, its worker, the database and the receiver.
"""

import argparse
from functools import partial

from benchmarks.floors.decisions import export
from benchmarks.production import SMALL, bodies, grow, send, wait_for_index
from benchmarks.servers import counting_cpu, databases, new_server, peak_megabytes, timed
from benchmarks.tables import print_targets
from tests.live import Live, family
from tests.monitoring.production.traffic import P
from tests.team import tickets


def download(live: Live, suffix: str) -> int:
    with live.http.stream("GET", f"/api/v1{P}/decisions.{suffix}", timeout=3600) as response:
        return sum(map(len, response.raise_for_status().iter_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", help="SQLite, Postgres or both")
    parser.add_argument("--decisions", type=int, default=5_000_000)
    options = parser.parse_args()
    for database in options.databases or databases():
        with new_server(database, rate_limit=2000) as live:
            server, url = live.serve(), live.environment["JEVBOARD_DATABASE_URL"]
            live.publish(live.run(tickets(400)), target_accuracy=0.85)
            send(live, bodies(live))
            grow(live, options.decisions // SMALL)
            wait_for_index(live)
            stored, targets = url or live.folder / "data" / "jevboard.sqlite3", []
            with counting_cpu(url, family(server)):
                for suffix in ("jsonl", "csv", "parquet"):
                    seconds, size = timed(download, live, suffix)
                    floor, _ = timed(export, stored, file := live.folder / f"floor.{suffix}")
                    file.unlink()
                    measured = f"{seconds / floor:.1f} ({seconds:.1f} s, {size / 1e6:,.0f} MB)"
                    targets.append((f"{suffix}: at most 3 times the floor", measured, seconds <= 3 * floor))
                sliced = partial(live.call, "GET", P + "/decisions/slices?slice=source", 200, timeout=600)
                slicing = timed(sliced)[0]
            peak = peak_megabytes(live)
            print(f"{database}, {options.decisions:,} decisions. Counting all by a slice takes {slicing:.2f} s.")
            print_targets([*targets, ("All its processes under 1 GB", f"{peak:.0f} MB", peak < 1000)])


if __name__ == "__main__":
    main()
