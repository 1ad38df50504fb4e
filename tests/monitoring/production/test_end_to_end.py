"""The whole loop on a real server, with the real client."""

import json
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from playwright.sync_api import expect

from jevboard_client import Gates
from tests.browser import assert_accessible
from tests.clients import drivers
from tests.databases import one_database
from tests.monitoring.production.traffic import WIRE, P
from tests.publishing.revisions.files import file_of, import_file
from tests.receiver import LOOPBACK
from tests.shared import shared
from tests.signing_in import sign_in
from tests.team import eventually


def client(live, **options):
    token = live.post("/tokens", {"name": "desk", "role": "service", "project": "desk"})["token"]
    return Gates(live.url, "desk", token, timeout=60, **options)


@pytest.fixture
def recorded(live):
    """A server with a gate certified at 90% on 600 recorded rows. Gives the others, each with Jev's reply."""
    folder = shared("data", "clinc150")
    rows, replies = (
        [json.loads(line) for line in (folder / name).read_bytes().splitlines()]
        for name in ("labeled.jsonl", "answers.jsonl")
    )
    traffic = list(zip(rows, replies, strict=True))
    random.Random(0).shuffle(traffic)
    live.jev.replay(folder)
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve()
    questions = json.loads((folder / "questions.json").read_text())["questions"]
    live.publish(live.run([row for row, _ in traffic[:600]], questions), target_accuracy=0.9, certify=0.95)
    return traffic[600:]


@pytest.fixture(params=[drivers.Python, drivers.JavaScript], ids=["python", "javascript"])
def service(request):
    driver = request.param()
    yield driver
    driver.end()


def is_wrong(pair):
    return pair[1]["answers"]["decision"]["choice"] != pair[0]["labels"]["decision"]


@one_database
def test_a_gate_is_proven_falls_and_is_proven_again_on_recorded_answers(recorded, live, page, service, receiver):
    def audit(pairs):
        """The service decides and logs these rows, and an editor audits all that it acted on."""
        for row, reply in pairs:
            service.log(reply, [{"state": row["state"]}])
        assert service.flush(60)
        page.goto(f"{live.url}{P}/audits")
        page.locator("form:has(button:text('Draw')) input[name=size]").fill("1000")
        page.get_by_role("button", name="Draw").click()
        queue = f"/queues/{live.get(P + '/audits')['items'][0]['queue_id']}"
        gold = {row["state"]: row["labels"] for row, _ in pairs}
        for item in live.get(queue + "/items", limit=1000)["items"]:
            live.call("PUT", f"/queue-items/{item['id']}", 200, json={"labels": gold[item["state"]]})
        page.goto(live.url + queue)
        page.get_by_role("button", name="Finish").click()
        page.goto(live.url + P)
        return page.locator("#promise h2 .badge").inner_text()

    sign_in(page, live, "editor")
    live.post(P + "/webhooks", {"url": receiver.url, "events": ["check.failed", "check.recovered"]})
    token = live.post("/tokens", {"name": "desk", "role": "service", "project": "desk"})["token"]
    service.connect(live.url, {"project": "desk", "token": token, "timeout": 60})
    assert audit(recorded[:500]) == "holds"

    # Every row that Jev got wrong while less than certain, among fewer of the others.
    def doubtful(pair):
        return is_wrong(pair) and pair[1]["answers"]["decision"]["confidence"] < 0.97

    worse = [pair for at, pair in enumerate(recorded[500:]) if doubtful(pair) or at % 6 == 0]
    assert audit(worse[::2]) == "failing"
    assert eventually(lambda: receiver.requests)[0].json["type"] == "check.failed"
    before = sum(each["act"] for each in service.decide([reply for _, reply in worse]))

    page.get_by_role("button", name="Certify new gates").click()
    page.locator("#review").click()
    page.get_by_label("I have read").check()  # it rests on fewer rows than the first revision
    page.get_by_role("button", name=re.compile("^Publish")).click()
    eventually(lambda: service.refresh_now() is not None and service.facts()["revision"] == 2)
    assert 0 < sum(each["act"] for each in service.decide([reply for _, reply in worse])) < before
    assert audit(worse[1::2]) == "holds"
    eventually(lambda: len(receiver.requests) == 2)
    assert (receiver.requests[1].json["type"], len(live.jev.calls), service.facts()["dropped"]) == (
        "check.recovered",
        600,
        0,
    )


def test_a_kill_while_clients_send_loses_no_decision_and_counts_none_twice(live):
    server, stop = live.serve("--no-worker"), Event()
    import_file(live, file_of("team", definitions=WIRE))

    def keep_sending(gates):
        sent = Counter()
        with gates:
            while not stop.is_set():
                for number in range(300):
                    decision = gates.decide({"answers": {"team": {"choice": "tech", "confidence": number % 10 / 10}}})
                    gates.log(decision)
                    sent[decision.reason] += 1
                assert gates.flush()
        return sent

    with ThreadPoolExecutor(3) as threads:
        sending = [threads.submit(keep_sending, client(live)) for _ in range(3)]
        try:
            for _ in range(2):
                so_far = live.get(P + "/production")["decisions"]
                eventually(lambda so_far=so_far: live.get(P + "/production")["decisions"] > so_far + 1000)
                live.kill(server)
                server = live.serve("--no-worker")
        finally:
            stop.set()
    sent = sum((each.result() for each in sending), Counter())

    assert live.get(P + "/production")["reasons"] == sent
    assert {reason: live.get(P + "/decisions", reason=reason)["total"] for reason in sent} == sent


@one_database
def test_one_press_from_a_message_stops_a_service_until_a_person_resumes(live, page, service, receiver, tmp_path):
    def reason():
        return service.decide([drivers.REPLY])[0]["reason"]

    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve()
    import_file(live, drivers.FILE)
    live.post(P + "/webhooks", {"url": receiver.url, "events": ["traffic.shifted"]})
    token = live.post("/tokens", {"name": "desk", "role": "service", "project": "desk"})["token"]
    cache = tmp_path / "thresholds.json"
    service.connect(live.url, {"project": "desk", "token": token, "timeout": 60, "refresh": 0.1, "cache": str(cache)})
    sign_in(page, live, "editor")
    service.log(drivers.REPLY, [{}] * 500)

    page.goto(eventually(lambda: receiver.requests)[0].json["data"]["url"])
    assert reason() == "confident"
    page.get_by_role("button", name="Pause production").click()
    eventually(lambda: reason() == "paused")
    eventually(lambda: Gates.from_file(cache).decide(drivers.REPLY).reason == "paused")
    expect(page.locator("#fetches .badge")).to_have_text("has it")
    assert_accessible(page)
    service.log(drivers.REPLY, [{}])

    page.get_by_role("button", name="Resume production").click()
    eventually(lambda: reason() == "confident")
    assert service.flush(60)
    figures = live.get(P + "/production")
    assert (figures["reasons"], figures["disagreed"]) == ({"confident": 500, "paused": 1}, 0)
