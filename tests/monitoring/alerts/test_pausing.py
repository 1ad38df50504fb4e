"""Failing channels that pause themselves, and the decisions that are made in a pause."""

from app.core.db.tables.base import now
from tests.monitoring.audits.people import labeled_audit
from tests.monitoring.production.traffic import WIRE, P, days_ago, send, sure
from tests.publishing.revisions.files import file_of, import_file, words

CHANNEL = P + "/channels/production"


def stated(sent):
    return [each | {"state": each["id"]} for each in sent]


def fail(site, start=0):
    send(site, stated(sure(0.9, 30, start)))
    return labeled_audit(site, 30, lambda key: "billing")["check_id"]


def auto_pause(site):
    site.call("PATCH", P + "/production/settings", 200, json={"auto_pause": True})


def is_paused(site):
    site.work()
    return site.get(CHANNEL)["paused"]


def test_a_failure_offers_the_pause_where_its_message_leads(gated):
    check = fail(gated)
    assert not is_paused(gated)
    for path in (f"/checks/{check}", P, P + "/production", P + "/alerts"):
        assert gated.page(path).partition('id="notices"')[0].count(f'action="{CHANNEL}/pause"') == 1, path

    auto_pause(gated)
    assert gated.get(CHANNEL)["pause"]["author"] == "Jevboard"


def test_a_failing_channel_pauses_itself_once_for_each_failure(gated):
    auto_pause(gated)
    fail(gated)
    assert gated.get(CHANNEL)["paused"]
    assert all(each in gated.get(P + "/health")["summary"] for each in ("is failing", "The channel is paused."))

    gated.post(CHANNEL + "/resume", expect=200)
    fail(gated, 100)
    assert not is_paused(gated)

    import_file(gated, file_of("team", threshold=0.85, definitions=WIRE))
    fail(gated, 200)
    assert is_paused(gated)


def test_going_back_to_a_revision_that_failed_opens_its_alert_and_pauses(gated):
    check = fail(gated)
    import_file(gated, file_of("team", threshold=0.85, definitions=WIRE))
    send(gated, stated(sure(0.9, 100, 100)))
    labeled_audit(gated, 100)
    auto_pause(gated)
    assert (gated.get(P + "/alerts", status="open")["items"], is_paused(gated)) == ([], False)

    gated.post(CHANNEL + "/rollback", expect=200)
    assert is_paused(gated)
    gated.work()

    (alert,) = gated.get(P + "/alerts", status="open")["items"]
    assert (alert["revision"], alert["check_id"]) == (1, check)
    assert [each["type"] for each in gated.get(P + "/events")["items"]].count("check.failed") == 2


def test_decisions_go_by_when_they_were_made_and_by_what_was_done(gated):
    gated.post(CHANNEL + "/pause", expect=200)
    during = now().isoformat()
    send(gated, sure(0.9, 1, 0, at=days_ago(1)))
    gated.post(CHANNEL + "/resume", expect=200)
    late = sure(0.9, 1, 1, at=during) + sure(0.9, 1, 2, at=during, acted=True)
    unsound = send(
        gated, late + sure(0.9, 1, 3, acted=False, paused=True) + sure(0.9, 1, 4) + sure(0.9, 1, 5, paused="yes")
    )

    reasons = {each["id"]: each["reason"] for each in gated.get(P + "/decisions")["items"]}
    assert reasons == {"d0": "confident", "d1": "paused", "d2": "paused", "d3": "paused", "d4": "confident"}
    assert unsound["problems"] == [{"index": 4, "message": "paused must be true or false."}]
    figures = gated.get(P + "/production")
    assert (figures["acted"], [(each["name"], each["decisions"]) for each in figures["disagreements"]]) == (
        3,
        [("paused", 1)],
    )
    assert "3 came while the channel was paused" in words(gated.page(P + "/production"))
    assert "The channel was paused by" in gated.get(P + "/production/report")["revisions"][-1]["what"]


def test_a_pause_is_no_shift_of_the_traffic_and_an_audit_of_all_still_judges_the_gate(gated):
    send(gated, stated(sure(0.9, 5, 1000)))
    gated.post(P + "/audits", {"size": 5})
    gated.post(CHANNEL + "/pause", expect=200)
    send(gated, stated(sure(0.9, 250, acted=False) + sure(0.5, 250, 250, acted=False)))
    assert gated.get(P + "/alerts")["items"] == []
    assert "production is paused" in gated.post(P + "/audits", {"size": 50}, 409)["detail"]

    send(gated, stated(sure(0.9, 1, 500, acted=True)))
    check = gated.get(f"/checks/{labeled_audit(gated, 501, of='all')['check_id']}")
    assert (check["status"], check["gates"][0]["now"]["covered"]) == ("ok", 251)
