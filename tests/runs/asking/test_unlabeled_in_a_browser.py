import os
from pathlib import Path

from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.signing_in import sign_in
from tests.team import tickets
from tests.whole.test_every_page import DRAWN, LOADED, misfits


def look(page, name):
    for theme, width in (("dark", 390), ("light", 1280)):
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 900})
        page.reload()
        page.wait_for_function(f"() => {DRAWN} && {LOADED}")
        assert misfits(page) == []
        if shots := os.environ.get("JEVBOARD_TEST_SHOTS"):
            page.screenshot(path=Path(shots, f"unlabeled-{name}-{theme}.png"), full_page=True)
    assert_accessible(page)


@one_database
def test_a_file_of_texts_leads_to_a_run_its_coverage_and_a_first_label(live, page):
    live.serve()
    live.publish(live.run(tickets(120, 500)), target_accuracy=0.85, yes_precision=[0.8])
    sign_in(page, live, "editor")
    texts = "id,text\n" + "".join(f"{number},{row['state']}\n" for number, row in enumerate(tickets(80)))
    page.goto(live.url + "/projects/desk/datasets/new")
    page.locator("input[type=file]").set_input_files(
        {"name": "texts.csv", "mimeType": "text/csv", "buffer": texts.encode()}
    )
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("No column is a label")).to_be_visible()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("These rows have no labels.")).to_be_visible()
    look(page, "dataset")
    page.get_by_role("link", name="Run without labels").click()
    expect(page.get_by_text("80 calls")).to_be_visible()
    page.get_by_label("Ask unlabeled rows too").uncheck()
    expect(page.get_by_text("There is nothing to ask")).to_be_visible()
    page.get_by_label("Ask unlabeled rows too").check()
    page.get_by_role("button", name="Start the run").click()

    expect(page.get_by_role("link", name="Label single rows")).to_be_visible()
    page.get_by_role("link", name="mood", exact=True).first.click()
    expect(page.get_by_role("heading", name="Answers to mood")).to_be_visible()
    look(page, "report")
    page.get_by_role("navigation", name="Run").get_by_role("link", name="Gates").click()
    page.get_by_role("link", name="Label single rows").click()
    page.locator("td.wide > a").first.click()
    team = page.locator("section.answer", has=page.get_by_role("heading", name="team unlabeled"))
    expect(team).to_be_visible()
    look(page, "rows")
    team.get_by_text("Give it a label").click()
    team.get_by_label("Right label").select_option("(none of these)")
    team.get_by_role("button", name="Label and rescore").click()
    expect(page.get_by_role("heading", name="team wrong")).to_be_visible()
    page.get_by_role("link", name="Report", exact=True).click()
    expect(page.get_by_text("Only some rows have labels.")).to_be_visible()
    look(page, "partly")
