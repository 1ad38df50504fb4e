"""A newcomer's first visit, in Chromium."""

import json
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.signing_in import PASSWORD
from tests.team import QUESTIONS, jsonl, tickets


@one_database
@pytest.mark.parametrize("proxy", [None, "https"], ids=["direct", "behind an HTTPS proxy"])
def test_from_the_first_admin_link_to_a_downloaded_thresholds_file(live, page):
    live.environment["JEVBOARD_RATE_LIMIT"] = "40"
    live.serve()
    page.goto(re.search(r"https?://\S+/welcome\S+", live.log.read_text())[0])
    page.get_by_label("Email").fill("admin@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()

    page.get_by_label("Name").fill("Ticket routing")
    page.get_by_role("button", name="Create the project").click()
    expect(page.get_by_role("heading", name="What do you have?")).to_be_visible()
    home = page.url
    page.goto(home + "/questions/new")
    page.get_by_role("button", name="JSON or YAML").click()
    page.get_by_label("Paste the questions").fill(json.dumps({"questions": QUESTIONS}))
    page.get_by_role("button", name="Save questions").click()

    page.goto(home + "/datasets/new")
    file = {"name": "tickets.jsonl", "mimeType": "application/x-ndjson", "buffer": jsonl(tickets(400))}
    page.get_by_label("File").set_input_files(file)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import").click()

    page.get_by_role("link", name="Run through Jev").click()
    expect(page.get_by_role("region", name="Estimate")).to_contain_text("400 calls to jev-latest")
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_role("region", name="Progress")).to_contain_text("a second")
    expect(page.get_by_role("heading", level=1)).to_contain_text("running")
    assert_accessible(page)

    # The report replaces the progress by itself.
    expect(page.get_by_role("link", name="Choose gates", exact=True)).to_be_visible()
    assert len(live.jev.calls) == 400
    page.get_by_text("How this is measured").click()
    for chart in ("risk-coverage", "reliability", "recalibration"):
        expect(page.locator(f"jev-chart[data-name={chart}] .scatterlayer .trace").first).to_be_attached()
    bins = page.get_by_role("group", name="Reliability bins").get_by_role("row")
    expect(bins).to_have_count(1 + 5)  # the loopback's confidences are 0.5 or more
    page.get_by_label("Bins", exact=True).fill("20")
    page.keyboard.press("Enter")
    expect(bins).to_have_count(1 + 10)
    expect(page).to_have_url(re.compile("bins=20"))
    with page.expect_download() as download:
        page.locator("figure:has([data-name=reliability]) [data-download-chart]").click()
    assert ElementTree.parse(download.value.path()).getroot().tag.endswith("svg")

    page.get_by_role("link", name="Choose gates", exact=True).click()
    page.get_by_label("Target accuracy, %").fill("90")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("target_accuracy=90"))
    page.get_by_role("link", name="Review and publish").click()
    expect(page.get_by_role("heading", name="Publish to production")).to_be_visible()
    for confirmation in page.get_by_label("publish all the same").all():
        confirmation.check()
    page.get_by_role("button", name="Publish to production").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").first.click()

    downloaded = download.value.path().read_bytes()
    assert download.value.suggested_filename == "thresholds.json"
    assert downloaded == live.http.get("/api/v1/projects/ticket-routing/thresholds.json").content
    assert set(json.loads(downloaded)["questions"]) == set(QUESTIONS)
