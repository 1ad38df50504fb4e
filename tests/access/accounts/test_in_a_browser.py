import re

from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.signing_in import PASSWORD


@one_database
def test_from_the_first_link_to_a_teammate_a_token_and_a_connection_test(live, page):
    live.serve()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(re.search(r"http://\S+/welcome\S+", live.log.read_text())[0])
    assert_accessible(page)
    page.get_by_label("Email").fill("ana@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()

    page.get_by_role("link", name="Admin").click()
    page.get_by_label("Email").fill("ben@example.com")
    page.get_by_role("button", name="Make an invitation link").click()
    invitation = page.locator(".snippet pre").inner_text()
    assert_accessible(page)

    page.get_by_role("link", name="Tokens").click()
    page.get_by_label("Name").fill("reports")
    page.get_by_label("Role").select_option("viewer")
    page.get_by_label("Expires").select_option("30")
    page.get_by_role("button", name="Create token").click()
    bearer = {"Authorization": f"Bearer {page.locator('.snippet pre').inner_text()}"}
    assert_accessible(page)
    page.reload()
    expect(page.locator(".snippet")).to_have_count(0)
    row = page.get_by_role("row", name="reports")
    expect(row).to_contain_text("in 30 days")
    assert live.http.get("/api/v1/projects", headers=bearer).status_code == 200
    row.get_by_role("button", name="Revoke").click()
    expect(row).to_contain_text("revoked")
    assert live.http.get("/api/v1/projects", headers=bearer).status_code == 401

    page.get_by_role("link", name="Activity").click()
    page.get_by_role("link", name="Token revoked").click()
    expect(page.get_by_role("heading", name="1 entry")).to_be_visible()
    assert_accessible(page)

    live.jev.answer = lambda state, questions: {"answers": {qid: {"type": "noul", "noul": 1} for qid in questions}}
    page.get_by_role("link", name="Server").click()
    page.get_by_role("button", name="Test the connection").click()
    expect(page.get_by_role("status")).to_contain_text("The connection works. jev-1.14.0 answered.")
    assert_accessible(page)

    page.get_by_role("link", name="Account").click()
    assert_accessible(page)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    assert_accessible(page)
    page.goto(invitation)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()
    expect(page.get_by_text("You are signed in as ben@example.com.")).to_be_visible()
    expect(page.get_by_role("link", name="Admin")).to_have_count(0)
