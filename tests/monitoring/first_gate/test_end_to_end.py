"""From an empty project and a logging service to a certified gate, on recorded answers and two endpoints."""

import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.clients.drivers import JavaScript, Python
from tests.databases import one_database
from tests.gateway import gateway_settings
from tests.jev_server import JevServer
from tests.monitoring.decisions.spans import export, span
from tests.monitoring.production.traffic import P
from tests.runs.queues.steps import Person
from tests.shared import shared
from tests.signing_in import sign_in

pytestmark = pytest.mark.slow
SIZE = 80  # all of the traffic, so that whether a gate is certified does not rest on the draw


class Service:
    """A team's service, which asks the connection `gateway`. Its `truth` is the labels that the set's authors gave."""

    def __init__(self, live, gateway):
        folder = shared("data", "clinc150")
        rows = [json.loads(line) for line in (folder / "labeled.jsonl").read_bytes().splitlines()]
        self.truth = {row["state"]: row["labels"] for row in rows[:: len(rows) // SIZE][:SIZE]}
        self.config, self.gateway = json.loads((folder / "questions.json").read_bytes()), gateway
        self.questions = self.config["questions"]
        gateway.replay(folder)
        live.environment |= gateway_settings(gateway)
        live.serve()
        live.project()

    def replies(self):
        with httpx.Client(base_url=self.gateway.url) as http:
            call = {"model": "jev-latest", "questions": self.questions}
            return {state: http.post("/v1/systemone", json=call | {"state": state}).json() for state in self.truth}


@pytest.fixture
def service(live):
    with JevServer() as gateway:
        yield Service(live, gateway)


@pytest.fixture
def clients():
    both = [Python(), JavaScript()]
    yield both
    for client in both:
        client.end()


@one_database
def test_by_api_with_both_clients_logging_before_anything_is_published(live, service, clients):
    token = live.post("/tokens", {"name": "service", "role": "service"})["token"]
    replies = service.replies()
    for number, client in enumerate(clients):
        client.connect(live.url, {"project": "desk", "token": token})
        own = list(replies.items())[number::2]
        assert {(one["act"], one["reason"]) for one in client.decide([reply for _, reply in own])} == {
            (False, "no_thresholds")
        }
        for state, reply in own:
            client.log(reply, [{"state": state}])
        assert client.flush(30)

    asked = live.post(P + "/question-sets", service.config)["id"]
    wanted = {"size": SIZE, "question_set_id": asked, "seed": 1, "connection": "gateway"}
    drawn = live.post(P + "/decisions/sample", wanted)
    assert (drawn["rows"], drawn["population"]) == (SIZE, len(replies))
    person = Person(live.http, live.post(P + "/queues", {"run_id": drawn["run_id"], "size": SIZE}))
    for item in iter(person.next, None):
        assert "answers" not in item
        person.say(item, labels=service.truth[item["state"]])
    revision = live.publish({"id": live.post(person.path + "/finish")["run_id"]}, certify=0.95)
    assert (revision["connection"], revision["gates"][0]["certified"]) == ("gateway", 0.95)
    assert (len(live.jev.calls), len(service.gateway.calls)) == (0, len(replies))

    for client in clients:
        assert client.refresh_now()
        assert {one["reason"] for one in client.decide(list(replies.values()))} <= {"confident", "below_gate"}
        assert sum(one["act"] for one in client.decide(list(replies.values()))) > len(replies) / 2
    assert live.get(P + "/health")["channels"][0]["evidence"] is None


@one_database
def test_in_a_browser_from_spans_that_carry_their_wording(live, service, page):
    sign_in(page, live, "editor")
    page.goto(f"{live.url}{P}/production")
    page.get_by_role("link", name="Set up a client").click()
    expect(page.get_by_role("main")).to_contain_text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    assert_accessible(page)
    replies = service.replies()
    spans = [
        span(n, service.questions, reply=reply, state=state) for n, (state, reply) in enumerate(replies.items(), 1)
    ]
    assert export(live, *spans).status_code == 200

    page.goto(f"{live.url}{P}/production")
    page.get_by_role("link", name="Label a sample and get a gate").click()
    expect(page.get_by_label("Questions")).to_contain_text("As your service asks them: decision")
    assert_accessible(page)
    page.get_by_label("Decisions to label").fill(str(SIZE))
    page.get_by_label("Connection").select_option("gateway")
    page.get_by_role("button", name="Draw the sample").click()
    page.get_by_role("link", name="Start labeling").click()
    for _ in range(SIZE):
        expect(page.locator("#item")).to_be_visible()
        page.keyboard.insert_text(service.truth[page.locator("#state").text_content()]["decision"])
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Finish and choose gates").click()
    page.wait_for_url(re.compile("/gates"))
    page.get_by_label("Certify").select_option(label="With 95% confidence")
    page.get_by_label("Target accuracy, %").fill("90")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("target_accuracy=90"))
    page.get_by_role("link", name="Review and publish").click()
    page.get_by_role("button", name="Publish to production").click()
    expect(page.get_by_text("Published as revision 1")).to_be_visible()

    revision = live.get(P + "/thresholds/1")
    assert (revision["connection"], revision["gates"][0]["certified"]) == ("gateway", 0.95)
    assert (len(live.jev.calls), len(service.gateway.calls)) == (0, len(replies))
    export(live, span(9999, service.questions, reply=next(iter(replies.values()))))
    assert live.get(P + "/decisions", limit=1)["items"][0]["revision"] == 1
