"""The dimensions in which a server grows, and a server that has grown in one of them. All data is synthetic."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from fastapi import FastAPI

from app.core.db.engine import engine
from app.core.settings import Settings, configure
from app.server.startup import prepare_storage
from tests.databases import postgres_database
from tests.everything import answering, fill, marked_questions, marked_rows
from tests.jev_server import JevServer
from tests.receiver import LOOPBACK, Receiver
from tests.site import Site
from tests.team import plausible, tickets

Ids = dict[str, Any]  # a value for each path parameter of the routes

_PROJECT = "/projects/desk"
_FEWEST_ROWS = 220  # with which `fill` can publish
_BATCH, _AUDIT_SIZE = 500, 200


def _add_decisions(site: Site, ids: Ids, count: int, start: int = 10_000) -> list[dict[str, Any]]:
    """Log decisions, and return their outcomes."""
    asked, answer = site.get(_PROJECT + "/thresholds.json")["definitions"], answering("")
    rows = {f"d{number}": row for number, row in enumerate(marked_rows("", count, start), start)}
    decisions = [
        {"id": key, "state": row["state"], "meta": row["meta"], "model": "jev-1.14.0"}
        | {"answers": answer(row["state"], asked)["answers"]}
        for key, row in rows.items()
    ]
    for first in range(0, count, _BATCH):
        site.post(_PROJECT + "/decisions", {"decisions": decisions[first : first + _BATCH]}, 200)
    return [{"id": key, "labels": row["labels"]} for key, row in rows.items()]


def _add_audits(site: Site, ids: Ids, count: int) -> None:
    for number in range(count):
        outcomes = _add_decisions(site, ids, _AUDIT_SIZE, 10_000 + number * _AUDIT_SIZE)
        site.post(_PROJECT + "/outcomes", {"outcomes": outcomes}, 200)
        audit = site.post(_PROJECT + "/audits", {"size": _AUDIT_SIZE, "of": "all", "seed": 1})
        ids["check_id"] = site.post(f"/queues/{audit['queue_id']}/finish")["check_id"]


def _add_wordings(site: Site, ids: Ids, count: int) -> None:
    site.jev.answer = answering("")
    for number in range(count):
        questions = marked_questions("")
        questions["team"]["instructions"] = f"Which team? Wording {number}."
        new = {"dataset_id": ids["dataset_id"], "question_set_id": site.questions(questions)}
        site.finish(site.post(_PROJECT + "/runs", new)["id"])


def _add_projects(site: Site, ids: Ids, count: int) -> None:
    site.jev.answer = plausible()
    for slug in (f"project-{number}" for number in range(count)):
        site.publish(site.run(tickets(_FEWEST_ROWS), slug=slug), slug, target_accuracy=0.85, resamples=50)


@dataclass(frozen=True)
class Dimension:
    """`grow` adds that many to a server that has one of everything. The rows have none, since they come first."""

    usual: int
    grow: Callable[[Site, Ids, int], object] | None = None
    least: int = 1


DIMENSIONS = {
    "rows": Dimension(1000, least=_FEWEST_ROWS),
    "decisions": Dimension(10_000, _add_decisions),
    "audits": Dimension(10, _add_audits),
    "wordings": Dimension(10, _add_wordings),
    "projects": Dimension(10, _add_projects),
}


@contextmanager
def grown_site(app: FastAPI, database: str, dimension: Dimension, size: int) -> Iterator[tuple[Site, Ids, Path]]:
    """Run the app in this process on a new database. Yields it with its records' ids and a folder for files."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        jev, receiver = stack.enter_context(JevServer()), stack.enter_context(Receiver())
        # Nothing that is set in the shell may lead to Jev, or to the developer's own server.
        ours = ("JEV_", "TYPESAFE_", "JEVBOARD_")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
            "JEVBOARD_DATA_DIR": str(folder / "data"),
            "JEVBOARD_DATABASE_URL": stack.enter_context(postgres_database()) if database == "Postgres" else "",
            "JEVBOARD_RATE_LIMIT": "5000",
            "JEVBOARD_WEBHOOK_ALLOW": LOOPBACK,
            "TYPESAFE_AI_BASE_URL": jev.url,
            "JEV_API_KEY": "key-for-benchmarks",
        }
        stack.enter_context(patch.dict(os.environ, environment, clear=True))
        configure(Settings())
        prepare_storage()
        site = stack.enter_context(Site(app, jev).running())
        ids = fill(site, receiver, rows=_FEWEST_ROWS if dimension.grow else size)
        if dimension.grow:
            dimension.grow(site, ids, size)
        site.work()
        with engine().begin() as connection:
            if database == "Postgres":  # as autovacuum would have done by now
                connection.exec_driver_sql("ANALYZE")
        yield site, ids, folder
