"""Real processes, killed in the middle of their work."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
from sqlalchemy import make_url, select, update

from app.core.assets import MIGRATIONS
from app.core.db.engine import transaction
from app.core.db.tables.audits import AuditPlan
from app.core.db.tables.base import now
from app.core.jobs.registry import MOST_FAILED_TURNS
from tests.databases import POSTGRES, postgres_only
from tests.stalling import stall_jobs, stalled
from tests.storage.snapshot import head, row_counts
from tests.team import eventually, jsonl, tickets

IN_FLIGHT = 8


def prepare(live):
    live.environment |= {"JEVBOARD_CONCURRENCY": str(IN_FLIGHT), "JEVBOARD_RATE_LIMIT": "150", "JEVBOARD_TIMEOUT": "5"}
    live.jev.latency = 0.02
    stall_jobs(live)  # which also has a silent worker taken for dead sooner


def after_more_calls(live, calls=60):
    wanted = len(live.jev.paid) + calls
    eventually(lambda: len(live.jev.paid) >= wanted, 150)


def stored_once(live, run, rows):
    assert (run["rows_done"], run["rows_unanswered"], run["calls"]) == (rows, 0, rows)
    assert live.get(f"/runs/{run['id']}/report")["questions"]["team"]["states"] == rows


def test_a_run_outlives_its_server_and_then_its_worker_and_pays_again_only_for_calls_in_flight(live):
    prepare(live)
    server = live.serve()
    run_id = live.start(tickets(400))
    after_more_calls(live)
    live.kill(server)
    server = live.serve()
    after_more_calls(live)
    live.kill_worker(server)
    assert len(live.jev.paid) < 400
    stored_once(live, live.finish(run_id), 400)
    assert 400 <= len(live.jev.paid) <= 400 + 2 * IN_FLIGHT


def test_imports_and_a_deletion_outlive_their_server_and_then_their_worker(live):
    gate = stall_jobs(live)
    server = live.serve()
    path, rows = live.project(), tickets(12_000)
    doomed = live.dataset(tickets(3000))
    cache = live.http.get(f"/api/v1/runs/{live.run(tickets(2), model='demo-model')['id']}/cache.jsonl").iter_lines()
    lines = [json.loads(line) for line in cache][:3]
    cache = jsonl(line | {"row": n, "state_hash": f"{n:016x}"} for n in range(1200) for line in lines)

    gate.touch()
    live.http.post(f"/datasets/{doomed}/delete")
    live.http.post(path + "/runs", files={"file": ("cache.jsonl", cache)})
    with ThreadPoolExecutor(1) as waiting:
        waiting.submit(live.dataset, rows)
        eventually(lambda: stalled(live, live.worker_of(server)) == 3)
        live.kill(server)
    server = live.serve()
    eventually(lambda: stalled(live, live.worker_of(server)) == 3)
    assert [live.get(f"{path}/{kind}")["total"] for kind in ("datasets", "runs")] == [1, 1]
    live.kill_worker(server)
    gate.unlink()

    eventually(lambda: {job["state"] for job in live.get(path + "/jobs")["items"]} == {"done"}, 120)
    dataset, run = (live.get(f"{path}/{kind}")["items"][0] for kind in ("datasets", "runs"))
    assert live.http.get(f"/api/v1/datasets/{dataset['id']}/rows.jsonl").content == jsonl(rows)
    assert live.get(f"/runs/{run['id']}/report")["questions"]["team"]["n"] == 1200
    counts = row_counts(live.environment)
    assert (counts["dataset_rows"], counts["uploads"], counts["run_rows"]) == (12_002, 2, 1202)
    eventually(lambda: not list(Path(live.environment["JEVBOARD_DATA_DIR"], "jobs").iterdir()))
    assert "Traceback" not in live.log.read_text()


def test_with_no_worker_a_request_that_needs_one_says_so_and_the_rest_waits(live):
    server = live.serve("--no-worker")
    path = live.project() + "/datasets"
    assert "Start `jevboard worker`" in live.upload(path, jsonl(tickets(3)), expect=503)["detail"]
    assert live.get("/projects/desk/jobs")["total"] == 0
    assert not list(Path(live.environment["JEVBOARD_DATA_DIR"], "jobs").iterdir())
    job = live.http.post("/projects/desk/delete", data={"slug": "desk"}).headers["location"]
    assert "No worker is alive" in live.http.get(job).text
    live.start_worker()
    eventually(lambda: live.get(job)["state"] == "done")
    assert live.upload(live.project() + "/datasets", jsonl(tickets(3)))["rows"] == 3
    assert server.poll() is None


_FAILING_AUDITS = """
import os, pathlib
from app.core.jobs import registry
from app.monitoring.audits import tasks

def fail(project_id):
    with open("attempts", "a") as attempts:
        attempts.write(".")
    if len(pathlib.Path("attempts").read_text()) == 1:
        os._exit(1)
    raise MemoryError

registry.TASKS["audits.tend"] = registry.Task(fail, tasks.give_up)
"""


def test_an_audit_is_taken_over_from_a_dead_worker_and_given_up_with_an_error_if_it_keeps_failing(site, live):
    site.publish(site.run(tickets(300)))
    site.call("PUT", "/projects/desk/audit-plan", 200, json={"cron": "0 6 * * 1", "size": 50})
    with transaction() as session:
        session.execute(update(AuditPlan).values(next_at=now()))
    stall_jobs(live, also=_FAILING_AUDITS)
    live.serve()

    def problem():
        with transaction() as session:
            return session.scalar(select(AuditPlan.problem))

    assert "again and again" in eventually(problem, 120, every=0.5)
    assert (live.folder / "attempts").read_text() == "." * MOST_FAILED_TURNS
    assert "again and again" in site.page("/projects/desk/audits")


def next_release(folder):
    """A copy of this one, with other code in its jobs and one more migration."""
    for part in ("app", "jevboard", "migrations", "static", "templates"):
        shutil.copytree(MIGRATIONS.parent / part, folder / part)
    worker = folder / "app/core/jobs/worker.py"
    step = "    return _task(name, subject, give_up)"
    worker.write_text(worker.read_text().replace(step, f"    log.info('Upgraded')\n{step}"))
    (folder / "migrations/versions/next.py").write_text(
        f"import sqlalchemy as sa\nfrom alembic import op\nrevision, down_revision = 'next', {head()!r}\n"
        "def upgrade(): op.add_column('runs', sa.Column('novelty', sa.Integer))"
    )
    return str(folder)


def test_a_run_goes_on_under_the_next_release(live, tmp_path):
    prepare(live)
    server = live.serve()
    run_id = live.start(tickets(600))
    after_more_calls(live)
    server.terminate()
    assert server.wait() == 0
    assert len(live.jev.paid) < 600
    live.environment["PYTHONPATH"] = next_release(tmp_path / "release")
    live.serve()
    stored_once(live, live.finish(run_id), 600)
    assert len(live.jev.paid) == 600
    assert "Upgraded" in live.log.read_text()


@postgres_only
def test_two_workers_take_over_from_a_dead_one_and_share_one_rate_limit(live):
    prepare(live)
    live.serve("--no-worker")
    first = live.start_worker()
    rows = tickets(1500)
    runs = [live.start(rows), live.start(rows)]
    after_more_calls(live)
    live.kill(first)
    live.spawn("worker")
    live.spawn("worker")
    finished = [live.finish(run_id) for run_id in runs]
    assert [run["rows_done"] for run in finished] == [1500, 1500]
    probes = 2
    assert 1500 <= sum(run["calls"] for run in finished) <= len(live.jev.paid) <= 1500 + probes + IN_FLIGHT
    times = [call.at for call in live.jev.calls]
    assert max(sum(start <= at < start + 5 for at in times) for start in times) <= 5 * 150 + IN_FLIGHT


@postgres_only
def test_a_run_outlives_its_database_connections(live):
    prepare(live)
    live.serve()
    run_id = live.start(tickets(500))
    name = make_url(live.environment["JEVBOARD_DATABASE_URL"]).database
    for _ in range(3):
        after_more_calls(live)
        with psycopg.connect(POSTGRES, autocommit=True) as admin:
            admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
    run = live.finish(run_id)
    assert (run["rows_done"], run["rows_unanswered"]) == (500, 0)
    assert max(Counter(call.state for call in live.jev.paid).values()) <= 2
    assert len(live.jev.paid) <= 500 + 3 * IN_FLIGHT
