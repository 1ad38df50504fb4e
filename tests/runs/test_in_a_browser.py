from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import sqlite_only
from tests.signing_in import sign_in
from tests.team import tickets


@sqlite_only
def test_a_confusion_cell_leads_to_a_row_whose_corrected_label_is_rescored_and_counted(live, page):
    live.serve()
    run = live.run(tickets(200))
    cell = live.get(f"/runs/{run['id']}/rows", question="team", gold="billing", predicted="tech")
    first, second = (f"Row {row['position'] + 1}" for row in cell["items"][:2])
    sign_in(page, live, "editor")
    page.goto(f"{live.url}/runs/{run['id']}?question=team")

    page.get_by_role("link", name=f"{cell['total']} rows of billing answered tech").click()
    expect(page.locator("a.state")).to_have_count(cell["total"])
    page.locator("a.state").first.click()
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
    expect(page.get_by_role("link", name=f"run {run['id']}", exact=True)).to_be_visible()
    expect(page.locator("a.state")).to_have_count(cell["total"] - 1)

    page.get_by_role("link", name="Report", exact=True).click()
    expect(page.get_by_text("1 label was changed to agree with the model.")).to_be_visible()
    before, after = (live.get(f"/runs/{run['id'] + later}/report")["questions"]["team"] for later in (0, 1))
    assert (after["correct"], len(live.jev.calls)) == (before["correct"] + 1, 200)
    both_ways = page.get_by_role("listitem").filter(has_text="team:")
    expect(both_ways).to_contain_text(f"team: {after['accuracy']:.1%}")
    expect(both_ways).to_contain_text(f"{before['accuracy']:.1%}")
