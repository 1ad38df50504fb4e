import json

import pytest

from tests.monitoring.monitors.watching import P, alerts, check, events, mend, published, sent, worsen
from tests.publishing.revisions.files import import_file, served
from tests.team import QUESTIONS, tickets


@pytest.mark.slow
def test_a_check_that_passes_is_read_and_listed_and_changes_no_revision(site):
    published(site, yes_precision=[0.85])
    before = served(site)
    run = site.run(tickets(150, start=1000))
    result = check(site, run)
    assert (result["status"], result["rule"], result["revision"], result["reasons"]) == ("ok", "exact", 1, [])
    assert [gate["name"] for gate in result["gates"]] == ["mood", "team", "urgent", "_row", "urgent yes@0.85"]
    assert site.get(f"/checks/{result['id']}") == result
    assert site.get(f"{P}/checks", run_id=run["id"]) == {"items": [result], "total": 1}
    assert site.get(f"{P}/checks", revision=2)["total"] == 0
    assert served(site) == before
    assert (alerts(site), sent()) == ([], [])


@pytest.mark.slow
def test_a_gates_figures_are_those_of_the_answers_at_or_above_its_threshold(site):
    published(site, target_accuracy=0.93)
    rows = tickets(150, start=1000)
    gate = next(gate for gate in check(site, site.run(rows))["gates"] if gate["name"] == "team")
    asked = {"team": site.jev.calls[-1].body["questions"]["team"]}
    answers = [(site.jev.answer(row["state"], asked)["answers"]["team"], row["labels"]["team"]) for row in rows]
    right = [answer["choice"] == gold for answer, gold in answers if answer["confidence"] >= gate["threshold"]]
    assert 30 < len(right) < len(rows)
    assert (gate["covered"], gate["now"]["wrong"]) == (len(right), right.count(False))
    assert gate["accuracy"] == pytest.approx(sum(right) / len(right))


@pytest.mark.slow
def test_an_alert_opens_once_is_acknowledged_and_resolves_on_a_pass(site):
    published(site)
    worsen(site)
    bad = site.run(tickets(100, start=1000))
    first, second = check(site, bad), check(site, bad, rule="classic")
    assert (first["status"], second["status"]) == ("failed", "failed")
    [alert] = alerts(site)
    assert (alert["status"], alert["failures"], alert["check_id"]) == ("open", 2, second["id"])

    [message] = events("check.failed")
    team = next(gate for gate in first["gates"] if gate["name"] == "team")
    fall = f"from {team['recorded']:.1%} to {team['accuracy']:.1%}, on {team['covered']} rows"
    assert any(line.startswith("The gate team fell") and fall in line for line in message.lines)
    assert message.path == f"/checks/{first['id']}"
    assert "Acknowledge" in site.page(message.path)

    assert site.post(f"/alerts/{alert['id']}/acknowledge", expect=200)["acknowledged_by"] == "admin (token)"
    check(site, bad)
    assert site.get(f"{P}/alerts", status="acknowledged")["total"] == 1
    assert site.get(f"{P}/health")["channels"][0]["status"] == "failing"

    mend(site)
    later = site.run(tickets(100, start=2000))
    check(site, later), check(site, later)
    assert site.post(f"/alerts/{alert['id']}/acknowledge", expect=200)["status"] == "resolved"
    assert all("Resolved" in site.page(f"/checks/{each['id']}") for each in (first, second))
    check(site, bad)
    assert sent("check.failed", "check.recovered") == ["check.failed", "check.recovered", "check.failed"]


@pytest.mark.slow
def test_only_a_served_revision_alerts_and_two_channels_share_one_message(site):
    good = published(site)
    site.publish(good, force=True, target_accuracy=0.8)
    site.call("PUT", f"{P}/channels/staging", 200, json={"revision": 2})
    worsen(site)
    bad = site.run(tickets(100, start=1000))
    assert check(site, bad, revision=1)["status"] == "failed"
    assert alerts(site) == []
    check(site, bad)
    assert [alert["channel"] for alert in alerts(site)] == ["production", "staging"]
    assert sent("check.failed") == ["check.failed"]


@pytest.mark.slow
def test_the_failure_of_the_next_revision_is_news(site):
    good = published(site)
    worsen(site)
    bad = site.run(tickets(100, start=1000))
    check(site, bad)
    site.publish(good, force=True, target_accuracy=0.8)
    check(site, bad)
    assert [(alert["revision"], alert["status"]) for alert in alerts(site)] == [(1, "resolved"), (2, "open")]
    assert sent("check.failed", "check.recovered") == ["check.failed"] * 2


@pytest.mark.slow
def test_inconclusive_is_sent_on_a_change_and_resolves_nothing(site):
    published(site)
    few = site.run(tickets(8, start=2000))
    worsen(site)
    bad = site.run(tickets(100, start=1000))
    mend(site)
    assert [check(site, run)["status"] for run in (few, few, bad, few)] == ["inconclusive"] * 2 + [
        "failed",
        "inconclusive",
    ]
    assert [kind for kind in sent() if kind != "model.changed"] == [
        "check.inconclusive",
        "check.failed",
        "check.inconclusive",
    ]
    assert alerts(site)[0]["status"] == "open"


def test_a_check_warns_of_the_rows_that_the_gates_were_picked_on(site):
    published(site)
    assert "same rows" in check(site, site.run(tickets(100)))["warnings"][0]


def test_a_run_without_the_files_questions_is_inconclusive(site):
    published(site)
    rows = [row | {"labels": {"other": row["labels"]["urgent"]}} for row in tickets(40)]
    result = check(site, site.run(rows, {"other": QUESTIONS["urgent"]}))
    assert (result["status"], {gate["status"] for gate in result["gates"]}) == ("inconclusive", {"no data"})
    assert "cannot tell" in site.page(f"/checks/{result['id']}")


@pytest.mark.slow
def test_an_imported_run_is_checked_against_an_imported_file(site):
    published(site)
    document = site.get(f"{P}/thresholds.json")
    del document["provenance"]
    worsen(site)
    cache = site.http.get(f"/api/v1/runs/{site.run(tickets(100, start=1000))['id']}/cache.jsonl").content
    other = site.project("other")
    site.upload(f"{other}/thresholds/import", json.dumps(document).encode(), "thresholds.json")
    run = site.upload(f"{other}/runs/import", cache)
    result = site.post(f"{other}/checks", {"run_id": run["id"]})
    assert result["status"] == "failed"
    assert "an imported run has no text" in site.page(f"/checks/{result['id']}")


@pytest.mark.slow
def test_what_cannot_be_checked_is_refused_with_the_reason(site):
    run = site.run(tickets(60))
    assert "production" in check(site, run, 404)["detail"]
    published(site)
    assert "revision 7" in check(site, run, 404, revision=7)["detail"]
    assert check(site, run, 422, rule="loose")["detail"].startswith("rule:")
    assert "queued" in check(site, {"id": site.start(tickets(5, start=900))}, 409)["detail"]
    site.post(site.project("other") + "/checks", {"run_id": run["id"]}, 404)
    assert site.get(f"{P}/checks")["total"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("without", ["nothing", "provenance"])
def test_an_imported_file_is_not_proven_by_the_rows_that_it_was_picked_on(site, without):
    def evidence():
        return site.get(f"{P}/health")["channels"][0]["evidence"]

    own = site.run(tickets(200))
    site.publish(own, target_accuracy=0.8)
    file = {key: value for key, value in json.loads(served(site)).items() if key != without}
    import_file(site, json.dumps(file).encode())

    assert "picked on" in check(site, own)["warnings"][-1]
    assert evidence() is None

    more = "".join(json.dumps(row) + "\n" for row in tickets(60, start=1000)).encode()
    site.upload(f"/datasets/{own['dataset_id']}/rows", more, "more.jsonl")
    ids = {name: own[name] for name in ("dataset_id", "question_set_id")}
    check(site, site.finish(site.post(f"{P}/runs", ids)["id"]))
    assert 0 < evidence()["n"] <= 60
