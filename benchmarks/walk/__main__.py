import argparse
import gc
import logging
import os
import re
import statistics
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass

from fastapi import FastAPI
from sqlalchemy import Engine, event

from app.server import features
from app.server.cli.service_support import loading_code
from app.server.web.factory import create_app
from benchmarks import walk
from benchmarks.servers import counting_cpu, databases, timed
from benchmarks.tables import print_table
from benchmarks.walk.sizes import DIMENSIONS, Dimension, grown_site
from benchmarks.walk.steps import Step, Unreached, listening, steps_of

# A step's own statements. Those of the app's background tasks run in another context, and are not counted.
_statements: ContextVar[list[object]] = ContextVar("statements")
_FEW_STATEMENTS = 10  # by which a step may differ for other reasons than size


@dataclass(frozen=True)
class Timing:
    """`usual` is the median of the times after the `first`, in milliseconds. `statements` are of the last time."""

    first: float
    first_statements: int
    usual: float
    statements: int
    size: int


@dataclass(frozen=True)
class Walk:
    """`unreached` gives the reason for each step that failed, and `left_out` names what has no step."""

    timings: dict[str, Timing]
    unreached: dict[str, str]
    left_out: list[str]


@event.listens_for(Engine, "before_cursor_execute", named=True)
def _count(statement: str, **_: object) -> None:
    _statements.get([]).append(statement)


def timing_of(step: Step, repeats: int) -> Timing:
    times, counts = [], []
    for _ in range(1 + repeats * step.repeatable):
        _statements.set(statements := [])
        seconds, size = timed(step.take)
        times.append(1000 * seconds)
        counts.append(len(statements))
    return Timing(times[0], counts[0], statistics.median(times[1:] or times), counts[-1], size)


def walk_at(app: FastAPI, database: str, dimension: Dimension, size: int, options: argparse.Namespace) -> Walk:
    timings, unreached = {}, {}
    with (
        grown_site(app, database, dimension, size) as (site, ids, folder),
        listening(site) as url,
        counting_cpu(os.environ["JEVBOARD_DATABASE_URL"]) if options.cpu else nullcontext(),
    ):
        steps, left_out = steps_of(site, ids | {"url": url}, folder, database)
        gc.collect()
        gc.freeze()  # or a collection of what built the server would land on some step
        for step in (each for each in steps if re.search(options.routes, each.name)):
            try:
                timings[step.name] = timing_of(step, options.repeats)
            except Unreached as reason:
                unreached[step.name] = str(reason)
    return Walk(timings, unreached, [name for name in left_out if re.search(options.routes, name)])


def print_worst(small: Walk, large: Walk, most: int) -> None:
    """Print the steps whose time grew most, and any other whose statements grew or whose response doubled."""
    pairs = [(name, small.timings[name], after) for name, after in large.timings.items() if name in small.timings]
    pairs.sort(key=lambda pair: pair[1].usual / pair[2].usual)
    rows = [
        [
            f"`{name}`",
            f"{after.usual / before.usual:.1f}",
            f"{before.usual:,.0f} → {after.usual:,.0f}",
            f"{before.statements:,} → {after.statements:,}",
            f"{before.size / 1000:,.0f} → {after.size / 1000:,.0f}",
            f"{before.first:,.0f} → {after.first:,.0f}",
            f"{before.first_statements:,} → {after.first_statements:,}",
        ]
        for place, (name, before, after) in enumerate(pairs)
        if place < most
        or after.first_statements > before.first_statements + _FEW_STATEMENTS
        or after.size > 2 * max(before.size, 10_000)
    ]
    print_table(["Step", "Ratio", "ms", "Statements", "KB", "First: ms", "First: statements"], rows)
    if pairs:
        print(f"The median of {len(pairs)} steps takes {statistics.median(pair[1].usual for pair in pairs):.0f} ms.\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.walk", description=walk.__doc__)
    parser.add_argument("--database", choices=["SQLite", "Postgres"], action="append", help="both by default")
    parser.add_argument("--dimension", choices=DIMENSIONS, action="append", help="all by default")
    parser.add_argument("--routes", default="", metavar="REGEX", help="only the steps whose names match")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the usual sizes")
    parser.add_argument("--repeats", type=int, default=5, help="times after the first")
    parser.add_argument("--worst", type=int, default=12, help="how many ratios to print")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    logging.disable(logging.INFO)  # the commands turn on a log line for each request
    with loading_code():  # which sets the garbage collector as a server's is set
        features.register_tasks()
        app = create_app()
    timed_steps, unreached, left_out = set[str](), dict[str, str](), list[str]()
    for database in options.database or databases():
        for name in options.dimension or DIMENSIONS:
            usual = max(DIMENSIONS[name].least, round(DIMENSIONS[name].usual * options.scale))
            print(f"## {database}: {usual:,} → {10 * usual:,} {name}\n", flush=True)
            small, large = (walk_at(app, database, DIMENSIONS[name], size, options) for size in (usual, 10 * usual))
            print_worst(small, large, options.worst)
            timed_steps |= small.timings.keys() & large.timings.keys()
            unreached, left_out = unreached | small.unreached | large.unreached, large.left_out
    never = [f"{name} ({reason})" for name, reason in unreached.items() if name not in timed_steps]
    print("Not reached:", ", ".join(never) or "none", end="\n\n")
    print("Not timed, for want of a body or arguments in benchmarks/walk/steps.py:", ", ".join(left_out) or "none")


if __name__ == "__main__":
    main()
