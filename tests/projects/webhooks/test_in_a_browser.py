from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.receiver import LOOPBACK, Reply


@one_database
def test_an_admin_adds_a_webhook_tests_it_replays_and_deletes_the_project(live, page, receiver):
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    receiver.replies = [Reply(404, b"no_service")]
    live.serve()
    page.set_extra_http_headers({"Authorization": live.http.headers["authorization"]})
    page.goto(live.url + live.project() + "/settings")
    page.get_by_role("link", name="Webhooks", exact=True).click()
    page.get_by_label("URL").fill(receiver.url)
    assert_accessible(page)
    page.get_by_role("button", name="Add webhook").click()
    secret = page.locator("pre").first.inner_text()

    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("tbody")).to_contain_text("The receiver answered 404 Not Found.")
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("tbody .badge")).to_have_text(["delivered", "failed"])
    assert receiver.requests[1].verified(secret)["type"] == "webhook.test"
    assert_accessible(page)

    page.get_by_role("link", name="Settings").click()
    page.get_by_text("Delete this project").click()
    expect(page.get_by_text("the project with its 1 webhook.")).to_be_visible()
    page.get_by_label("Type “desk” to confirm").fill("desk")
    page.get_by_role("button", name="Delete project").click()
    expect(page.get_by_role("status").first).to_have_text("Deleted the project desk.")
