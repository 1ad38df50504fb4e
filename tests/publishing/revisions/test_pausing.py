"""Pausing a channel: what it serves, who may end that, and what pages and messages say."""

import json

from app.server.cli.fetch import validated
from jevboard.evals.readers import reader_verdicts
from tests.monitoring.production.traffic import WIRE
from tests.publishing.revisions.files import FILE, P, file_of, import_file, served, words

CHANNEL = P + "/channels/production"
CUTS = {"urgent": [{"target": 0.9, "threshold": 0.85, "precision": 0.9, "flagged": 0.2, "n": 400}]}
BANNER = "production is paused: its clients send every row to a person."


def pause(site, **body):
    return site.post(CHANNEL + "/pause", body or None, 200)


def resume(site, expect=200, **body):
    return site.post(CHANNEL + "/resume", body or None, expect)


def test_a_paused_channel_serves_its_wording_without_a_gate_and_then_the_exact_bytes_again(site):
    pinned = {"pinnedModel": "jev-1.14.0", "answeredBy": ["jev-1.14.0"]}
    content = file_of("team", "mood", definitions=WIRE, yesAt=CUTS, provenance=pinned)
    import_file(site, content)
    before = site.http.get(FILE)

    assert pause(site)["paused"]
    paused = site.http.get(FILE, headers={"If-None-Match": before.headers["etag"]})

    kept = {"version": 1, "model": "jev-latest", "definitions": WIRE, "provenance": pinned}
    assert paused.json() == kept | {"questions": {}, "policy": {"paused": True}}
    assert paused.headers["jevboard-revision"] == "1"
    assert site.http.get(FILE, headers={"If-None-Match": paused.headers["etag"]}).status_code == 304
    assert site.http.get(f"/api/v1{P}/thresholds/1.json").content == content
    assert "works" not in {verdict.status for verdict in reader_verdicts(paused.json())}
    assert validated(paused.content) == (paused.content, "0 gates for jev-latest, since it is paused")
    assert "paused channel" in json.dumps(import_file(site, paused.content, 409))

    assert not resume(site)["paused"]
    assert site.http.get(FILE, headers={"If-None-Match": paused.headers["etag"]}).content == content


def test_a_pause_outlasts_moves_and_leaves_other_channels_alone(site):
    reworded = {"team": WIRE["team"] | {"instructions": "Who helps?"}}
    import_file(site, file_of("team", definitions=WIRE))
    import_file(site, file_of("team"), channel="staging")
    pause(site)

    import_file(site, file_of("team", definitions=reworded))
    published = json.loads(served(site))
    site.post(CHANNEL + "/rollback", expect=200)
    rolled_back = json.loads(served(site))

    assert [(each["questions"], each["definitions"]) for each in (published, rolled_back)] == [
        ({}, reworded),
        ({}, WIRE),
    ]
    assert served(site, "staging") == file_of("team")


def test_a_removed_channel_takes_its_pause_with_it(site):
    import_file(site, file_of("team"), channel="staging")
    site.post(P + "/channels/staging/pause", expect=200)
    site.call("DELETE", P + "/channels/staging", 204)
    assert "is paused" not in site.page(P + "/runs")
    site.post(P + "/channels/staging/pause", expect=404)


def test_each_change_is_told_once_and_a_stale_tab_cannot_resume(site):
    import_file(site, file_of("team"))
    first = pause(site, note="Refunds go wrong")["pause"]
    assert pause(site, note="From another tab")["pause"] == first
    resume(site, pause_id=first["id"])
    resume(site)
    second = pause(site)["pause"]
    import_file(site, file_of("team", threshold=0.5))

    stale = site.http.post(CHANNEL + "/resume", data={"pause_id": first["id"], "replaces": 2})
    assert (stale.status_code, "has paused production again" in stale.text) == (409, True)
    assert "has moved since you looked" in resume(site, 409, pause_id=second["id"], replaces=1)["detail"]

    told = ["channel.paused", "channel.resumed", "channel.paused"]
    events = [each for each in site.get(P + "/events")["items"] if each["type"].startswith("channel.")]
    assert [each["type"] for each in events] == told
    assert events[-1]["data"]["note"] == "Refunds go wrong"
    assert [each["action"] for each in site.get("/audit")["items"] if each["action"].startswith("channel.")] == told


def test_every_page_says_so_and_only_a_press_changes_it(site):
    import_file(site, file_of("team"))
    assert "Pause production" in site.page(CHANNEL + "/pause")
    assert not site.get(CHANNEL)["paused"]

    site.http.post(CHANNEL + "/pause")
    for path in ("", "/runs", "/thresholds", "/production", "/settings"):
        assert BANNER in words(site.page(P + path)), path
    assert site.get(P + "/health")["status"] == "paused"
    assert "Nothing has fetched this channel lately" in words(site.page(CHANNEL + "/pause"))

    site.http.post(CHANNEL + "/resume")
    assert BANNER not in words(site.page(P))
