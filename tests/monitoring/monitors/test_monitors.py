from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from threading import Barrier
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import delete

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.monitors import Check
from app.core.db.tables.projects import Project
from app.monitoring.alerts import messages
from app.monitoring.alerts.tasks import changed_models
from app.monitoring.monitors import tasks
from app.runs.asking.tasks import work_to_the_end
from tests.databases import one_database
from tests.monitoring.monitors.watching import (
    PICKED_ON,
    P,
    alerts,
    append,
    checks,
    make_due,
    mend,
    monitor,
    published,
    sent,
    tick,
    worsen,
)
from tests.team import QUESTIONS, tickets


def test_a_monitor_is_created_changed_paused_and_deleted(site):
    fields = {"dataset_id": site.dataset(tickets(5)), "cron": " 30  9 * * *", "timezone": "Asia/Tokyo", "max_cost": 2}
    made = site.post(f"{P}/monitors", fields)
    own = f"/monitors/{made['id']}"
    assert (made["channel"], made["rows"], made["rule"], made["cron"]) == ("production", "all", "exact", "30 9 * * *")
    assert f"{datetime.fromisoformat(made['next_tick_at']).astimezone(ZoneInfo('Asia/Tokyo')):%H:%M}" == "09:30"
    assert site.get(f"{P}/monitors") == {"items": [site.get(own)], "total": 1}

    changed = site.call("PATCH", own, 200, json={"timezone": "UTC", "max_cost": None})
    assert (changed["next_tick_at"][11:16], changed["max_cost"], changed["cron"]) == ("09:30", None, "30 9 * * *")
    assert site.call("PATCH", own, 422, json={"cron": None})["detail"].startswith("cron:")
    site.call("PATCH", own, 404, json={"dataset_id": site.dataset(tickets(5), "other")})

    assert site.post(f"{own}/pause", expect=200)["next_tick_at"] is None
    assert site.call("PATCH", own, 200, json={"cron": "0 1 * * *"})["next_tick_at"] is None
    assert site.post(f"{own}/resume", expect=200)["next_tick_at"][11:16] == "01:00"
    site.call("DELETE", own, 204)
    site.get(own, 404)


@one_database
def test_bad_settings_are_refused_by_name(site):
    sound = {"dataset_id": site.dataset(tickets(5)), "cron": "0 6 * * *"}
    for name, value in [
        ("cron", "\x00"),
        ("timezone", "CEST+2"),
        ("rows", "some"),
        ("max_cost", -1),
        ("channel", "A/b"),
    ]:
        assert site.post(f"{P}/monitors", sound | {name: value}, 422)["detail"].startswith(f"{name}:")


@pytest.mark.slow
def test_a_tick_asks_afresh_with_the_channels_own_questions_and_model(site):
    run = site.run(tickets(100), model="jev-mine")
    site.publish(run, force=True, target_accuracy=0.85)
    as_published = site.jev.calls[-1].body["questions"]
    site.questions({"team": QUESTIONS["team"] | {"instructions": "Newer wording"}})
    site.jev.calls.clear()
    result = tick(site, monitor(site, run["dataset_id"], rule="classic"))
    assert (result["status"], result["rule"], result["rows"]) == ("ok", "classic", 100)
    assert len(site.jev.calls) == 100
    # One call tries whether the version that answered can be asked for by name.
    assert sum(call.body["model"] == "jev-mine" for call in site.jev.calls) == 99
    assert list(site.jev.calls[0].body["questions"].items()) == list(as_published.items())


@pytest.mark.slow
def test_many_missed_ticks_run_once_and_a_paused_monitor_drops_its_claim(site):
    watcher = monitor(site, published(site)["dataset_id"], cron="0 6 * * *")
    make_due(watcher, days_ago=30)
    site.work(), site.work()
    assert len(checks(site, watcher)) == 1
    make_due(watcher)
    assert tasks.due_ticks()
    site.post(f"/monitors/{watcher}/pause", expect=200)
    tasks.start(watcher), site.work()
    assert len(checks(site, watcher)) == 1


@pytest.mark.slow
def test_ticks_never_overlap(site):
    watcher = monitor(site, published(site)["dataset_id"])
    started = site.post(f"/monitors/{watcher}/run")["run_id"]
    assert f"run {started}" in site.post(f"/monitors/{watcher}/run", expect=409)["detail"]
    make_due(watcher)
    assert tasks.due_ticks() == []
    site.work()
    second, first = (site.get(f"/runs/{each['run_id']}") for each in checks(site, watcher))
    assert first["id"] == started
    assert second["created_at"] > first["finished_at"]


@pytest.mark.slow
def test_workers_that_race_start_one_run_and_store_one_check(site):
    watcher = monitor(site, published(site)["dataset_id"])
    worsen(site)

    def at_once(step):
        barrier = Barrier(4)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: (barrier.wait(), step()), range(4)))

    make_due(watcher)
    at_once(lambda: (tasks.due_ticks(), tasks.start(watcher)))
    assert site.get(f"{P}/runs")["total"] == 2
    work_to_the_end(site.get(f"/monitors/{watcher}")["run_id"])
    at_once(lambda: (tasks.judge(watcher), changed_models()))
    assert len(checks(site, watcher)) == len(alerts(site)) == 1
    assert sorted(sent()) == ["check.failed", "model.changed"]


@pytest.mark.slow
def test_a_crash_before_the_event_is_stored_leaves_the_tick_to_be_judged_again(site, monkeypatch):
    watcher = monitor(site, published(site)["dataset_id"])
    worsen(site, "jev-1.14.0")
    work_to_the_end(site.post(f"/monitors/{watcher}/run")["run_id"])

    def die(*_, **__):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(messages, "emit", die)
        tasks.judge(watcher)
    assert (checks(site, watcher), alerts(site)) == ([], [])
    site.work()
    assert (len(checks(site, watcher)), len(alerts(site)), sent()) == (1, 1, ["check.failed"])


@pytest.mark.slow
def test_new_rows_wait_and_add_up_and_are_paid_for_once(site):
    dataset = published(site)["dataset_id"]
    watcher = monitor(site, dataset, rows="new")
    site.jev.calls.clear()
    assert tick(site, watcher) is None
    assert "no new rows" in site.post(f"/monitors/{watcher}/run", expect=409)["detail"]

    append(site, dataset, tickets(12, start=1000))
    assert tick(site, watcher) is None
    waiting = site.get(f"/monitors/{watcher}")
    assert waiting["status"] == "waiting"
    assert "of 12 new rows" in waiting["note"]
    assert waiting["note"] in site.page(f"/monitors/{watcher}")

    append(site, dataset, tickets(60, start=1012))
    assert tick(site, watcher)["status"] == "ok"
    assert tick(site, watcher) is None
    append(site, dataset, tickets(50, start=1072))
    assert tick(site, watcher)["rows"] == 50
    assert sorted(call.state for call in site.jev.calls) == sorted(row["state"] for row in tickets(122, start=1000))


def test_repeated_and_unlabeled_rows_do_not_end_the_wait(site):
    dataset = published(site)["dataset_id"]
    unlabeled = [row | {"labels": {}} for row in tickets(80, start=2000)]
    append(site, dataset, tickets(4, start=1000) * 20 + unlabeled)
    assert tick(site, monitor(site, dataset, rows="new")) is None


@pytest.mark.slow
def test_every_row_of_another_dataset_is_new(site):
    published(site)
    assert tick(site, monitor(site, site.dataset(tickets(70, start=1000)), rows="new"))["rows"] == 70


@pytest.mark.slow
def test_a_monitor_remembers_how_far_it_got_in_each_dataset(site):
    published(site)
    first, second = site.dataset(tickets(60, start=1000)), site.dataset(tickets(50, start=2000))
    watcher = monitor(site, first, rows="new")
    site.jev.calls.clear()
    for dataset in (first, second, first, second):
        site.call("PATCH", f"/monitors/{watcher}", 200, json={"dataset_id": dataset})
        tick(site, watcher)
    assert (len(checks(site, watcher)), len(site.jev.calls)) == (2, 110)


@pytest.mark.slow
def test_rows_that_proved_too_few_are_judged_with_later_ones_and_not_bought_again(site):
    dataset = published(site)["dataset_id"]
    watcher = monitor(site, dataset, rows="new")
    site.jev.calls.clear()
    append(site, dataset, tickets(10, start=990))
    site.finish(site.post(f"/monitors/{watcher}/run")["run_id"])
    assert checks(site, watcher)[0]["status"] == "inconclusive"

    append(site, dataset, [row | {"labels": {"urgent": row["labels"]["urgent"]}} for row in tickets(40, start=1000)])
    result = tick(site, watcher)
    assert (result["status"], result["rows"]) == ("inconclusive", 50)
    assert tick(site, watcher) is None
    assert "more rows or labels" in site.get(f"/monitors/{watcher}")["note"]
    append(site, dataset, tickets(50, start=1100))
    result = tick(site, watcher)
    assert (result["status"], result["rows"], len(site.jev.calls)) == ("ok", 100, 100)
    assert sent() == ["check.inconclusive"]


@pytest.mark.slow
def test_history_outlives_its_dataset_and_monitor_and_goes_with_its_project(site):
    published(site)
    dataset = site.dataset(tickets(PICKED_ON, start=1000))
    watcher = monitor(site, dataset)
    worsen(site)
    result = tick(site, watcher)
    mend(site)
    site.post(f"/monitors/{watcher}/run")
    with transaction() as session:
        session.execute(delete(Dataset).where(Dataset.id == dataset))
    assert site.get(f"/checks/{result['id']}") == result | {"run_id": None}
    assert "The run was deleted" in site.page(f"/checks/{result['id']}")
    assert "dataset was deleted" in tick(site, watcher)["error"]
    assert "a deleted dataset" in site.page(f"/monitors/{watcher}")

    site.call("DELETE", f"/monitors/{watcher}", 204)
    assert [(alert["kind"], alert["status"]) for alert in alerts(site)] == [("drift", "open"), ("monitor", "resolved")]
    assert "does not hold" in site.page(f"/checks/{result['id']}")
    tick(site, monitor(site, site.dataset(tickets(40))))
    site.call("DELETE", f"{P}?force=true", 204)
    with transaction() as session:
        assert session.query(Check).count() == session.query(Project).count() == 0


@pytest.mark.slow
def test_a_viewer_changes_nothing_and_a_token_sees_only_its_project(site):
    run = published(site)
    watcher = monitor(site, run["dataset_id"])
    worsen(site)
    result, [alert] = tick(site, watcher), alerts(site)
    site.project("other")
    viewer, stranger = site.client("viewer"), site.client("admin", "other")
    own = f"/monitors/{watcher}"
    for prefix in ("/api/v1", ""):
        for path in (f"{own}/run", f"{own}/pause", f"{own}/resume", f"/alerts/{alert['id']}/acknowledge"):
            assert (viewer.post(prefix + path).status_code, stranger.post(prefix + path).status_code) == (403, 404)
        for path in (own, f"/checks/{result['id']}", f"{P}/alerts", f"{P}/checks", f"{P}/monitors"):
            assert (viewer.get(prefix + path).status_code, stranger.get(prefix + path).status_code) == (200, 404)
    for path in (own, P, f"{P}/alerts", f"/checks/{result['id']}"):
        assert 'method="post"' not in viewer.get(path).text
