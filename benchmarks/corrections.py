"""What correcting a label costs, in stored data and in time up to the new report, with three questions."""

import argparse
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import create_engine, text

from app.core.settings import Settings
from benchmarks.search import indexed
from benchmarks.servers import databases, new_server, timed
from benchmarks.tables import print_table, print_targets
from tests.live import Live
from tests.team import eventually, jsonl, tickets

CORRECTIONS, GROWTH_ROWS, SMALL = 20, 5_000, 1_000
Run = dict[str, Any]


@contextmanager
def finished_run(database: str, rows: int) -> Iterator[tuple[Live, Run]]:
    with new_server(database) as live:
        live.serve()
        first = live.run(tickets(1))
        (file := live.folder / "tickets.jsonl").write_bytes(jsonl(tickets(rows)))
        filling = [sys.executable, "-m", "benchmarks.cached_answers", str(first["id"]), str(file)]
        subprocess.run(filling, env=live.environment, check=True)
        dataset = live.upload("/projects/desk/datasets", file.read_bytes())
        wanted = {"dataset_id": dataset["id"], "question_set_id": first["question_set_id"], "model": live.jev.version}
        run = live.post("/projects/desk/runs", wanted)
        eventually(lambda: live.get(f"/runs/{run['id']}")["status"] == "done", 3600, every=0.5)
        # Or the search index, which is built in the background, would count as growth.
        eventually(lambda: indexed(live, dataset["id"]) == rows, 3600, every=0.5)
        yield live, run


def correction_times(live: Live, run: Run) -> list[float]:
    """Misses from all over the run, each changed to Jev's answer on the run that the last correction gave."""
    misses = live.get(f"/runs/{run['id']}/rows", question="team", outcome="wrong", limit=CORRECTIONS)["items"]
    right = live.get(f"/runs/{run['id']}/report")["questions"]["team"]["correct"]

    def correct(run: Run, miss: dict[str, Any]) -> tuple[Run, dict[str, Any]]:
        change = {"question": "team", "label": miss["questions"]["team"]["predicted"], "reason": "Read it again"}
        run = live.post(f"/runs/{run['id']}/rows/{miss['position']}/label", change)
        return run, live.get(f"/runs/{run['id']}/report")

    times = []
    for made, miss in enumerate(misses, 1):
        seconds, (run, report) = timed(correct, run, miss)
        assert (report["partial"], report["questions"]["team"]["correct"]) == (False, right + made)
        times.append(seconds)
    assert len(times) == CORRECTIONS
    return times


def stored_bytes(live: Live) -> int:
    """The pages in use by every table and index, and on Postgres by none of the server's own."""
    folder, url = (live.environment[f"JEVBOARD_{name}"] for name in ("DATA_DIR", "DATABASE_URL"))
    engine = create_engine(Settings(data_dir=folder, database_url=url or None).database, isolation_level="AUTOCOMMIT")
    pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
    size = f"SELECT (page_count - freelist_count) * page_size FROM {pragmas}"
    with engine.connect() as connection:
        if url:
            connection.execute(text("VACUUM"))
            size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        stored = int(connection.scalar(text(size)))
    engine.dispose()
    return stored


def measure(database: str, large: int) -> None:
    with finished_run(database, GROWTH_ROWS) as (live, run):
        before = stored_bytes(live)
        correction_times(live, run)
        after = stored_bytes(live)
    seconds = {}
    for rows in (SMALL, large):
        with finished_run(database, rows) as (live, run):
            seconds[rows] = statistics.median(correction_times(live, run))
    growth, slower = after / before - 1, seconds[large] / seconds[SMALL]
    print_table(
        [database, "Measured"],
        [
            [f"{GROWTH_ROWS:,} rows and their run", f"{before / 1000:,.0f} KB"],
            [f"After {CORRECTIONS} corrections", f"{after / 1000:,.0f} KB"],
            *([f"A correction and its report, {rows:,} rows", f"{x * 1000:.0f} ms"] for rows, x in seconds.items()),
        ],
    )
    print_targets(
        [
            (f"{CORRECTIONS} corrections in {GROWTH_ROWS:,} rows add at most a tenth", f"{growth:.1%}", growth <= 0.1),
            (f"A correction in {large:,} rows: at most 3 times that in {SMALL:,}", f"{slower:.2f}", slower <= 3),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", help="SQLite, Postgres or both")
    parser.add_argument("--rows", type=int, default=100_000, help="of the long run")
    chosen = parser.parse_args()
    for database in chosen.databases or databases():
        measure(database, chosen.rows)


if __name__ == "__main__":
    main()
