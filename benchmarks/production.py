"""Taking in decisions against a plain script, the Production page and an audit at two sizes, and a large case."""

import argparse
import json
import shutil
import sqlite3
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import psutil
import psycopg
from sqlalchemy import select, text, update

from app.core.db.engine import lock, transaction
from app.core.db.tables.decisions import DailyTraffic, Stream
from app.core.db.tables.jobs import Job, JobKind, JobState
from app.core.db.tables.projects import Project
from app.core.settings import Settings, configure, settings
from app.monitoring.decisions import text_index
from benchmarks.servers import counting_cpu, databases, new_server, peak_megabytes, timed
from benchmarks.tables import print_table, print_targets
from tests.databases import postgres_database
from tests.live import Live, family
from tests.monitoring.production.traffic import P, decisions
from tests.team import eventually, tickets

BATCH, SMALL, DAYS = 500, 50_000, 30
LARGE = 50_000_000
ROOM_FOR_EACH = 1000  # bytes of free disk for a decision, with its indexes and Postgres's log
SIZES = """SELECT pg_table_size('decisions') AS "the table", pg_indexes_size('decisions') AS "its indexes",
    pg_total_relation_size('decision_shards') AS "the text index" """
COPIED = "project_id at channel revision model reason confidence acted reworded predicted answers meta state".split()  # noqa: SIM905


def bodies(live: Live, days: int = DAYS) -> list[bytes]:
    """Make batches of decisions with three questions each, under random ids, spread over the last `days`."""
    some = decisions(2000, questions=live.get(P + "/thresholds.json")["definitions"])
    start = datetime.now(UTC) - timedelta(days)
    sent = [
        some[at % len(some)]
        | {"id": uuid4().hex, "at": (start + timedelta(days * at / SMALL)).isoformat(), "revision": 1}
        for at in range(SMALL)
    ]
    return [json.dumps({"decisions": sent[at : at + BATCH]}).encode() for at in range(0, SMALL, BATCH)]


def floor(database: str, live: Live, batches: list[bytes], *, cpu: bool = False) -> float:
    """Seconds to parse each batch and insert it in a transaction, once for each id, into a table indexed by time."""
    with postgres_database() if database == "Postgres" else nullcontext() as url:
        connection, mark = (
            (psycopg.connect(url), "%s") if url else (sqlite3.connect(live.folder / "floor.sqlite3"), "?")
        )
        with closing(connection):
            for pragma in () if url else ("journal_mode=WAL", "synchronous=NORMAL"):
                connection.execute(f"PRAGMA {pragma}")
            connection.execute(
                "CREATE TABLE decisions (id text PRIMARY KEY, at text, model text, answers text, state text, meta text)"
            )
            connection.execute("CREATE INDEX by_time ON decisions (at)")
            insert = f"INSERT INTO decisions VALUES ({', '.join([mark] * 6)}) ON CONFLICT DO NOTHING"

            def work() -> None:
                for body in batches:
                    rows = [
                        (
                            one["id"],
                            one["at"],
                            one["model"],
                            json.dumps(one["answers"]),
                            json.dumps(one["state"]),
                            json.dumps(one["meta"]),
                        )
                        for one in json.loads(body)["decisions"]
                    ]
                    connection.cursor().executemany(insert, rows)
                    connection.commit()

            with counting_cpu(url) if cpu else nullcontext():
                return timed(work)[0]


def use_database_of(live: Live) -> None:
    """Point this process at the server's database."""
    given = {name: live.environment[f"JEVBOARD_{name.upper()}"] or None for name in ("data_dir", "database_url")}
    configure(Settings(**given))


def grow(live: Live, times: int) -> None:
    """Copy the first decisions under other ids, straight in the database. The daily counts grow to match."""
    use_database_of(live)
    columns = ", ".join(COPIED)
    copy = f"""INSERT INTO decisions (key, ordinal, {columns})
        SELECT :prefix || key, ordinal + :shift, {columns} FROM decisions WHERE id <= {SMALL} ORDER BY id"""

    def multiplied(counts: object) -> object:
        if isinstance(counts, dict):
            return {name: multiplied(each) for name, each in counts.items()}
        return list(map(multiplied, counts)) if isinstance(counts, list) else counts * times

    with transaction() as session:
        project = session.scalars(select(Project).filter_by(slug="desk")).one()
        for number in range(1, times):
            lock(session, project)  # as intake does, so that the text index waits for the whole copy
            if settings().sqlite_file:
                session.execute(text("PRAGMA cache_size=-1000000"))
            session.execute(text(copy), {"prefix": f"z{number:03}", "shift": number * SMALL})
            session.commit()
        session.execute(update(Stream).filter_by(project_id=project.id).values(ordinal=times * SMALL))
        for day in session.scalars(select(DailyTraffic).filter_by(project_id=project.id)):
            day.decisions, day.acted, day.counts = day.decisions * times, day.acted * times, multiplied(day.counts)


def wait_for_index(live: Live) -> None:
    """Wait for the text index, and have Postgres gather its statistics, as it would within a minute or so."""

    def is_built() -> bool:
        with transaction() as session:
            return not text_index.waiting_segments(session)

    use_database_of(live)
    eventually(is_built, 4 * 3600, 0.5)
    if not settings().sqlite_file:
        with transaction() as session:
            session.execute(text("ANALYZE"))


def send(live: Live, batches: list[bytes]) -> int:
    return sum(live.call("POST", P + "/decisions", 200, content=body)["accepted"] for body in batches)


def page_and_draw(live: Live) -> list[float]:
    """Median seconds. Deleting an audit's queue frees its decisions for the next draw."""
    pages, draws = [timed(lambda: live.http.get(P + "/production").raise_for_status())[0] for _ in range(9)], []
    for _ in range(9):
        seconds, audit = timed(live.post, P + "/audits", {"size": 100})
        draws.append(seconds)
        live.call("DELETE", f"/queues/{audit['queue_id']}", 204)
    assert audit["population"] == live.get(P + "/production")["decisions"]
    return [statistics.median(pages), statistics.median(draws)]


def usual_case(database: str, size: int, *, cpu: bool) -> None:
    with new_server(database, rate_limit=2000) as live, ExitStack() as stack:
        web = psutil.Process(live.serve().pid)
        if cpu:  # without the worker, which no request here waits for
            stack.enter_context(counting_cpu(live.environment["JEVBOARD_DATABASE_URL"], [web]))
        live.publish(live.run(tickets(400)), target_accuracy=0.85)
        batches = bodies(live)
        plain = floor(database, live, batches, cpu=cpu)
        ours, accepted = timed(send, live, batches)
        assert accepted == SMALL
        rates = f"{plain / ours:.2f} ({SMALL / ours:,.0f} and {SMALL / plain:,.0f} a second)"
        targets = [(f"{database}: intake at half the plain script's rate", rates, plain / ours >= 1 / 2)]
        if size > SMALL:
            wait_for_index(live)
            small = page_and_draw(live)
            grow(live, size // SMALL)
            wait_for_index(live)
            for name, before, after in zip(("The page", "An audit"), small, page_and_draw(live), strict=True):
                measured = f"{after / before:.2f} ({after * 1000:.0f} ms and {before * 1000:.0f} ms)"
                targets.append(
                    (f"{name} at {size:,}: at most 3 times that at {SMALL:,}", measured, after <= 3 * before)
                )
            targets.append(("All processes under 1 GB", f"{peak_megabytes(live):.0f} MB", peak_megabytes(live) < 1000))
        print_targets(targets)


def large_case(size: int, web_processes: int, *, cpu: bool) -> None:
    """Fill Postgres, and then time an audit's draw, intake through several servers at once, and a day's pruning."""
    with new_server("Postgres", rate_limit=2000) as live, ExitStack() as stack:
        url, server = live.environment["JEVBOARD_DATABASE_URL"], live.serve()

        def counting(processes: list[psutil.Process]) -> AbstractContextManager[None]:
            return counting_cpu(url, processes) if cpu else nullcontext()

        live.publish(live.run(tickets(400)), target_accuracy=0.85)
        send(live, bodies(live))
        with counting(family(server)):
            figures = {"Filling and indexing, s": timed(grow, live, size // SMALL)[0] + timed(wait_for_index, live)[0]}
        with transaction() as session:
            stored = session.execute(text(SIZES)).one()
        figures |= {f"Bytes a decision: {name}": total / size for name, total in stored._mapping.items()}
        with counting([psutil.Process(server.pid)]):
            page, draw = page_and_draw(live)
        figures |= {"The Production page, ms": 1000 * page, "An audit's draw, ms": 1000 * draw}

        servers = [live, *(stack.enter_context(closing(another_server(live))) for _ in range(1, web_processes))]
        for used in dict.fromkeys((1, web_processes)):
            batches = bodies(live, days=0)
            with counting([psutil.Process(each.processes[0].pid) for each in servers]):
                seconds = timed(send_together, servers[:used], batches)[0]
            figures[f"Intake a second, web processes: {used}"] = SMALL / seconds
        batches = bodies(live, days=0)
        with counting_cpu(url):
            seconds = timed(send_together, servers, batches)[0]
        figures["Intake a CPU second of Postgres and the sender alone"] = SMALL / seconds

        with counting(family(server)):
            live.call("PATCH", P + "/production/settings", 200, json={"retention_days": DAYS - 2})
            seconds, job = timed(eventually, finished_pruning, 4 * 3600, 0.5)
        figures |= {"Decisions pruned": job.done, "Pruned a second": job.done / seconds}
        print_table(["Postgres", f"{size:,} decisions"], [[name, f"{value:,.0f}"] for name, value in figures.items()])


def send_together(servers: list[Live], batches: list[bytes]) -> None:
    with ThreadPoolExecutor(len(servers)) as senders:
        assert sum(senders.map(send, servers, [batches[at :: len(servers)] for at in range(len(servers))])) == SMALL


def another_server(live: Live) -> Live:
    """Start one more web process, with no worker, on the same database."""
    other = Live(dict(live.environment), live.folder)
    other.serve("--no-worker")
    return other


def finished_pruning() -> Job | None:
    with transaction() as session:
        return session.scalar(select(Job).filter_by(kind=JobKind.RETENTION, state=JobState.DONE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*")
    parser.add_argument("--decisions", type=int, default=5_000_000)
    parser.add_argument(
        "--large",
        type=int,
        nargs="?",
        const=LARGE,
        help=f"run the large case on Postgres instead: {LARGE:,} decisions, or as many as the disk takes or you give",
    )
    parser.add_argument("--web-processes", type=int, default=3, help="that take decisions in, in the large case")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    if options.large:
        # Postgres is taken to share this disk.
        size = min(options.large, shutil.disk_usage(tempfile.gettempdir()).free // ROOM_FOR_EACH)
        large_case(max(size // SMALL, 1) * SMALL, options.web_processes, cpu=options.cpu)
        return
    for database in options.databases or databases():
        usual_case(database, options.decisions, cpu=options.cpu)


if __name__ == "__main__":
    main()
