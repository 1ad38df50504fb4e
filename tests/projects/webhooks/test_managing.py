import re
from html import unescape

from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.accounts import ActivityEntry
from app.projects.webhooks.events import MEANINGS
from tests.databases import one_database
from tests.projects.webhooks.steps import deliveries, happen
from tests.receiver import LOOPBACK
from tests.team import eventually, tickets


def test_a_webhook_is_read_listed_changed_and_deleted_with_an_audit_trail(site, hook, receiver):
    path = f"/webhooks/{hook['id']}"
    assert hook.pop("secret").startswith("whsec_")
    assert (hook["name"], hook["format"], hook["events"]) == (f"127.0.0.1:{receiver.port}", "standard", None)
    assert site.get("/projects/desk/webhooks") == {"items": [hook], "total": 1}
    site.call("PATCH", path, 200, json={"events": ["run.failed", "check.failed", "run.failed"]})
    site.call("PATCH", path, 200, json={"name": "On call"})
    assert site.get(path) == hook | {"name": "On call", "events": ["check.failed", "run.failed"]}
    assert site.call("PATCH", path, 200, json={"events": None})["events"] is None
    site.call("DELETE", path, 204)
    site.get(path, 404)
    with transaction() as session:
        actions = session.scalars(select(ActivityEntry.action).where(ActivityEntry.action.startswith("webhook."))).all()
    assert sorted(set(actions)) == ["webhook.changed", "webhook.created", "webhook.deleted"]


@one_database
def test_an_unknown_event_is_refused_with_the_known_ones(site, hook, receiver):
    detail = site.post("/projects/desk/webhooks", {"url": receiver.url, "events": ["check.fail"]}, 422)["detail"]
    assert all(type in detail for type in MEANINGS)
    site.post("/projects/desk/webhooks", {"url": receiver.url, "events": []}, 422)


def test_only_a_finished_delivery_is_replayed_and_only_a_pending_one_retried(site, hook):
    happen()
    path = f"/deliveries/{deliveries(site, hook)[0]['id']}"
    site.post(path + "/replay", expect=409)
    site.work()
    site.post(path + "/retry", expect=409)
    site.post(path + "/replay")
    assert site.get(f"/webhooks/{hook['id']}/deliveries", status="pending")["total"] == 1


def test_webhooks_are_for_admins_of_their_own_project_and_events_for_viewers(site, hook):
    happen()
    [event] = site.get("/projects/desk/events")["items"]
    site.project("other")
    editor, stranger, viewer = site.client("editor"), site.client("admin", "other"), site.client("viewer")
    for path in (
        "/projects/desk/webhooks",
        f"/webhooks/{hook['id']}",
        f"/deliveries/{deliveries(site, hook)[0]['id']}",
    ):
        for prefix in ("", "/api/v1"):
            assert (editor.get(prefix + path).status_code, stranger.get(prefix + path).status_code) == (403, 404)
    assert [client.get(f"/api/v1/events/{event['id']}").status_code for client in (viewer, stranger)] == [200, 404]
    assert "/webhooks" not in viewer.get("/projects/desk/events").text


@one_database
def test_the_form_adds_a_webhook_and_shows_its_secret(site, receiver):
    path, form = site.project() + "/webhooks", {"url": receiver.url, "name": "<b>On call", "run.failed": "true"}
    refused = site.http.post(path, data=form)
    assert (refused.status_code, 'value="&lt;b&gt;On call"' in refused.text) == (422, True)
    site.set(webhook_allow=LOOPBACK)
    assert "Choose at least one event" in site.http.post(path, data={"url": receiver.url}).text
    own = site.http.post(path, data=form).headers["location"]
    secret = unescape(re.search(r"whsec_[^<]+", site.page(own))[0])
    assert "whsec_" not in site.page(own)
    assert site.http.post(f"{own}/rotate-secret").headers["location"] == own
    assert re.search(r"whsec_[^<]+", site.page(own))[0] != secret
    [hook] = site.get(path)["items"]
    assert hook["events"] == ["run.failed"]
    site.http.post(f"/webhooks/{hook['id']}/test")
    site.work()
    assert receiver.requests[0].verified(secret)["type"] == "webhook.test"
    site.http.post(f"/webhooks/{hook['id']}", data=dict.fromkeys(MEANINGS, "true") | {"url": "", "format": "slack"})
    assert site.get(f"/webhooks/{hook['id']}") == hook | {"events": None, "format": "slack"}


def test_a_delivery_survives_a_kill_between_attempts(live, receiver):
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    receiver.reply = 500
    server = live.serve()
    hook = live.post(live.project() + "/webhooks", {"url": receiver.url})
    live.publish(live.run(tickets(100)), target_accuracy=0.8)
    eventually(lambda: deliveries(live, hook)[0]["attempts"])
    live.kill(server)
    receiver.reply = 204
    live.serve()
    eventually(lambda: deliveries(live, hook)[0]["status"] == "delivered")
    first, last = receiver.requests[0], receiver.requests[-1]
    assert first.headers["webhook-id"] == last.headers["webhook-id"]
    assert int(first.headers["webhook-timestamp"]) < int(last.headers["webhook-timestamp"])
    assert last.verified(hook["secret"])["type"] == "thresholds.published"
    assert "private-path" not in live.log.read_text()
