"""A task that gives up leaves an error that a person sees, and its record no longer due."""

import pytest

from app.core.jobs.registry import GAVE_UP, RECONCILERS, TASKS
from app.monitoring.decisions import text_index
from tests.monitoring.monitors.watching import PICKED_ON, append, checks, make_due, monitor, published, tick
from tests.projects.webhooks.steps import deliveries, happen
from tests.receiver import LOOPBACK
from tests.team import tickets


def due(task):
    return [turn for reconciler in RECONCILERS for turn in reconciler() if turn.task == task]


def give_up(task):
    (turn,) = due(task)
    TASKS[task].give_up(turn.subject)
    assert due(task) == []


def failed_jobs(site):
    jobs = site.get("/projects/desk/jobs")["items"]
    return {job["kind"]: job["error"]["detail"] for job in jobs if job["state"] == "failed"}


@pytest.mark.slow
def test_a_monitor_records_a_failed_check_and_a_recount_a_failed_job(site):
    dataset = published(site)["dataset_id"]
    watcher = monitor(site, dataset)
    make_due(watcher)
    give_up("monitors.start")
    assert [check["error"] for check in checks(site, watcher)] == [GAVE_UP]

    append(site, dataset, tickets(20, PICKED_ON))
    tick(site, watcher)
    site.post(f"/datasets/{dataset}/corrections", {"position": PICKED_ON, "question": "team", "label": None})
    give_up("checks.recount")
    assert failed_jobs(site) == {"recount": GAVE_UP}
    assert "could not be counted again" in site.get("/projects/desk/health")["summary"]


def test_a_delivery_records_a_failed_attempt(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    hook = site.post(site.project() + "/webhooks", {"url": receiver.url})
    happen()
    give_up("webhooks.deliver")
    (delivery,) = deliveries(site, hook)
    assert (delivery["status"], [each["error"] for each in delivery["attempts"]]) == ("pending", [GAVE_UP])


def test_a_search_index_records_a_failed_job(site, monkeypatch):
    site.dataset(tickets(500))
    give_up("search index")
    monkeypatch.setattr(text_index, "waiting_segments", lambda session: [0])
    give_up("decisions index")
    assert failed_jobs(site) == {"search_index": GAVE_UP, "decision_index": GAVE_UP}
