"""How long a search for a rare word takes, in a small dataset and in a large one. The rows are synthetic."""

import argparse
import json
import statistics
import time

import httpx

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset
from app.data.datasets import search
from benchmarks.production import use_database_of
from benchmarks.servers import databases, new_server, timed
from benchmarks.tables import print_table, print_targets
from tests.live import Live
from tests.team import eventually, tickets

SMALL = 10_000
# The last two are made of trigrams that thousands of other rows have.
RARE = {"A word in a state": "quetzal", "An address in meta": "customer4321@example.com", "A number": "ticket 7654 "}
BUILT = "Indexed after the import, s"


def upload(live: Live, rows: int) -> int:
    file = live.folder / "rows.jsonl"
    with file.open("w") as lines:
        for start in range(0, rows, SMALL):
            for number, row in enumerate(tickets(min(SMALL, rows - start), start), start):
                row["state"] += " quetzal" * (number == rows // 2)
                row["meta"]["customer"] = f"customer{number}@example.com"
                lines.write(json.dumps(row) + "\n")
    with file.open("rb") as content:
        return live.upload(live.project() + "/datasets", content)["id"]


def indexed(live: Live, dataset_id: int) -> int:
    use_database_of(live)
    with transaction() as session:
        return search.index().indexed(session, session.get_one(Dataset, dataset_id))


def measure(database: str, rows: int) -> dict[str, float]:
    with new_server(database) as live:
        live.serve()
        live.http.timeout = httpx.Timeout(3600)
        dataset = upload(live, rows)
        figures = {BUILT: timed(eventually, lambda: indexed(live, dataset) == rows, 3600, 0.5)[0]}
        time.sleep(3)  # Postgres gathers its statistics after the last batch
        for name, words in RARE.items():
            tries = [timed(live.get, f"/datasets/{dataset}/rows", text=words) for _ in range(15)]
            assert {page["total"] for _, page in tries} == {1}
            figures[f"{name}, ms"] = 1000 * statistics.median(seconds for seconds, _ in tries)
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", help="SQLite, Postgres or both")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large dataset")
    chosen = parser.parse_args()
    for database in chosen.databases or databases():
        small, large = measure(database, SMALL), measure(database, chosen.rows)
        print_table(
            [database, f"{SMALL:,} rows", f"{chosen.rows:,} rows"],
            [[name, f"{small[name]:.1f}", f"{large[name]:.1f}"] for name in small],
        )
        ratios = {name: large[f"{name}, ms"] / small[f"{name}, ms"] for name in RARE}
        print_targets(
            (f"{name}: at most 10 times as long", f"{ratio:.1f}", ratio <= 10) for name, ratio in ratios.items()
        )


if __name__ == "__main__":
    main()
