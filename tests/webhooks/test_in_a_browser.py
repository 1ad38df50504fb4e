from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.databases import sqlite_only
from tests.receiver import LOOPBACK, Reply


def serious_violations(page):
    return [each["id"] for each in Axe().run(page).response["violations"] if each["impact"] in ("serious", "critical")]


@sqlite_only
def test_an_admin_adds_a_webhook_tests_it_replays_and_deletes_the_project(live, page, receiver):
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    receiver.replies = [Reply(404, b"no_service")]
    live.serve()
    page.set_extra_http_headers({"Authorization": live.http.headers["authorization"]})
    page.goto(live.url + live.project() + "/settings")
    page.get_by_role("link", name="Webhooks", exact=True).click()
    page.get_by_label("URL").fill(receiver.url)
    assert serious_violations(page) == []
    page.get_by_role("button", name="Add webhook").click()
    secret = page.locator("pre").first.inner_text()

    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("tbody")).to_contain_text("The receiver answered 404 Not Found.")
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("tbody .badge")).to_have_text(["delivered", "failed"])
    assert receiver.requests[1].verified(secret)["type"] == "webhook.test"
    assert serious_violations(page) == []

    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_role("listitem")).to_have_text(["1 webhook"])
    page.get_by_label("Type “desk” to confirm").fill("desk")
    page.get_by_role("button", name="Delete project").click()
    expect(page.get_by_role("status").first).to_have_text("Deleted the project desk.")
