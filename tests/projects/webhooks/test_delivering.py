import socket
import time
from datetime import timedelta
from email.utils import formatdate
from itertools import chain, repeat

import pytest
from standardwebhooks import WebhookVerificationError

from app.core.db.engine import transaction
from app.core.db.tables.webhooks import Webhook
from app.core.kit.actors import COMMAND_LINE
from app.core.kit.lookup import find_project
from app.core.settings import settings
from app.projects.webhooks import sending, tasks
from app.projects.webhooks.events import emit
from tests.databases import one_database
from tests.projects.webhooks.steps import ALERT, deliveries, happen, let_time_pass, wait_of
from tests.receiver import LOOPBACK, Receiver, Reply


def test_an_event_arrives_signed_and_is_logged(site, hook, receiver):
    happen()
    site.work()
    [request], [delivery], [event] = (
        receiver.requests,
        deliveries(site, hook),
        site.get("/projects/desk/events")["items"],
    )
    link = settings().public_url + "/checks/7"
    data = {"project": "desk", "title": ALERT["title"], "lines": ALERT["lines"], "url": link, "check_id": 7}
    assert request.verified(hook["secret"]) == {"type": "check.failed", "timestamp": event["created_at"], "data": data}
    assert request.headers["webhook-id"] == delivery["message_id"] == event["message_id"]
    assert (delivery["status"], delivery["next_attempt_at"]) == ("delivered", None)
    assert site.get(f"/deliveries/{delivery['id']}") == delivery
    assert site.get(f"/events/{event['id']}")["data"] == data


def test_an_event_goes_only_to_its_own_project_and_to_those_who_chose_it(site, hook, receiver):
    site.post("/projects/desk/webhooks", {"url": receiver.url + "/runs", "events": ["run.failed"]})
    site.post(site.project("other") + "/webhooks", {"url": receiver.url + "/other"})
    happen("check.failed")
    happen("run.failed")
    site.work()
    sent = sorted((request.path.split("/")[-1], request.json["type"]) for request in receiver.requests)
    assert sent == [("private-path", "check.failed"), ("private-path", "run.failed"), ("runs", "run.failed")]
    assert site.get("/projects/desk/events", type="run.failed")["total"] == 1


def test_an_event_is_undone_with_the_transaction_that_caused_it(site, hook, receiver):
    with transaction() as session:
        emit(session, find_project(session, "desk", COMMAND_LINE), "check.failed", **ALERT)
        session.rollback()
    site.work()
    assert (receiver.requests, site.get("/projects/desk/events")["total"]) == ([], 0)


def test_failures_are_retried_under_one_id_for_over_a_day_and_then_given_up(site, hook, receiver):
    receiver.reply = 500
    happen()
    site.work()
    waits = []
    while (delivery := deliveries(site, hook)[0])["status"] == "pending":
        waits.append(wait_of(delivery))
        let_time_pass()
        site.work()
    stretches = [wait / least for wait, least in zip(waits, [5, 300, 1800, 7200, 18000, 36000, 50400], strict=True)]
    assert all(0.99 < stretch < 1.21 for stretch in stretches)
    assert len({round(stretch, 4) for stretch in stretches[2:]}) > 1
    assert (delivery["status"], len(delivery["attempts"]), len(receiver.requests)) == ("failed", 8, 8)
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    assert all(request.verified(hook["secret"]) == receiver.requests[0].json for request in receiver.requests)


def test_a_job_that_runs_twice_or_early_sends_nothing_more(site, hook, receiver):
    receiver.replies = [Reply(429, headers={"Retry-After": 600})]
    happen()
    delivery_id = deliveries(site, hook)[0]["id"]
    for _ in range(2):
        tasks.deliver(delivery_id)
        tasks.deliver(delivery_id)
        let_time_pass()
    assert [attempt["status_code"] for attempt in deliveries(site, hook)[0]["attempts"]] == [429, 200]


@one_database
@pytest.mark.parametrize(("header", "wait"), [("7200", 7200), ("date", 900), ("9" * 12, 86400), ("soon", 5), ("1", 5)])
def test_retry_after_lengthens_the_wait(site, hook, receiver, header, wait):
    header = formatdate(time.time() + 900, usegmt=True) if header == "date" else header
    receiver.replies = [Reply(429, headers={"Retry-After": header})]
    happen()
    site.work()
    assert wait_of(deliveries(site, hook)[0]) == pytest.approx(wait, rel=0.05, abs=2)


def test_retry_after_holds_back_other_events_until_someone_retries(site, hook, receiver):
    receiver.replies = [Reply(503, headers={"Retry-After": 600})]
    happen()
    happen("check.recovered")
    site.work()
    assert len(receiver.requests) == 1
    site.post(f"/deliveries/{deliveries(site, hook)[1]['id']}/retry", expect=200)
    site.work()
    assert [request.json["type"] for request in receiver.requests[1:]] == ["check.failed", "check.recovered"]


def test_gone_disables_the_webhook_until_it_is_resumed(site, hook, receiver):
    receiver.replies = [410]
    happen()
    site.work()
    happen()
    [delivery] = deliveries(site, hook)
    assert (site.get(f"/webhooks/{hook['id']}")["status"], delivery["status"]) == ("disabled", "failed")
    assert "Resume" in site.post(f"/deliveries/{delivery['id']}/replay", expect=409)["detail"]
    site.post(f"/webhooks/{hook['id']}/resume", expect=200)
    site.post(f"/deliveries/{delivery['id']}/replay")
    site.work()
    assert [(d["kind"], d["status"]) for d in deliveries(site, hook)] == [("replay", "delivered"), ("event", "failed")]
    assert [request.headers["webhook-id"] for request in receiver.requests] == [delivery["message_id"]] * 2


@one_database
def test_a_redirect_fails_and_is_not_followed(site, hook, receiver):
    with Receiver() as elsewhere:
        receiver.reply = Reply(307, headers={"Location": elsewhere.url})
        happen()
        site.work()
    assert elsewhere.requests == []
    assert "Redirects are not followed" in deliveries(site, hook)[0]["attempts"][0]["error"]


def test_a_pause_skips_new_events_and_keeps_pending_ones(site, hook, receiver):
    happen("check.failed")
    site.post(f"/webhooks/{hook['id']}/pause", expect=200)
    happen("run.failed")
    site.work()
    assert receiver.requests == []
    site.post(f"/webhooks/{hook['id']}/resume", expect=200)
    site.work()
    assert [request.json["type"] for request in receiver.requests] == ["check.failed"]


def test_a_test_is_tried_once_even_while_paused_and_is_no_event_of_the_project(site, hook, receiver):
    receiver.reply = Reply(404, b"no_service")
    site.post(f"/webhooks/{hook['id']}/pause", expect=200)
    sent = site.post(f"/webhooks/{hook['id']}/test")
    site.work()
    delivery = site.get(f"/deliveries/{sent['id']}")
    assert (delivery["status"], [attempt["reply"] for attempt in delivery["attempts"]]) == ("failed", ["no_service"])
    assert receiver.requests[0].verified(hook["secret"])["type"] == "webhook.test"
    assert site.get("/projects/desk/events")["total"] == 0


def test_a_replaced_secret_signs_beside_the_new_one_for_a_day(site, hook, receiver):
    secret = site.post(f"/webhooks/{hook['id']}/rotate-secret", expect=200)["secret"]
    for hours in (23, 2):
        with transaction() as session:
            session.get(Webhook, hook["id"]).old_secret_until -= timedelta(hours=hours)
        happen()
        site.work()
    within, after = receiver.requests
    assert within.verified(secret) == within.verified(hook["secret"])
    assert after.verified(secret)
    with pytest.raises(WebhookVerificationError):
        after.verified(hook["secret"])


@one_database
@pytest.mark.parametrize(("format", "status"), [("discord", "disabled"), ("slack", "active")])
def test_a_404_disables_only_a_discord_webhook(site, hook, receiver, format, status):
    site.call("PATCH", f"/webhooks/{hook['id']}", 200, json={"format": format})
    receiver.reply = 404
    happen()
    site.work()
    assert site.get(f"/webhooks/{hook['id']}")["status"] == status


def test_a_message_is_dropped_once_later_news_of_the_same_thing_has_arrived(site, hook, receiver):
    receiver.replies = [500, 500]
    happen("check.failed", about=["channel production"])
    happen("check.failed", about=["channel staging"])
    site.work()
    happen("check.recovered", about=["channel production"])
    site.work()
    let_time_pass()
    site.work()
    assert [each["status"] for each in deliveries(site, hook)] == ["delivered", "delivered", "superseded"]
    assert [request.json["type"] for request in receiver.requests[2:]] == ["check.recovered", "check.failed"]


def test_news_of_one_channel_waits_for_an_earlier_message_about_two(site, hook, receiver):
    receiver.replies = [500, 500]
    happen("check.failed", about=["channel production", "channel staging"])
    site.work()
    happen("check.recovered", about=["channel production"])
    site.work()
    assert len(receiver.requests) == 2
    let_time_pass()
    site.work()
    assert [request.json["type"] for request in receiver.requests] == ["check.failed"] * 3 + ["check.recovered"]


def test_a_delivery_that_is_being_retried_is_under_failed_and_on_the_home_page(site, hook, receiver):
    def shown():
        return [
            ALERT["title"] in site.page(f"/webhooks/{hook['id']}", status="failed"),
            site.get(f"/webhooks/{hook['id']}/deliveries", failing=True)["total"] == 1,
            site.get("/projects/desk/health")["failing_webhook_ids"] == [hook["id"]],
            *("not reaching" in site.page(path) for path in ("/", "/projects/desk")),
        ]

    receiver.replies = [500]
    happen()
    assert not any(shown())
    site.work()
    assert all(shown())
    let_time_pass()
    site.work()
    assert not any(shown())


def test_a_webhook_deleted_in_mid_attempt_troubles_nothing(site, hook, receiver):
    def delete_and_answer():
        site.call("DELETE", f"/webhooks/{hook['id']}", 204)
        yield b"HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n"

    receiver.reply = Reply(raw=delete_and_answer())
    happen()
    site.work()
    assert (site.get("/projects/desk/webhooks")["total"], site.get("/projects/desk/events")["total"]) == (0, 1)


def drip():
    while True:
        time.sleep(0.02)
        yield b"x"


@one_database
@pytest.mark.parametrize(
    ("raw", "error"),
    [
        (lambda: chain([b"HTTP/1.1 200 OK\r\nX-Slow: "], drip()), "did not answer within"),
        (lambda: [b"220 mail ready\r\n\r\n"], "did not answer in HTTP"),
        (list, "hung up"),
    ],
)
def test_a_receiver_that_never_gives_a_status_fails_the_attempt(site, hook, receiver, monkeypatch, raw, error):
    monkeypatch.setattr(sending, "TOTAL_SECONDS", 1.0 if "within" in error else 600.0)
    receiver.reply = Reply(raw=raw())
    happen()
    site.work()
    assert error in deliveries(site, hook)[0]["attempts"][0]["error"]


@one_database
def test_an_endless_reply_is_cut_short_and_its_status_stands(site, hook, receiver):
    written = []
    flood = (written.append(chunk) or chunk for chunk in repeat(b"x" * 2**16, 4096))
    receiver.reply = Reply(raw=chain([b"HTTP/1.1 200 OK\r\n\r\n"], flood))
    happen()
    site.work()
    [delivery] = deliveries(site, hook)
    assert (delivery["status"], delivery["attempts"][0]["reply"]) == ("delivered", "x" * 300)
    assert len(written) < 4096


@one_database
def test_a_closed_port_is_retried(site, hook):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site.call("PATCH", f"/webhooks/{hook['id']}", 200, json={"url": f"http://127.0.0.1:{closed.getsockname()[1]}"})
        happen()
        site.work()
    [delivery] = deliveries(site, hook)
    assert (delivery["status"], delivery["attempts"][0]["error"]) == ("pending", "The connection failed.")


def test_a_fault_of_our_own_counts_as_an_attempt_and_keeps_its_message_to_itself(site, hook, receiver, monkeypatch):
    def broken(url, *_):
        raise RuntimeError(url)

    monkeypatch.setattr(tasks, "send", broken)
    happen()
    site.work()
    assert deliveries(site, hook)[0]["attempts"][0]["error"] == "Jevboard could not send it (RuntimeError)."


def test_a_message_cannot_be_replayed_over_later_news_of_the_same_thing(site, hook, receiver):
    happen(about=["channel production", "checks production"])
    happen("check.inconclusive", about=["checks production"])
    site.work()
    unsure, failed = deliveries(site, hook)
    site.post(f"/deliveries/{failed['id']}/replay")
    happen("check.recovered", about=["channel production", "checks production"], title="It passed again")
    site.work()

    for old in (unsure, failed):
        assert "It passed again" in site.post(f"/deliveries/{old['id']}/replay", expect=409)["detail"]
    assert receiver.requests[-1].json["type"] == "check.recovered"


def test_a_webhook_for_all_projects_keeps_their_news_apart_and_outlives_them(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    hook = site.post("/webhooks", {"url": receiver.url})
    assert "none yet" in site.post(f"/webhooks/{hook['id']}/test", expect=409)["detail"]
    site.project(), site.project("shop")
    receiver.replies = [500]
    happen(about=["channel:production"])
    site.work()
    happen("check.recovered", "shop", about=["channel:production"])
    site.work()

    newer, older = deliveries(site, hook)
    assert (newer["status"], older["status"]) == ("delivered", "pending")
    assert site.get("/projects/shop/health")["failing_webhook_ids"] == [hook["id"]]
    limited = site.client("admin", "desk")
    paths = "/webhooks", f"/webhooks/{hook['id']}", f"/deliveries/{older['id']}"
    assert [limited.get("/api/v1" + path).status_code for path in paths] == [403, 404, 404]

    site.http.delete("/api/v1/projects/desk", params={"force": True}).raise_for_status()
    site.work()
    assert deliveries(site, hook) == [newer]
    assert hook["name"] in site.page("/admin/webhooks")
