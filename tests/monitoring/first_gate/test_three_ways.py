"""The three ways from a new project to a published gate and its snippet, in Chromium, with clicks and pages counted."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.monitoring.decisions.spans import export, span
from tests.monitoring.production.traffic import sure
from tests.signing_in import sign_in

pytestmark = pytest.mark.slow
TEAMS = {f"ticket {number} about {team}": team for number, team in enumerate(["billing", "tech"] * 40)}
TO_THE_GATE = ["/queues/N", "/queues/N/label", "/runs/N/gates", "/runs/N/publish", "P/thresholds"]


def reply(state, questions=("team",)):
    answer = {"type": "choice", "choice": TEAMS[state], "confidence": 0.99}
    return {"model": "jev-1.14.0", "answers": dict.fromkeys(questions, answer), "usage": {"input_tokens": 100}}


class Walk:
    """A newcomer, who starts at a new project. `pages` has an entry each time that the path changes."""

    def __init__(self, live, page, slug):
        self.page, self.clicks, self.pages = page, 0, []
        self.site, self.project = live.url, live.project(slug)
        page.goto(live.url + self.project)
        self._arrive(page)
        page.on("framenavigated", self._arrive)

    def _arrive(self, frame):
        path = frame.url.removeprefix(self.site).partition("?")[0].replace(self.project, "P")
        path = re.sub(r"\d+", "N", path)
        self.pages += [path] * (self.pages[-1:] != [path])

    def click(self, *names):
        for name in names:
            self.clicks += 1
            main = self.page.get_by_role("main")
            main.get_by_role("link", name=name).or_(main.get_by_role("button", name=name)).click()

    def upload(self, lines):
        self.clicks += 1
        file = {"name": "tickets.csv", "mimeType": "text/csv", "buffer": "\n".join(lines).encode()}
        self.page.get_by_label("File").set_input_files(file)
        self.click("Preview", "Import")

    def type(self, label, text):
        self.clicks += 1
        self.page.get_by_label(label, exact=True).fill(text)

    def label_and_publish(self):
        """Label the whole sample from the keyboard, which takes no click."""
        self.click("Draw the sample", "Start labeling")
        expect(self.page.locator("#item")).to_be_visible()
        seen = ""
        for _ in TEAMS:
            expect(self.page.locator("#state")).not_to_have_text(seen)
            seen = self.page.locator("#state").text_content()
            self.page.keyboard.press("1" if TEAMS[seen] == "billing" else "2")
        self.click("Finish and choose gates", "Review and publish", "Publish to production")

    def sees(self, text):
        expect(self.page.get_by_role("main").get_by_text(text).first).to_be_visible()


def from_labeled_rows(walk, live):
    assert_accessible(walk.page)
    walk.click("Labeled rows")
    walk.upload(["text,team", *(f"{state},{team}" for state, team in TEAMS.items())])
    walk.sees("80 calls to jev-latest, for about $")
    assert live.jev.calls == []
    walk.click("Start the run")
    walk.sees("It promises at least 95%")
    assert_accessible(walk.page)
    walk.click("Publish to production")


def from_texts(walk, live):
    walk.click("Only texts")
    walk.upload(["text", *TEAMS])
    walk.click("Write a question")
    walk.type("Id", "team")
    walk.type("What Jev is asked", "Which team should handle this ticket?")
    walk.type("Options", "billing\ntech")
    walk.click("Save questions", "Start the run", "Label a sample")
    walk.label_and_publish()


def from_a_service(walk, live):
    calls = len(live.jev.calls)
    walk.click("A running service")
    walk.sees("from jevboard_client import Gates")
    spans = [span(number, reply=reply(text), state=text) for number, text in enumerate(TEAMS, 1)]
    export(live, *spans, to=f"/api/v1{walk.project}/otlp/v1/traces")
    walk.page.reload()
    walk.label_and_publish()
    assert len(live.jev.calls) == calls


@one_database
def test_each_way_leads_to_a_certified_gate_its_snippet_and_the_first_audit(live, page):
    live.jev.answer = reply
    live.serve()
    sign_in(page, live, "editor")

    for slug, way, clicks, pages in [
        ("rows", from_labeled_rows, 6, ["P", "/uploads/N", "P", "P/thresholds"]),
        ("texts", from_texts, 16, ["P", "/uploads/N", "P", "P/questions/new", "P", "P/queues/new", *TO_THE_GATE]),
        ("service", from_a_service, 6, ["P", "P/decisions/sample", *TO_THE_GATE]),
    ]:
        walk = Walk(live, page, slug)
        way(walk, live)
        walk.sees("from jevboard_client import Gates")
        assert (walk.clicks, walk.pages) == (clicks, pages)
        assert live.get(f"{walk.project}/thresholds/1")["gates"][0]["certified"] == 0.95

        walk.sees("Waiting for the first decision")
        live.post(f"{walk.project}/decisions", {"decisions": sure(0.99, revision=1)}, 200)
        walk.click("Draw the first audit")
        expect(page).to_have_url(f"{live.url}{walk.project}/audits")
