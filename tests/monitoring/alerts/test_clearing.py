"""Only newer evidence from the same watch resolves an alert, and no page says otherwise."""

import pytest

from tests.monitoring.monitors.watching import (
    P,
    alerts,
    append,
    check,
    events,
    make_due,
    mend,
    monitor,
    published,
    sent,
    tick,
    worsen,
)
from tests.monitoring.production.traffic import TEAM, served
from tests.team import plausible, tickets


def health(site):
    return site.get(f"{P}/health")["status"]


def wrong_on_urgent(rows):
    return [row | {"labels": row["labels"] | {"urgent": not row["labels"]["urgent"]}} for row in rows]


def run_now(site, watcher):
    site.finish(site.post(f"/monitors/{watcher}/run")["run_id"])
    return site.get(f"{P}/checks")["items"][0]


@pytest.mark.slow
def test_a_monitors_failure_stands_against_every_other_watch(site):
    good = published(site)
    sound = monitor(site, good["dataset_id"])
    dataset = site.dataset(wrong_on_urgent(tickets(60, start=1000)))
    failing = monitor(site, dataset, rows="new", rule="exact")
    failure = tick(site, failing)
    site.post(f"/monitors/{failing}/pause", expect=200)
    passes = [check(site, good), tick(site, sound), check(site, site.run(tickets(60, start=2000)))]
    assert [each["status"] for each in passes] == ["ok"] * 3
    assert (health(site), sent()) == ("failing", ["check.failed"])
    for path in (P, f"{P}/monitors", f"/monitors/{sound}", f"/checks/{passes[0]['id']}"):
        assert " is failing" in site.page(path), path
    assert site.get(f"{P}/health")["channels"][0]["check"]["id"] == failure["id"]

    append(site, dataset, tickets(60, start=3000))
    passed = run_now(site, failing)
    assert (alerts(site)[0]["status"], sent()) == ("resolved", ["check.failed", "check.recovered"])
    assert site.get(f"/checks/{failure['id']}")["cleared_by"] == passed["id"]


@pytest.mark.slow
def test_a_failure_by_hand_stands_against_older_answers_older_rows_and_another_model(site):
    good, earlier = published(site), site.run(tickets(60, start=500))
    worsen(site, "jev-1.14.0")
    bad = site.run(tickets(100, start=1000))
    check(site, bad)
    mend(site)

    def again(run, **changes):
        return site.finish(site.post(f"/runs/{run['id']}/repeat", changes)["id"])

    older = [good, earlier, again(earlier), again(earlier, fresh=True)]
    for run in [*older, site.run(tickets(100), fresh=True), again(bad, fresh=True, model="jev-other")]:
        assert (check(site, run)["status"], health(site)) == ("ok", "failing"), run["id"]
    check(site, again(bad, fresh=True))
    assert sent() == ["check.failed", "check.recovered"]


@pytest.mark.slow
def test_answers_from_the_cache_do_not_answer_a_failure_on_fresh_ones(site):
    good = published(site)
    worsen(site, "jev-1.14.0")
    for fresh, status in ((True, "failed"), (False, "ok")):
        run = site.finish(site.post(f"/runs/{good['id']}/repeat", {"fresh": fresh})["id"])
        assert (check(site, run)["status"], health(site)) == (status, "failing")


@pytest.mark.parametrize("blank", [["urgent"], ["team"], ["team", "urgent", "mood"]])
@pytest.mark.slow
def test_rows_with_blank_labels_are_inconclusive_and_resolve_nothing(site, blank):
    published(site)
    dataset = site.dataset(wrong_on_urgent(tickets(60, start=1000)))
    watcher = monitor(site, dataset, rows="new", rule="exact")
    tick(site, watcher)
    append(
        site, dataset, [row | {"labels": row["labels"] | dict.fromkeys(blank, "")} for row in tickets(60, start=2000)]
    )
    assert run_now(site, watcher)["status"] == "inconclusive"
    assert (alerts(site)[0]["status"], health(site)) == ("open", "failing")


@pytest.mark.slow
def test_the_next_revision_must_pass_the_same_watch_and_the_old_one_fails_again_if_it_comes_back(site):
    good = published(site)
    dataset = site.dataset(wrong_on_urgent(tickets(60, start=1000)))
    sound, failing = monitor(site, good["dataset_id"]), monitor(site, dataset, rows="new", rule="exact")
    tick(site, failing)
    site.publish(good, force=True, target_accuracy=0.8, resamples=100)
    tick(site, sound)
    assert (alerts(site)[0]["status"], health(site)) == ("open", "inconclusive")
    append(site, dataset, tickets(60, start=2000))
    tick(site, failing)
    assert (alerts(site)[0]["status"], health(site)) == ("resolved", "unproven")
    site.call("PUT", f"{P}/channels/production", 200, json={"revision": 1})
    assert health(site) == "failing"


@pytest.mark.slow
def test_another_watch_stands_in_for_a_deleted_monitor(site):
    published(site)
    failing = monitor(site, site.dataset(wrong_on_urgent(tickets(60, start=1000))))
    tick(site, failing)
    site.call("DELETE", f"/monitors/{failing}", 204)
    assert health(site) == "failing"
    watcher = monitor(site, site.dataset(tickets(60, start=2000)))
    tick(site, watcher)
    assert (alerts(site)[0]["status"], health(site)) == ("resolved", "unproven")
    make_due(watcher, days_ago=2)
    assert health(site) == "monitor down"


def test_removing_a_channel_closes_its_alert_and_claims_no_recovery(site):
    good = published(site)
    site.publish(good, force=True, target_accuracy=0.8, resamples=100, channel="staging")
    check(site, site.run(wrong_on_urgent(tickets(60, start=1000))), revision=2)
    assert site.get(f"{P}/health")["summary"].startswith("On staging: The promise ")
    site.call("DELETE", f"{P}/channels/staging", 204)
    assert alerts(site)[0]["resolution"] == "The channel staging was removed."
    assert (health(site), sent()) == ("not checked", ["check.failed", "alert.closed"])


def misses_of(site, run):
    rows = site.get(f"/runs/{run['id']}/rows", question="team", outcome="wrong", limit=1000)["items"]
    return [row["position"] for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["exact", "running"])
def test_clearing_the_labels_of_the_wrong_rows_clears_nothing(site, rule):
    served(site)
    site.jev.answer = plausible(worse_by=0.2)
    bad = site.run(tickets(120, 1000), TEAM)
    assert check(site, bad, rule=rule)["status"] == "failed"
    for position in misses_of(site, bad):
        site.post(
            f"/datasets/{bad['dataset_id']}/corrections", {"position": position, "question": "team", "label": None}
        )
    site.work()
    again = site.finish(site.post(f"/runs/{bad['id']}/repeat", {"fresh": True})["id"])
    latest = site.post(f"{P}/runs", {"dataset_id": bad["dataset_id"], "question_set_id": again["question_set_id"]})

    result = check(site, site.finish(latest["id"]), rule=rule)

    assert (result["status"], health(site), sent()) == ("failed", "failing", ["check.failed"])


@pytest.mark.slow
def test_older_rows_checked_by_hand_do_not_end_a_running_alarm_however_lately_they_were_asked(site):
    served(site)
    earlier, unasked = site.run(tickets(300, 2000), TEAM), site.dataset(tickets(300, 3000))
    site.jev.answer = plausible(worse_by=0.3)
    check(site, site.run(tickets(100, 1000), TEAM), rule="running")
    site.jev.answer = plausible()
    asked_now = site.post(f"{P}/runs", {"dataset_id": unasked, "question_set_id": earlier["question_set_id"]})

    for run in (earlier, site.finish(asked_now["id"])):
        check(site, run, rule="running")
        assert (health(site), sent()) == ("failing", ["check.failed"])
    check(site, site.run(tickets(400, 4000), TEAM), rule="running")
    assert sent() == ["check.failed", "check.recovered"]


def test_a_failure_or_a_recovery_replaces_the_message_of_an_inconclusive_check(site):
    published(site)
    check(site, site.run(tickets(5, start=500)))
    check(site, site.run(wrong_on_urgent(tickets(60, start=1000))))
    unsure, failed = events()
    assert (unsure.type, set() < set(unsure.about) < set(failed.about)) == ("check.inconclusive", True)


@pytest.mark.slow
def test_neither_one_new_row_nor_a_second_upload_makes_an_older_dataset_new(site):
    run, older = served(site, rows=200), site.dataset(tickets(100, 2000))
    check(site, site.run(tickets(100, 4000), TEAM))
    site.jev.answer = plausible(worse_by=0.3)
    check(site, site.run(tickets(100, 1000), TEAM))
    site.jev.answer = plausible()
    append(site, older, tickets(1, 3000))
    asked_now = site.post(f"{P}/runs", {"dataset_id": older, "question_set_id": run["question_set_id"]})
    assert (check(site, site.finish(asked_now["id"]))["status"], health(site)) == ("ok", "failing")
    assert (check(site, site.run(tickets(100, 4000), TEAM))["status"], health(site)) == ("ok", "failing")
