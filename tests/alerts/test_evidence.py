"""Only newer evidence from the same watch resolves an alert, and no page says otherwise."""

import pytest

from tests.databases import sqlite_only
from tests.monitors.watching import P, alerts, append, check, make_due, mend, monitor, published, sent, tick, worsen
from tests.team import tickets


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
    failing = monitor(site, dataset, rows="new")
    failure = tick(site, failing)
    site.post(f"/monitors/{failing}/pause", expect=200)
    passes = [check(site, good), tick(site, sound), check(site, site.run(tickets(60, start=2000)))]
    assert [each["status"] for each in passes] == ["ok"] * 3
    assert (health(site), sent()) == ("failing", ["check.failed"])
    for path in (P, f"{P}/monitors", f"/monitors/{sound}", f"/checks/{passes[0]['id']}"):
        assert "Revision 1 on production is failing" in site.page(path), path
    assert site.get(f"{P}/health")["channels"][0]["check"]["id"] == failure["id"]

    append(site, dataset, tickets(60, start=3000))
    passed = run_now(site, failing)
    assert (health(site), sent()) == ("holds", ["check.failed", "check.recovered"])
    assert site.get(f"/checks/{failure['id']}")["cleared_by"] == passed["id"]


@sqlite_only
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
    assert (health(site), sent()) == ("holds", ["check.failed", "check.recovered"])


@sqlite_only
def test_answers_from_the_cache_do_not_answer_a_failure_on_fresh_ones(site):
    good = published(site)
    worsen(site, "jev-1.14.0")
    for fresh, status in ((True, "failed"), (False, "ok")):
        run = site.finish(site.post(f"/runs/{good['id']}/repeat", {"fresh": fresh})["id"])
        assert (check(site, run)["status"], health(site)) == (status, "failing")


@sqlite_only
@pytest.mark.parametrize("blank", [["urgent"], ["team"], ["team", "urgent", "mood"]])
def test_rows_with_blank_labels_are_inconclusive_and_resolve_nothing(site, blank):
    published(site)
    dataset = site.dataset(wrong_on_urgent(tickets(60, start=1000)))
    watcher = monitor(site, dataset, rows="new")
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
    sound, failing = monitor(site, good["dataset_id"]), monitor(site, dataset, rows="new")
    tick(site, failing)
    site.publish(good, force=True, target_accuracy=0.8, resamples=100)
    tick(site, sound)
    assert (alerts(site)[0]["status"], health(site)) == ("open", "inconclusive")
    append(site, dataset, tickets(60, start=2000))
    tick(site, failing)
    assert (alerts(site)[0]["status"], health(site)) == ("resolved", "holds")
    site.call("PUT", f"{P}/channels/production", 200, json={"revision": 1})
    assert health(site) == "failing"


@sqlite_only
@pytest.mark.slow
def test_another_watch_stands_in_for_a_deleted_monitor(site):
    published(site)
    failing = monitor(site, site.dataset(wrong_on_urgent(tickets(60, start=1000))))
    tick(site, failing)
    site.call("DELETE", f"/monitors/{failing}", 204)
    assert health(site) == "failing"
    watcher = monitor(site, site.dataset(tickets(60, start=2000)))
    tick(site, watcher)
    assert (alerts(site)[0]["status"], health(site)) == ("resolved", "holds")
    make_due(watcher, days_ago=2)
    assert health(site) == "monitor down"


@sqlite_only
def test_removing_a_channel_closes_its_alert_and_claims_no_recovery(site):
    good = published(site)
    site.publish(good, force=True, target_accuracy=0.8, resamples=100, channel="staging")
    check(site, site.run(wrong_on_urgent(tickets(60, start=1000))), revision=2)
    assert site.get(f"{P}/health")["summary"] == "Revision 2 on staging is failing."
    site.call("DELETE", f"{P}/channels/staging", 204)
    assert alerts(site)[0]["resolution"] == "The channel staging was removed."
    assert (health(site), sent()) == ("not checked", ["check.failed", "alert.closed"])
