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
from tests.monitoring.decisions.spans import export, span
from tests.receiver import LOOPBACK, Receiver
from tests.signing_in import add_user, key_of
from tests.site import Site
from tests.team import jsonl, plausible, tickets

Ids = dict[str, Any]  # a value for each path parameter of the routes

_PROJECT = "/projects/desk"
_FEWEST_ROWS = 220  # with which `fill` can publish
_BATCH, _AUDIT_SIZE, _GROUPED_ROWS = 500, 200, 2000
_NEVER = "0 9 29 2 *"

Rows = list[dict[str, Any]]


def decisions_on(site: Site, rows: Rows) -> Rows:
    """Make a decision on each row, with answers to the live revision's questions. Its id is the row's number."""
    asked, answer = site.get(_PROJECT + "/thresholds.json")["definitions"], answering("")
    return [
        {"id": _id_of(row), "state": row["state"], "meta": row["meta"], "model": "jev-1.14.0"}
        | {"answers": answer(row["state"], asked)["answers"]}
        for row in rows
    ]


def outcomes_of(rows: Rows) -> Rows:
    return [{"id": _id_of(row), "labels": row["labels"]} for row in rows]


def _id_of(row: dict[str, Any]) -> str:
    return f"d{row['state']['text'].split()[1]}"


def _log(site: Site, rows: Rows) -> None:
    decisions = decisions_on(site, rows)
    for first in range(0, len(rows), _BATCH):
        site.post(_PROJECT + "/decisions", {"decisions": decisions[first : first + _BATCH]}, 200)


def _audit(site: Site, ids: Ids, rows: Rows, **drawing: object) -> None:
    """Log a decision and its outcome for each row, and finish an audit of them."""
    _log(site, rows)
    site.post(_PROJECT + "/outcomes", {"outcomes": outcomes_of(rows)}, 200)
    audit = site.post(_PROJECT + "/audits", {"size": len(rows), "of": "all", "seed": 1} | drawing)
    ids["audit_id"] = audit["id"]
    ids["check_id"] = site.post(f"/queues/{audit['queue_id']}/finish", {"force": True})["check_id"]


def _try_candidate(site: Site, ids: Ids, wording: int) -> None:
    questions = site.get(f"/question-sets/{ids['question_set_id']}")["questions"]
    questions["team"]["instructions"] = f"Which team? Candidate {wording}."
    ids["candidate_id"] = site.post(_PROJECT + "/candidates", {"question_set_id": site.questions(questions)})["id"]
    site.work()


def _send_spans(site: Site, count: int, start: int = 1) -> None:
    """Export calls to the project `service`, which has nothing else on its way to a first gate."""
    asked, answer = site.get(_PROJECT + "/thresholds.json")["definitions"], answering("")
    spans = [
        span(number, asked, reply=answer(row["state"], asked) | {"model": "jev-1.14.0"}, state=row["state"])
        for number, row in enumerate(marked_rows("", count, start), start)
    ]
    traces = f"/api/v1{site.project('service')}/otlp/v1/traces"
    for first in range(0, count, _BATCH):
        export(site, *spans[first : first + _BATCH], to=traces).raise_for_status()


def _add_decisions(site: Site, ids: Ids, count: int) -> None:
    _log(site, marked_rows("", count, 10_000))
    _send_spans(site, count, 10_000)


def _add_audits(site: Site, ids: Ids, count: int) -> None:
    for number in range(count):
        _audit(site, ids, marked_rows("", _AUDIT_SIZE, 10_000 + number * _AUDIT_SIZE))


def _replace_gate(site: Site, ids: Ids, questions: dict[str, Any], rows: Rows, by: str | None = None) -> None:
    """Publish a gate from most of these rows, audit it on the rest, and point the ids at those records."""
    asked = ids["question_set_id"] = site.questions(questions)
    ids["dataset_id"] = site.dataset(rows[_AUDIT_SIZE:], question_set_id=str(asked))
    new = {"dataset_id": ids["dataset_id"], "question_set_id": asked}
    ids["b"] = site.finish(site.post(_PROJECT + "/runs", new)["id"])["id"]
    run = site.finish(site.post(_PROJECT + "/runs", new | {"model": "jev-1.14.0"})["id"])
    ids["run_id"] = ids["a"] = run["id"]
    ids["revision"] = ids["number"] = site.publish(run, target_accuracy=0.85, by=by, force=True)["revision"]
    _audit(site, ids, rows[:_AUDIT_SIZE], by_group=bool(by))
    _try_candidate(site, ids, 0)


def _add_groups(site: Site, ids: Ids, count: int) -> None:
    rows = marked_rows("", _GROUPED_ROWS, 10_000)
    grouped = [row | {"meta": {"source": f"source {number % count}"}} for number, row in enumerate(rows)]
    _replace_gate(site, ids, marked_questions(""), grouped, by="meta.source")


def _add_tags(site: Site, ids: Ids, count: int) -> None:
    tags = {f"tag{number}": {"kind": "noul", "instructions": f"Does tag {number} apply?"} for number in range(count)}
    rows = marked_rows("", _AUDIT_SIZE + _FEWEST_ROWS, 10_000)
    tagged = [row | {"labels": row["labels"] | dict.fromkeys(tags, row["labels"]["urgent"])} for row in rows]
    _replace_gate(site, ids, marked_questions("") | tags, tagged)


def _add_records(site: Site, ids: Ids, count: int) -> None:
    """Add to the lists that no other dimension makes longer."""
    served = site.http.get(f"/api/v1{_PROJECT}/thresholds.json").content
    hook = ids["receiver_url"]
    for number in range(count):
        dataset = site.dataset(marked_rows("", 20, 10_000 + 20 * number), name=f"Rows {number}")
        monitor = site.post(_PROJECT + "/monitors", {"dataset_id": dataset, "cron": _NEVER, "name": f"Watch {number}"})
        for monitor_id in (monitor["id"], ids["monitor_id"]):
            site.http.post(f"/api/v1/monitors/{monitor_id}/run").raise_for_status()
        _try_candidate(site, ids, number)
        site.upload(_PROJECT + "/thresholds/import", served, "thresholds.json", channel=f"channel-{number}")
        site.upload(_PROJECT + "/baselines/import", jsonl(marked_rows("", 20)), name=f"Baseline {number}")
        site.post(_PROJECT + "/webhooks", {"url": f"{hook}?{number}", "events": ["alert.closed"]})
        site.post("/tokens", {"name": f"Token {number}", "role": "reader", "project": "desk"})
        site.post("/invitations", {"email": f"invited-{number}@example.com", "projects": {"desk": "viewer"}})
        add_user(site, "viewer", f"user-{number}@example.com")
        site.work()


def _add_wordings(site: Site, ids: Ids, count: int) -> None:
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
    "groups": Dimension(4, _add_groups, least=2),
    "tags": Dimension(5, _add_tags),
    "records": Dimension(4, _add_records),
}


def _fill(site: Site, receiver: Receiver, rows: int) -> Ids:
    """Make one of everything, and two projects that have no gate yet: `labeled` has a run, and `service` traffic."""
    ids: Ids = fill(site, receiver, rows=rows) | {"receiver_url": receiver.url}
    site.jev.answer, site.jev.version, site.jev.fault = answering(""), "jev-1.14.0", lambda call: None
    site.run(marked_rows("", rows), marked_questions(""), "labeled", model="jev-1.14.0")
    _send_spans(site, _FEWEST_ROWS)
    reset = site.post("/password-resets", {"user_id": ids["user_id"]})
    return ids | {"reset_id": reset["id"], "key": key_of(reset["url"])}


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
        ids = _fill(site, receiver, _FEWEST_ROWS if dimension.grow else size)
        if dimension.grow:
            dimension.grow(site, ids, size)
        site.jev.answer = answering("")
        site.work()
        with engine().begin() as connection:
            if database == "Postgres":  # as autovacuum would have done by now
                connection.exec_driver_sql("ANALYZE")
        yield site, ids, folder
