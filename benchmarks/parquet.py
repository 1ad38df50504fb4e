"""Importing the same rows from Parquet and from JSONL, through the API."""

import argparse
import io
import statistics

import pyarrow
import pyarrow.parquet

from benchmarks.servers import databases, new_server, timed
from benchmarks.tables import print_targets
from tests.team import jsonl, tickets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--times", type=int, default=3)
    options = parser.parse_args()

    rows, parquet = tickets(options.rows), io.BytesIO()
    flat = [{"text": row["state"], **row["labels"], **row.get("meta", {})} for row in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(flat), parquet)
    files = {"JSONL": jsonl(rows), "Parquet": parquet.getvalue()}
    del rows, flat

    targets = []
    for database in databases():
        seconds: dict[str, list[float]] = {name: [] for name in files}
        with new_server(database) as live:
            live.serve()
            asked = live.run(tickets(1))["question_set_id"]
            for _ in range(options.times):
                for name, content in files.items():
                    took, dataset = timed(
                        live.upload, "/projects/desk/datasets", content, "rows", question_set_id=asked
                    )
                    assert dataset["rows"] == options.rows
                    seconds[name].append(took)
        ours, floor = statistics.median(seconds["Parquet"]), statistics.median(seconds["JSONL"])
        measured = f"{ours / floor:.2f}× ({ours:.1f} s and {floor:.1f} s for {options.rows:,} rows)"
        targets.append((f"A Parquet import is no slower than JSONL, on {database}", measured, ours <= floor))
    print_targets(targets)


if __name__ == "__main__":
    main()
