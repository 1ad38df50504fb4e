import threading

from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.jev_server import Response
from tests.signing_in import sign_in
from tests.team import eventually, tickets


@one_database
def test_a_confusion_cell_leads_to_a_row_whose_corrected_label_is_rescored_and_counted(live, page):
    live.serve()
    run = live.run(tickets(200))
    cell = live.get(f"/runs/{run['id']}/rows", question="team", gold="billing", predicted="tech")
    first, second = (f"Row {row['position'] + 1}" for row in cell["items"][:2])
    sign_in(page, live, "editor")
    page.goto(f"{live.url}/runs/{run['id']}?question=team")

    confusion = page.get_by_role("group", name="Confusion")
    confusion.get_by_role("link", name=f"{cell['total']} rows of billing answered tech").click()
    expect(page.locator("td.wide > a")).to_have_count(cell["total"])
    page.locator("td.wide > a").first.click()
    for key, row in [("x", first), ("j", second), ("ArrowLeft", first)]:
        page.keyboard.press(key)
        panel = page.get_by_role("complementary", name=row, exact=True)
        expect(panel).to_be_visible()
    assert_accessible(page)

    team = panel.locator("section", has=page.get_by_role("heading", name="team wrong"))
    team.get_by_text("Correct the label").click()
    team.get_by_label("Right label").select_option("tech")
    team.get_by_label("Reason").fill("It is about a fault")
    team.get_by_role("button", name="Correct and rescore").click()
    expect(page.get_by_text("History: rescored once")).to_be_visible()
    expect(page.locator("td.wide > a")).to_have_count(cell["total"] - 1)

    page.get_by_role("link", name="Report", exact=True).click()
    expect(page.get_by_text("1 label was changed to agree with the model.")).to_be_visible()
    before, after = (live.get(f"/runs/{run['id'] + later}/report")["questions"]["team"] for later in (0, 1))
    assert (after["correct"], len(live.jev.calls)) == (before["correct"] + 1, 200)
    both_ways = page.get_by_role("listitem").filter(has_text="team:")
    expect(both_ways).to_contain_text(f"team: {after['accuracy']:.1%}")
    expect(both_ways).to_contain_text(f"{before['accuracy']:.1%}")


@one_database
def test_what_is_typed_or_chosen_among_the_rows_is_never_dropped(live, page):
    rows, last_answer = tickets(60), threading.Event()

    def fault(call):
        if call.state == rows[59]["state"]:
            last_answer.wait(120)
        return call.state == rows[3]["state"] and Response(413)

    live.jev.fault = fault
    live.environment["JEVBOARD_TIMEOUT"] = "120"
    live.serve()
    sign_in(page, live, "editor")
    run = f"/runs/{live.start(rows)}"
    eventually(lambda: live.get(run)["rows_done"] == 59)

    page.goto(f"{live.url}{run}/rows?question=team&row=3")
    team = page.locator("section.answer", has=page.get_by_role("heading", name="team unanswered"))
    team.get_by_text("Say why it missed").click()
    team.get_by_label("Note").fill("Far too long")
    last_answer.set()
    expect(page.get_by_text("Save what you are typing")).to_be_visible()
    team.get_by_role("button", name="Save the note").click()
    expect(team.get_by_text("Label noise: Far too long")).to_be_visible()
    team.get_by_text("Say why it missed").click()
    team.get_by_role("button", name="Remove the note").click()
    expect(page.get_by_text("The note is removed.")).to_be_visible()

    page.goto(f"{live.url}{run}/rows?question=team&slice=meta.source&slice_value=chat")
    page.get_by_label("Slice by").select_option("length")
    expect(page.locator("td.wide > a")).to_have_count(50)
    expect(page.get_by_label("Slice", exact=True)).to_have_value("")

    billing = sum("billing" in row["state"] for row in rows)
    page.get_by_label("Text").fill("billing")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + billing
    expect(page.locator("td.wide > a")).to_have_count(billing)
    page.get_by_label("Text").fill("tech")
    page.get_by_role("link", name="mood", exact=True).click()
    expect(page.get_by_role("link", name="mood", exact=True)).to_have_attribute("aria-current", "page")
    expect(page.locator("td.wide > a")).to_have_count(60 - billing)

    page.set_viewport_size({"width": 390, "height": 700})
    page.locator("td.wide > a").last.click()
    expect(page.get_by_role("link", name="Close")).to_be_in_viewport()
