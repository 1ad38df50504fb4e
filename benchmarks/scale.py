"""How the service's time and memory grow from 10,000 rows to a million, with three questions. Needs Linux."""

import re
import statistics
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from benchmarks.servers import databases, jev_eval, jev_eval_run, new_server, timed
from benchmarks.tables import print_table, print_targets
from tests.live import Live
from tests.team import eventually, jsonl, tickets

SMALL, LARGE, HUGE = 10_000, 100_000, 1_000_000
GROWING = ("Import", "Cached run", "Compare", "Export the cache", "Export the rows as CSV")
Figures = dict[str, float]


def measure(database: str, rows: int) -> Figures:
    """On a new server, so that nothing is warm from another size."""
    with new_server(database) as live:
        server = live.serve()
        first = live.run(tickets(1))
        filling = [sys.executable, "-m", "benchmarks.cached_answers", str(first["id"]), str(rows)]
        subprocess.run(filling, env=live.environment, check=True)

        figures: Figures = {}
        figures["Import"], dataset = timed(live.upload, "/projects/desk/datasets", jsonl(tickets(rows)))
        wanted = {"dataset_id": dataset["id"], "question_set_id": first["question_set_id"], "model": live.jev.version}
        figures["Cached run"], run = cached_run(live, wanted)
        figures["First report"], report = timed(live.get, f"{run}/report")
        assert report["questions"]["team"]["n"] == rows
        figures["Report page"] = timed(download, live, run)[0]
        figures["Recommendation"] = statistics.median(recommendation(live, run, seed) for seed in range(9))
        status = Path(f"/proc/{server.pid}/status").read_text()
        figures["Peak memory, MB"] = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
        if rows < HUGE:
            a, b = (path.rpartition("/")[2] for path in (run, cached_run(live, wanted)[1]))
            figures["Compare"] = statistics.median(timed(live.get, "/compare", a=a, b=b)[0] for _ in range(5))
            for name, file in ("Export the rows as CSV", "rows.csv"), ("Export the cache", "cache.jsonl"):
                figures[name] = statistics.median(timed(download, live, f"/api/v1{run}/{file}")[0] for _ in range(3))
        if rows == LARGE:
            figures |= peer(live, rows)
        return figures


def cached_run(live: Live, wanted: dict[str, object]) -> tuple[float, str]:
    """The seconds by the server's own clock, and the run's path."""
    path = f"/runs/{live.post('/projects/desk/runs', wanted)['id']}"
    eventually(lambda: live.get(path)["status"] not in ("queued", "running"), 3600, every=0.5)
    run = live.get(path)
    assert (run["status"], run["calls"]) == ("done", 0), run
    began, ended = (datetime.fromisoformat(run[field]) for field in ("created_at", "finished_at"))
    return (ended - began).total_seconds(), path


def recommendation(live: Live, run: str, seed: int) -> float:
    seconds, made = timed(live.post, f"{run}/recommendations", {"target_accuracy": 0.95, "seed": seed}, 200)
    assert made["document"]
    return seconds


def download(live: Live, path: str) -> None:
    with live.http.stream("GET", path) as response, (live.folder / "download").open("wb") as file:
        file.writelines(response.raise_for_status().iter_bytes())


def peer(live: Live, rows: int) -> Figures:
    """jev-eval on the cache that was just exported. Its run finds every answer there."""
    cache, calls = (live.folder / "download").rename(live.folder / "peer.jsonl").name, len(live.jev.calls)
    seconds, megabytes = jev_eval(live, "report", "--cache", cache)
    figures = {"jev-eval report": seconds, "jev-eval report, MB": megabytes}
    figures["jev-eval compare"] = jev_eval(live, "compare", cache, cache)[0]
    figures["jev-eval run, cached"] = jev_eval_run(live, tickets(rows), "--model", live.jev.version)
    assert len(live.jev.calls) == calls
    return figures


def targets(by_rows: dict[int, Figures]) -> list[tuple[str, str, bool]]:
    small, large, huge = by_rows.values()
    faster = large["jev-eval report"] / large["First report"]
    slower = huge["Recommendation"] / small["Recommendation"]
    growth = {name: large[name] / small[name] for name in GROWING}
    return [
        (f"The first report of {LARGE:,} rows is 50 times faster than jev-eval's", f"{faster:.0f} times", faster >= 50),
        (f"A recommendation at {HUGE:,} rows takes at most 5 times that at {SMALL:,}", f"{slower:.1f}", slower <= 5),
        *((f"{name} at {LARGE:,} rows: at most 12 times", f"{x:.1f}", x <= 12) for name, x in growth.items()),
        (f"Under 1 GB at {HUGE:,} rows", f"{huge['Peak memory, MB']:.0f} MB", huge["Peak memory, MB"] < 1000),
    ]


def main() -> None:
    for database in sys.argv[1:] or databases():
        by_rows = {rows: measure(database, rows) for rows in (SMALL, LARGE, HUGE)}
        print_table(
            [f"{database}, seconds", *(f"{rows:,} rows" for rows in by_rows)],
            (
                [name, *(f"{one[name]:.3g}" if name in one else "" for one in by_rows.values())]
                for name in by_rows[LARGE]
            ),
        )
        print_targets(targets(by_rows))


if __name__ == "__main__":
    main()
