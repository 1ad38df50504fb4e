from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.team import tickets


def test_a_sheet_of_ids_is_merged_with_a_new_option_and_a_row_is_removed(live, page):
    live.serve()
    rows = [row | {"meta": {"ticket": 100 + number}} for number, row in enumerate(tickets(30))]
    made = live.dataset(rows, question_set_id=live.questions(), name="Tickets")
    page.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})

    page.goto(f"{live.url}/datasets/{made}")
    page.get_by_text("More", exact=True).click()
    page.get_by_role("link", name="Merge labels").click()
    content = b"ticket,team\n100,refund\n101,(none of these)\n102,\n999,tech\n"
    page.get_by_label("File").set_input_files({"name": "checked.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_label("ticket", exact=True)).to_have_value("key")
    expect(page.get_by_text("The first rows have problems")).to_be_visible()
    page.get_by_label("Add the labels that a Choice lacks").check()
    expect(page.get_by_text("0 labels added, 2 replaced")).to_be_visible()
    expect(page.get_by_text("The first rows have problems")).to_be_hidden()
    assert_accessible(page)
    page.get_by_role("button", name="Merge the labels").click()
    expect(page.get_by_text("The labels of 2 rows changed, in version 2.")).to_be_visible()

    page.goto(f"{live.url}/datasets/{made}/rows/1")
    page.get_by_text("No option of team fits?").click()
    page.get_by_label("New option").fill("sales")
    assert_accessible(page)
    page.get_by_role("button", name="Add it and label the row").click()
    expect(page.get_by_label("team", exact=True)).to_have_value("sales")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove the row").click()
    expect(page.get_by_text("Row 2 is removed, in version 4.")).to_be_visible()
