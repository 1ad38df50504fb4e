"""Taking in decisions against a plain script, and the Production page and an audit at two sizes."""

import argparse
import json
import sqlite3
import statistics
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import psycopg
from sqlalchemy import create_engine, text

from app.core.settings import Settings
from benchmarks.servers import databases, new_server, peak_megabytes, timed
from benchmarks.tables import print_targets
from tests.databases import postgres_database
from tests.live import Live
from tests.monitoring.production.traffic import P, decisions
from tests.team import tickets

BATCH, SMALL, DAYS = 500, 50_000, 30
COPIED = "project_id at channel revision model reason confidence acted reworded predicted answers meta state".split()  # noqa: SIM905


def bodies(live: Live) -> list[bytes]:
    """Three questions each, under random ids, over a month."""
    some, start = (
        decisions(2000, questions=live.get(P + "/thresholds.json")["definitions"]),
        datetime.now(UTC) - timedelta(DAYS),
    )
    sent = [
        some[at % len(some)]
        | {"id": uuid4().hex, "at": (start + timedelta(DAYS * at / SMALL)).isoformat(), "revision": 1}
        for at in range(SMALL)
    ]
    return [json.dumps({"decisions": sent[at : at + BATCH]}).encode() for at in range(0, SMALL, BATCH)]


def floor(database: str, live: Live, batches: list[bytes]) -> float:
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

            return timed(work)[0]


def grow(live: Live, times: int) -> None:
    """The same decisions again under other ids, straight in the database. The daily counts grow to match."""
    given = {name: live.environment[f"JEVBOARD_{name.upper()}"] or None for name in ("data_dir", "database_url")}
    engine, columns = create_engine(Settings(**given).database), ", ".join(COPIED)
    copy = f"""INSERT INTO decisions (key, ordinal, {columns})
        SELECT :prefix || key, ordinal + :shift, {columns} FROM decisions WHERE id <= {SMALL} ORDER BY key"""

    def multiplied(counts: object) -> object:
        if isinstance(counts, dict):
            return {name: multiplied(each) for name, each in counts.items()}
        return list(map(multiplied, counts)) if isinstance(counts, list) else counts * times

    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA cache_size=-1000000")
        for number in range(1, times):
            connection.execute(text(copy), {"prefix": f"z{number:03}", "shift": number * SMALL})
            connection.commit()
        connection.execute(text(f"UPDATE decision_streams SET ordinal = {times * SMALL}"))
        for day, counts in connection.execute(text("SELECT day, counts FROM decision_days")).all():
            change = f"""UPDATE decision_days SET decisions = decisions * {times}, acted = acted * {times},
                counts = :counts WHERE day = :day"""
            connection.execute(text(change), {"day": day, "counts": json.dumps(multiplied(json.loads(counts)))})
        connection.commit()
    engine.dispose()


def page_and_draw(live: Live) -> list[float]:
    """Median seconds. Deleting an audit's queue frees its decisions for the next draw."""
    pages, draws = [timed(lambda: live.http.get(P + "/production").raise_for_status())[0] for _ in range(9)], []
    for _ in range(9):
        seconds, audit = timed(live.post, P + "/audits", {"size": 100})
        draws.append(seconds)
        live.call("DELETE", f"/queues/{audit['queue_id']}", 204)
    assert audit["population"] == live.get(P + "/production")["decisions"]
    return [statistics.median(pages), statistics.median(draws)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*")
    parser.add_argument("--decisions", type=int, default=5_000_000)
    options = parser.parse_args()
    for database in options.databases or databases():
        with new_server(database, rate_limit=2000) as live:
            live.serve()
            live.publish(live.run(tickets(400)), target_accuracy=0.85)
            batches = bodies(live)
            plain = floor(database, live, batches)
            ours, taken = timed(
                lambda batches=batches, live=live: [
                    live.call("POST", P + "/decisions", 200, content=body) for body in batches
                ]
            )
            assert sum(each["accepted"] for each in taken) == SMALL
            rates = f"{plain / ours:.2f} ({SMALL / ours:,.0f} and {SMALL / plain:,.0f} a second)"
            targets = [(f"{database}: intake at a third of the plain script's rate", rates, plain / ours >= 1 / 3)]
            if options.decisions > SMALL:
                small = page_and_draw(live)
                grow(live, options.decisions // SMALL)
                for name, before, after in zip(("The page", "An audit"), small, page_and_draw(live), strict=True):
                    measured = f"{after / before:.2f} ({after * 1000:.0f} ms and {before * 1000:.0f} ms)"
                    targets.append(
                        (
                            f"{name} at {options.decisions:,}: at most 3 times that at {SMALL:,}",
                            measured,
                            after <= 3 * before,
                        )
                    )
                targets.append(
                    ("All processes under 1 GB", f"{peak_megabytes(live):.0f} MB", peak_megabytes(live) < 1000)
                )
            print_targets(targets)


if __name__ == "__main__":
    main()
