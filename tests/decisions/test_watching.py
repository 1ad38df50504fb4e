from tests.databases import sqlite_only
from tests.production.traffic import P, days_ago, send, sure
from tests.thresholds.files import file_of, import_file, words


def events(site):
    return [each["type"] for each in reversed(site.get(P + "/events")["items"])][1:]


def window(site, number, acted, **fields):
    send(site, sure(0.9, acted, number * 500, **fields) + sure(0.1, 500 - acted, number * 500 + acted, **fields))


def test_a_shift_opens_one_alert_that_usual_traffic_ends(site):
    import_file(site, file_of("team"))  # it handles half
    window(site, 0, 245)
    window(site, 1, 100, at=days_ago(20))
    assert events(site) == []

    window(site, 2, 150)
    window(site, 3, 150)
    [alert] = site.get(P + "/alerts")["items"]
    assert (alert["kind"], alert["failures"], site.get(P + "/health")["status"]) == ("traffic", 2, "traffic shifted")
    for path in (P, P + "/production", P + "/alerts", P + "/production/report"):
        assert "30.0% of the last 500" in words(site.page(path)), path

    window(site, 4, 250)
    window(site, 5, 235)
    assert (events(site), site.get(P + "/health")["status"]) == (
        ["traffic.shifted", "traffic.recovered"],
        "not checked",
    )


@sqlite_only
def test_removing_its_channel_closes_the_alert(site):
    import_file(site, file_of("team"), channel="staging")
    window(site, 0, 0, channel="staging")
    site.call("DELETE", P + "/channels/staging", 204)
    assert events(site) == ["traffic.shifted", "alert.closed"]


@sqlite_only
def test_a_new_version_is_announced_once_and_shows_until_a_window_has_none(site):
    import_file(site, file_of("team", provenance={"answeredBy": ["jev-1.14.0"]}))
    send(site, sure(0.9, 1, 9000, model="jev-latest") + sure(0.9, 1, 9001, model="jev-1.14.0"))
    assert events(site) == []

    for number in (9002, 9003):
        send(site, sure(0.9, 1, number, model="jev-1.16.0"))
    window(site, 0, 250, model="jev-1.14.0")
    assert (events(site), site.get(P + "/health")["status"]) == (["model.changed"], "model changed")

    window(site, 1, 250, model="jev-1.14.0")
    assert site.get(P + "/health")["status"] == "not checked"
