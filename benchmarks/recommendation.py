"""How long a recommendation with 1,000 resamples takes on 10,000 rows and three questions."""

import argparse
import compileall
import json
import random
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.recorded import Record, recorded
from benchmarks.tables import print_table, print_targets
from jevboard.evals.contract import Document, build_document, gates_in
from jevboard.evals.goals import Goal
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.recommend import recommend
from jevboard.formats.cache_outcomes import read_cache

ROWS = 10_000
# The three questions and the composite all have a gate within this budget, so that all four are resampled.
ESCALATION = 0.3
REPEATS = 5
LEAST_SPEEDUP = 100


def enlarged(records: list[Record], rows: int) -> list[Record]:
    """Rows drawn from the recorded ones, each as a state of its own."""
    by_row: dict[int, list[Record]] = {}
    for record in records:
        by_row.setdefault(record["row"], []).append(record)
    drawn = random.Random(0).choices(list(by_row.values()), k=rows)
    own = ({"row": row, "state_hash": f"{row:016x}", "call": f"{row:016x}"} for row in range(rows))
    return [record | fields for fields, row in zip(own, drawn, strict=True) for record in row]


def read(cache: Path) -> Outcomes:
    with cache.open("rb") as file:
        return read_cache(file).outcomes


def in_process(outcomes: Outcomes) -> Document:
    # A copy has none of the original's cached properties.
    evidence, goal = replace(outcomes).evidence(), Goal.model_validate({"max_escalation": ESCALATION})
    return build_document(evidence, goal, recommend(evidence, goal))


def command(program: str, cache: Path) -> Document:
    out = cache.with_name("thresholds.json")
    out.unlink(missing_ok=True)
    arguments = ["thresholds", "--cache", str(cache), "--max-escalation", str(ESCALATION), "--out", str(out)]
    script = Path(sysconfig.get_path("scripts"), program)
    subprocess.run([script, *arguments], check=True, capture_output=True, cwd=cache.parent)
    document: Document = json.loads(out.read_bytes())
    return document


def timed(work: Callable[[], Document], repeats: int) -> tuple[float, Document]:
    """The median seconds, and the file that the work made."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        document = work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), document


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS)
    records = enlarged(recorded("support-tickets"), parser.parse_args().rows)
    for package in ("app", "jevboard"):  # pip has compiled jev-eval, as it would a wheel of ours
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "run.jsonl")
        cache.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        outcomes = read(cache)
        ours = {
            "in process, from scored answers": timed(lambda: in_process(outcomes), REPEATS),
            "in process, from the cache file": timed(lambda: in_process(read(cache)), REPEATS),
        }
        try:
            ours["`jevboard thresholds`, the whole command"] = timed(lambda: command("jevboard", cache), REPEATS)
        except subprocess.CalledProcessError as error:
            print(f"`jevboard thresholds` failed, so it is not timed: {error.stderr.decode().splitlines()[-1]}\n")
        peer = timed(lambda: command("jev-eval", cache), 1)
    print_table(
        ["What", "Seconds", "Gates"],
        (
            [name, f"{seconds:.2f}", ", ".join(f"{gate.name} {gate.threshold:g}" for gate in gates_in(document))]
            for name, (seconds, document) in ({"`jev-eval thresholds`, the whole command": peer} | ours).items()
        ),
    )
    speedups = {name: peer[0] / seconds for name, (seconds, _) in ours.items()}
    print_targets(
        (f"{LEAST_SPEEDUP} times faster: {name}", f"{times:.0f} times", times >= LEAST_SPEEDUP)
        for name, times in speedups.items()
    )


if __name__ == "__main__":
    main()
