"""How time and memory grow with the rows, beside the floors and jev-eval. Three questions; needs Linux."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.floors import cached_run as running
from benchmarks.floors import exporting, importing
from benchmarks.search import indexed
from benchmarks.servers import counting_cpu, databases, jev_eval, jev_eval_run, new_server, peak_megabytes, timed
from benchmarks.tables import print_table, print_targets
from tests.live import Live, family
from tests.team import eventually, jsonl, tickets

EXPORTS = {"Export the rows as CSV": "rows.csv", "As JSONL": "rows.jsonl", "Export the cache": "cache.jsonl"}
FLOORED = ("Import", "Cached run", *EXPORTS)
MEMORY = "Peak memory of all processes, MB"
Figures = dict[str, float]
Target = tuple[str, str, bool]


def measure(
    database: str, file: Path, rows: int, *, huge: bool, with_floors: bool, with_peer: bool, cpu: bool
) -> Figures:
    """On a new server, so that nothing is warm from another size. A `huge` size is not compared."""
    with new_server(database) as live, ExitStack() as stack:
        server = live.serve()
        first = live.run(tickets(1))
        filling = [sys.executable, "-m", "benchmarks.cached_answers", str(first["id"]), str(file)]
        subprocess.run(filling, env=live.environment, check=True)

        figures: Figures = {}
        if cpu:
            stack.enter_context(counting_cpu(live.environment["JEVBOARD_DATABASE_URL"], family(server)))
        with file.open("rb") as content:
            figures["Import"], dataset = timed(live.upload, "/projects/desk/datasets", content)
        if cpu:  # or the work of building the search index would count in the steps beside it
            eventually(lambda: indexed(live, dataset["id"]) == rows, 3600, every=1)
        wanted = {"dataset_id": dataset["id"], "question_set_id": first["question_set_id"], "model": live.jev.version}
        runs = [timed(cached_run, live, wanted) for _ in range(3)]
        figures["Cached run"] = statistics.median(counted if cpu else lasted for counted, (lasted, _) in runs)
        (_, (_, other_id)), _, (_, (_, run_id)) = runs
        run = f"/runs/{run_id}"
        figures["First report"], report = timed(live.get, f"{run}/report")
        assert report["questions"]["team"]["n"] == rows
        figures["Report page"] = timed(download, live, run)[0]
        figures["Recommendation"] = statistics.median(recommendation(live, run, seed) for seed in range(5))
        for name, export in EXPORTS.items():
            figures[name] = median_of(3, download, live, f"/api/v1{run}/{export}")
        figures[MEMORY] = peak_megabytes(live)
        if with_floors:
            figures |= floors(live, file, run_id)
        if not huge:
            figures["Compare"] = median_of(3, live.get, "/compare", a=run_id, b=other_id)
        if with_peer:
            figures |= peer(live, run, rows)
        return figures


def median_of(times: int, work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    return statistics.median(timed(work, *arguments, **options)[0] for _ in range(times))


def cached_run(live: Live, wanted: dict[str, object]) -> tuple[float, int]:
    """The seconds by the server's own clock, and the run's id."""
    path = f"/runs/{live.post('/projects/desk/runs', wanted)['id']}"
    eventually(lambda: live.get(path)["status"] not in ("queued", "running"), 3600, every=0.5)
    run = live.get(path)
    assert (run["status"], run["calls"]) == ("done", 0), run
    began, ended = (datetime.fromisoformat(run[field]) for field in ("created_at", "finished_at"))
    return (ended - began).total_seconds(), run["id"]


def recommendation(live: Live, run: str, seed: int) -> float:
    seconds, made = timed(live.post, f"{run}/recommendations", {"target_accuracy": 0.95, "seed": seed}, 200)
    assert made["document"]
    return seconds


def download(live: Live, path: str, to: Path = Path(os.devnull)) -> None:
    """By default the bytes are dropped, so that the client's disk is no part of the figure."""
    with live.http.stream("GET", path) as response, to.open("wb") as file:
        file.writelines(response.raise_for_status().iter_bytes())


def floors(live: Live, file: Path, run_id: int) -> Figures:
    """On the server's own database, while it is idle."""
    database = live.environment["JEVBOARD_DATABASE_URL"] or live.folder / "data" / "jevboard.sqlite3"
    seconds = (
        timed(importing.import_rows, file, database)[0],
        timed(running.cached_run, database, run_id)[0],
        median_of(3, exporting.export_csv, database, run_id, live.folder / "floor"),
        median_of(3, exporting.export_jsonl, database, run_id, live.folder / "floor"),
        median_of(3, exporting.export_cache, database, run_id, live.folder / "floor"),
    )
    return {f"{name}: the floor": took for name, took in zip(FLOORED, seconds, strict=True)}


def peer(live: Live, run: str, rows: int) -> Figures:
    """jev-eval on the run's exported cache. Its run finds every answer there."""
    cache, calls = "peer.jsonl", len(live.jev.calls)
    download(live, f"/api/v1{run}/cache.jsonl", live.folder / cache)
    seconds, megabytes = jev_eval(live, "report", "--cache", cache)
    figures = {"jev-eval report": seconds, "jev-eval report, MB": megabytes}
    figures["jev-eval compare"] = jev_eval(live, "compare", cache, cache)[0]
    figures["jev-eval run, cached"] = jev_eval_run(live, tickets(rows), "--model", live.jev.version)
    assert len(live.jev.calls) == calls
    return figures


def targets(by_rows: dict[int, Figures]) -> list[Target]:
    """Ten times the rows may take 12 times as long from the first size to the second, and 11 times to the third."""

    def at_most(what: str, limit: float, ratio: float) -> Target:
        return f"{what}: at most {limit:.3g} times", f"{ratio:.1f}", ratio <= limit

    def growth(name: str, fewer: int, more: int, slack: float) -> Target:
        ratio = by_rows[more][name] / by_rows[fewer][name]
        return at_most(f"{name}, {more:,} rows beside {fewer:,}", slack * more / fewer, ratio)

    small, large, *others = by_rows
    figures = by_rows[large]
    found = [
        at_most(f"{name}, {large:,} rows beside the floor", 3, figures[name] / figures[f"{name}: the floor"])
        for name in FLOORED
    ]
    found += [growth(name, small, large, 1.2) for name in (*FLOORED, "Compare")]
    if "jev-eval report" in figures:
        faster = figures["jev-eval report"] / figures["First report"]
        found += [(f"The first report of {large:,} rows: 50 times jev-eval's speed", f"{faster:.0f}", faster >= 50)]
    for huge in others:
        slower, memory = by_rows[huge]["Recommendation"] / by_rows[small]["Recommendation"], by_rows[huge][MEMORY]
        found += [growth(name, large, huge, 1.1) for name in FLOORED]
        found += [at_most(f"Recommendation, {huge:,} rows beside {small:,}", 5, slower)]
        found += [(f"All processes together at {huge:,} rows: under 1 GB", f"{memory:.0f} MB", memory < 1000)]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", metavar="DATABASE", help="SQLite or Postgres; by default both")
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000, 1_000_000], help="two or three")
    parser.add_argument("--no-jev-eval", action="store_true", help="leave out jev-eval, which takes minutes")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    sizes = sorted(set(options.sizes))
    if len(sizes) < 2 or not set(options.databases) <= {"SQLite", "Postgres"}:
        parser.error("give at least two sizes, and SQLite or Postgres")
    large, of_peer = sizes[1], {}
    with tempfile.TemporaryDirectory() as folder:
        files = {rows: Path(folder, f"{rows}.jsonl") for rows in sizes}
        for rows, file in files.items():
            with file.open("wb") as out:
                out.writelines(jsonl(tickets(min(10_000, rows - at), at)) for at in range(0, rows, 10_000))
        for database in options.databases or databases():
            # jev-eval uses no database, so it is timed once.
            peer_at = None if options.no_jev_eval or of_peer else large
            by_rows = {
                n: measure(
                    database, file, n, huge=n > large, with_floors=n == large, with_peer=n == peer_at, cpu=options.cpu
                )
                for n, file in files.items()
            }
            of_peer |= {name: figure for name, figure in by_rows[large].items() if name.startswith("jev-eval")}
            by_rows[large] |= of_peer
            lines = (
                [name, *(f"{one[name]:.4g}" if name in one else "" for one in by_rows.values())]
                for name in by_rows[large]
            )
            print_table([f"{database}, seconds", *(f"{rows:,} rows" for rows in by_rows)], lines)
            print_targets(targets(by_rows))
            sys.stdout.flush()


if __name__ == "__main__":
    main()
