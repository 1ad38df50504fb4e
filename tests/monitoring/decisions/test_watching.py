from datetime import timedelta

import pytest
from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.decisions import Stream
from app.core.db.tables.thresholds import ChannelMove
from tests.monitoring.production.traffic import WIRE, P, days_ago, decisions, send, served, sure
from tests.publishing.revisions.files import file_of, import_file, words

SHIFTED, RECOVERED, STOPPED = "traffic.shifted", "traffic.recovered", "traffic.stopped"


@pytest.fixture
def gated(site):
    """Its gate was published as handling half, on jev-1.14.0."""
    import_file(site, file_of("team", definitions=WIRE, provenance={"answeredBy": ["jev-1.14.0"]}))
    return site


def events(site):
    types = [each["type"] for each in reversed(site.get(P + "/events", limit=100)["items"])]
    return [each for each in types if each.startswith(("traffic", "model", "alert"))]


def traffic(number, covered, size=500, **fields):
    start = number * 1000
    return sure(0.9, covered, start, **fields) + sure(0.1, size - covered, start + covered, **fields)


def stream():
    with transaction() as session:
        return session.scalars(select(Stream)).one()


def test_a_shift_opens_one_alert_that_only_newer_usual_traffic_ends(gated):
    send(gated, traffic(0, 245, at=days_ago(0.5)))
    send(gated, traffic(1, 150, at=days_ago(0.2)))
    send(gated, traffic(2, 150, at=days_ago(0.1)))
    send(gated, traffic(3, 250, at=days_ago(0.101)))

    [alert] = gated.get(P + "/alerts")["items"]
    assert (alert["kind"], alert["failures"], alert["status"]) == ("traffic", 2, "open")
    assert gated.get(P + "/health")["status"] == "traffic shifted"
    for path in (P + "/production", P + "/alerts"):
        assert "30.0% of the last 500" in words(gated.page(path)), path

    send(gated, traffic(4, 250))
    send(gated, traffic(5, 150, at=days_ago(0.001)))
    assert events(gated) == [SHIFTED, RECOVERED]


@pytest.mark.parametrize(
    ("batches", "told"),
    [
        ([[(100, 500, 20)]], []),
        ([[(250, 500, 0)], [(100, 500, 0.1)]], []),
        ([[(50, 100, 0)], [(100, 500, 3)]], []),
        ([[(225, 450, 0)], [(0, 900, 0.1)]], []),
        ([[(250, 500, 0), (0, 500, 0.1)]], []),
        ([[(100, 500, 0), (250, 500, 0.1)]], [SHIFTED]),
        ([[(5, 10, 0)], [(100, 500, 0.1)]], [SHIFTED]),
        ([[(100, 500, 0.2)], [(0, 300, 0)], [(250, 500, 0.1)]], [SHIFTED]),
        ([[(400, 500, -0.5)], [(250, 500, 0)]], [SHIFTED, RECOVERED]),
    ],
    ids=[
        "an old log",
        "shifted, behind a usual window",
        "shifted, days behind a few usual decisions",
        "shifted, behind most of a usual window",
        "one batch that ends as usual",
        "one batch that ends shifted",
        "a late log that is most of the last 500",
        "usual, behind part of a shifted window",
        "a rise, from a clock that runs ahead",
    ],
)
def test_traffic_is_judged_by_when_it_was_decided(gated, batches, told):
    for number, parts in enumerate(batches):
        made = [traffic(2 * number + i, covered, n, at=days_ago(age)) for i, (covered, n, age) in enumerate(parts)]
        send(gated, [each for part in made for each in part])
    assert events(gated) == told


def test_a_new_revision_ends_an_alert_only_with_newer_traffic_of_its_own(gated):
    send(gated, traffic(0, 100))
    import_file(gated, file_of("team", threshold=0.5, definitions=WIRE))
    send(gated, traffic(1, 250, revision=2, at=days_ago(0.1)))
    send(gated, traffic(2, 250, revision=1))
    assert events(gated) == [SHIFTED]

    send(gated, traffic(3, 250))
    assert events(gated) == [SHIFTED, RECOVERED]


def test_an_old_wording_is_a_shift_only_once_the_channel_has_not_served_it_for_a_day(gated):
    import_file(gated, file_of("team", definitions={"team": WIRE["team"] | {"instructions": "Who helps?"}}))
    send(gated, traffic(0, 250, revision=1))
    assert events(gated) == []

    with transaction() as session:
        for move in session.scalars(select(ChannelMove)):
            move.created_at -= timedelta(days=2)
    send(gated, traffic(1, 250, revision=1))
    assert gated.get(P + "/alerts")["items"][0]["reasons"][0].startswith("500 of the last 500 calls asked another")


@pytest.mark.slow
def test_the_mix_of_answers_is_compared_with_the_measured_rows(site):
    served(site)
    send(site, decisions(500))
    assert events(site) == []

    send(site, traffic(0, 250))
    [alert] = site.get(P + "/alerts")["items"]
    assert "100.0% of the last 500 answers to team were tech" in " ".join(alert["reasons"])


def test_without_measured_rows_the_mix_is_compared_with_the_first_window(gated):
    send(gated, traffic(0, 250))
    send(gated, traffic(1, 250, choice="billing"))
    assert events(gated) == [SHIFTED]


def test_removing_its_channel_closes_the_alert(site):
    import_file(site, file_of("team"), channel="staging")
    send(site, traffic(0, 250, channel="staging"), dropped=200)
    site.call("DELETE", P + "/channels/staging", 204)
    assert events(site) == [SHIFTED, "alert.closed"]


def test_traffic_that_stops_is_announced_once_and_only_newer_traffic_ends_that(gated):
    send(gated, sure(0.9, 1, 0, at=days_ago(3)))
    gated.work()
    send(gated, sure(0.9, 1, 1, at=days_ago(2.9)))
    gated.work()
    assert events(gated) == [STOPPED]

    send(gated, sure(0.9, 1, 2, at=days_ago(-0.9)))
    gated.work()
    assert events(gated) == [STOPPED, RECOVERED]
    assert abs(stream().silent_after - now() - timedelta(days=3 * 2.9)) < timedelta(minutes=1)


def test_a_new_version_is_announced_once_and_shows_until_over_500_newer_decisions_have_none(gated):
    send(gated, sure(0.9, 1, 9000, model="typesafe/jev-1.14") + sure(0.9, 1, 9001, model="jev-latest"))
    send(gated, sure(0.9, 1, 9002, model="jev-1.13.0", at=days_ago(3)))
    assert (events(gated), stream().model, stream().other_model) == ([], "typesafe/jev-1.14", None)

    for number in (9003, 9004):
        send(gated, sure(0.9, 1, number, model="jev-1.16.0"))
    send(gated, traffic(0, 300, 600, model="jev-1.14.0", at=days_ago(0.001)))
    assert (events(gated), stream().model, stream().other_model) == (["model.changed"], "jev-1.16.0", "jev-1.16.0")

    send(gated, traffic(1, 300, 600, model="jev-1.14.0"))
    assert (stream().model, stream().other_model) == ("jev-1.14.0", None)
