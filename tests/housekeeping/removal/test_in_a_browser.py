from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.team import tickets


def test_a_run_a_large_dataset_and_their_project_are_deleted(live, page):
    live.serve()
    page.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})
    page.on("dialog", lambda dialog: dialog.accept())
    run, large = live.run(tickets(20)), live.dataset(tickets(3000))

    page.goto(f"{live.url}/runs/{run['id']}/settings")
    page.get_by_role("button", name="Delete run").click()
    expect(page.get_by_text("Deleted the run")).to_be_visible()

    page.goto(f"{live.url}/datasets/{large}/settings")
    page.get_by_role("button", name="Delete dataset").click()
    expect(page.get_by_role("heading", name="Deleting the dataset")).to_be_visible()
    expect(page.get_by_text("Done, in")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("link", name="All jobs").click()
    expect(page.get_by_role("row", name="Deleting the")).to_have_count(2)
    assert_accessible(page)

    page.get_by_role("link", name="General").click()
    page.get_by_text("Delete this project").click()
    page.get_by_label("Type “desk” to confirm").fill("desk")
    page.get_by_role("button", name="Delete project").click()
    expect(page.get_by_text("Deleted the project")).to_be_visible()
    assert live.get("/projects")["total"] == 0
