"""A run's page while things go wrong."""

from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.jev_server import Response
from tests.signing_in import sign_in
from tests.team import eventually, tickets


@one_database
def test_a_hold_a_stopped_server_and_a_cap_each_show_and_have_a_way_on(live, page):
    server = live.serve()
    live.jev.fault = lambda call: len(live.jev.calls) <= 2 and Response(503, headers={"Retry-After": 1800})
    sign_in(page, live)
    run = f"/runs/{live.start(tickets(30), max_cost=0.00005)}"
    page.goto(live.url + run)
    expect(page.get_by_text("Jev asked every call to wait")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Try now").click()
    eventually(lambda: len(live.jev.calls) == 2)
    expect(page.get_by_text("Jev asked every call to wait")).to_be_visible()

    server.terminate()
    expect(page.get_by_role("alert")).to_contain_text("The server is not answering")
    server.wait()
    live.serve()
    expect(page.get_by_text("The server is not answering")).to_have_count(0)

    expect(page.get_by_text("Paused after 11 of 30 rows")).to_be_visible()
    page.get_by_role("button", name="Resume", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Type a cap above $0.00005,")
    page.get_by_label("New cap").fill("0,50")
    page.get_by_role("button", name="Resume", exact=True).click()
    eventually(lambda: live.get(run)["status"] == "done", 120, every=0.5)
    expect(page.get_by_role("link", name="Choose gates").first).to_be_visible()
    page.trouble[:] = [line for line in page.trouble if "502" not in line and "409" not in line]
