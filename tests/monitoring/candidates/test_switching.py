"""The alias moves, and the new version is tried, certified, published and proven, on recorded answers."""

import json
import random
import re

import httpx
import pytest
from playwright.sync_api import expect

from jevboard_client import Gates
from tests.browser import assert_accessible
from tests.databases import sqlite_only
from tests.gateway import gateway_settings
from tests.jev_server import JevServer, state_key
from tests.monitoring.production.traffic import P
from tests.shared import shared
from tests.signing_in import sign_in
from tests.team import eventually

OLD, NEW = "jev-1.13.0", "jev-1.14.0"


class Desk:
    """A service and its labelers, on clinc150. The new version is a changed copy of the recorded answers."""

    def __init__(self, live, gateway):
        folder = shared("data", "clinc150")
        rows, replies = (
            [json.loads(line) for line in (folder / name).read_bytes().splitlines()]
            for name in ("labeled.jsonl", "answers.jsonl")
        )
        self.recorded = {state_key(row["state"]): (row, reply) for row, reply in zip(rows, replies, strict=True)}
        self.live, self.gateway, self.behind_the_alias = live, gateway, OLD
        self.rows = random.Random(0).sample(rows, len(rows))
        for server in (live.jev, gateway):
            server.version, server.answer = None, self.answer
            server.fault = self.note_the_model
        live.environment |= gateway_settings(gateway)
        live.serve()
        questions = json.loads((folder / "questions.json").read_text())["questions"]
        live.publish(
            live.run(self.take(200), questions), target_accuracy=0.92, certify=0.95, min_thresholds={"decision": 0.9}
        )
        token = live.post("/tokens", {"name": "desk", "role": "service", "project": "desk"})["token"]
        self.gates = Gates(live.url, "desk", token, timeout=60)

    def note_the_model(self, call):
        call.body["questions"] = call.body["model"]  # the server hands `answer` nothing else of a call

    def answer(self, state, model):
        row, reply = self.recorded[state_key(state)]
        version, given = self.behind_the_alias if model == "jev-latest" else model, reply["answers"]["decision"]
        if version == NEW:
            chance = random.Random(state_key(state))
            confidence = round(
                min(1, max(0, given["confidence"] + chance.gauss(0, 0.3 * (1 - given["confidence"])))), 2
            )
            choice = row["labels"]["decision"] if chance.random() < 0.3 else given["choice"]
            given = {"type": "choice", "choice": choice, "confidence": confidence}
        return {"model": version, "answers": {"decision": given}, "usage": {"input_tokens": 900}}

    def take(self, count):
        taken, self.rows = self.rows[:count], self.rows[count:]
        return taken

    def serve(self, count, server):
        """Ask, decide and log as a service does. Give the versions that answered."""
        versions = set()
        with httpx.Client() as http:
            for row in self.take(count):
                asked = {"model": self.gates.model, "state": row["state"], "questions": self.gates.questions}
                reply = http.post(server.url + server.path, json=asked).json()
                self.gates.log(self.gates.decide(reply), state=row["state"])
                versions.add(reply["model"])
        assert self.gates.flush(60)
        return versions

    def label(self, queue_id):
        for item in self.live.get(f"/queues/{queue_id}/items", limit=1000)["items"]:
            labels = self.recorded[state_key(item["state"])][0]["labels"]
            self.live.call("PUT", f"/queue-items/{item['id']}", 200, json={"labels": labels})

    def audit(self):
        audit = self.live.post(P + "/audits", {"size": 1000})
        self.label(audit["queue_id"])
        self.live.post(f"/queues/{audit['queue_id']}/finish")
        return self.live.get(P + "/health")["channels"][0]


@pytest.fixture
def moved(live):
    """The promise is proven, the alias has moved since, and the clients have stayed on the measured version."""
    with JevServer() as gateway:
        desk = Desk(live, gateway)
        with desk.gates:
            desk.serve(300, live.jev)
            assert desk.audit()["status"] == "holds"
            desk.behind_the_alias = NEW
            live.run(desk.take(1), desk.gates.questions, fresh=True)
            eventually(lambda: live.get(P + "/model-changes")["items"])
            assert desk.serve(20, live.jev) == {OLD}
            assert live.get(P + "/health")["status"] == "holds"
            yield desk


def assert_the_first_audit_proves_it(desk):
    desk.gates.refresh_now()
    assert (desk.gates.revision, desk.live.get(P + "/health")["channels"][0]["evidence"]) == (2, None)
    assert desk.serve(300, desk.gateway) == {NEW}
    health = desk.audit()
    assert (health["status"], health["revision"]) == ("holds", 2)


@sqlite_only
def test_by_api(moved, live):
    candidate = live.post(P + "/candidates", {"model": "jev-latest", "connection": "gateway"})
    path = f"/candidates/{candidate['id']}"
    candidate = eventually(lambda: (now := live.get(path))["status"] != "running" and now)
    assert (candidate["status"], len(moved.gateway.calls)) == ("needs labels", 300)
    assert 0 < candidate["labels_needed"] <= 60
    moved.label(candidate["queue_id"])
    live.post(f"/queues/{candidate['queue_id']}/finish")

    compared = (candidate := live.get(path))["comparison"]
    assert (compared["verdict"], compared["broken"], compared["fixed"] > 0) == ("handles more", 0, True)
    live.post(P + "/thresholds", {"run_id": candidate["run_id"]} | compared["goal"])
    assert_the_first_audit_proves_it(moved)


@sqlite_only
def test_in_a_browser(moved, live, page):
    sign_in(page, live, "editor")
    page.goto(live.url + P)
    expect(page.locator("#notices summary")).to_contain_text(re.compile("a new model version.*room to spare", re.S))
    page.locator("#notices summary").click()
    expect(page.get_by_role("button", name="Try a looser gate")).to_be_visible()
    page.get_by_role("link", name="Try on production").click()
    page.get_by_label("Connection").select_option("gateway")
    expect(page.locator("#estimate")).to_contain_text(re.compile(r"300 calls\s+to jev-latest\s+via gateway"))
    assert_accessible(page)
    page.get_by_role("button", name="Try on production").click()
    expect(page.get_by_role("link", name="Start labeling")).to_be_visible(timeout=120_000)
    moved.label(live.get(P + "/candidates")["items"][0]["queue_id"])
    page.reload()
    page.get_by_role("button", name="Finish and compare").click()
    expect(page.locator("#verdict .lead")).to_contain_text("Switch.")
    assert_accessible(page)

    page.get_by_role("link", name="Review and publish").click()
    page.get_by_label("I have read").check()  # the service must move to the gateway
    page.get_by_role("button", name=re.compile("^Publish")).click()
    page.wait_for_url("**/thresholds")
    assert_the_first_audit_proves_it(moved)
    page.goto(live.url + P)
    expect(page.locator("#promise h2 .badge")).to_have_text("holds")
