from playwright.sync_api import expect

from app.core.jobs.waiting import SMALL_BYTES
from tests.browser import assert_accessible
from tests.formats.samples import as_csv
from tests.team import tickets


def test_a_csv_becomes_drafted_questions_and_a_dataset_that_is_ready_to_run(live, page):
    rows = [[n, row["state"], row["labels"]["team"], row["labels"]["mood"]] for n, row in enumerate(tickets(8_000))]
    content = as_csv([["Support tickets"], ["ref", "message", "desk", "mood"], *rows], delimiter=";")
    assert len(content) > SMALL_BYTES
    live.serve()
    page.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})

    page.goto(live.url + live.project() + "/datasets")
    page.get_by_role("link", name="Upload labeled data").click()
    page.get_by_label("File").set_input_files({"name": "week.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_label("message", exact=True)).to_have_value("state")
    expect(page.get_by_label("ref", exact=True)).to_have_value("meta")
    expect(page.get_by_text("Choice: billing, tech")).to_be_visible()

    page.get_by_label("ref", exact=True).select_option("Leave out")
    page.get_by_label("Header row").select_option("No header")
    expect(page.get_by_label("Column 1", exact=True)).to_be_visible()
    page.get_by_label("Header row").select_option("2")
    expect(page.get_by_label("ref", exact=True)).to_have_value("meta")

    page.get_by_label("What Jev is asked about desk").fill("Which desk takes this?")
    page.get_by_label("mood", exact=True).select_option("Field")
    expect(page.get_by_label("What Jev is asked about mood")).to_be_hidden()
    assert_accessible(page)
    page.get_by_role("button", name="Import").click()

    expect(page.get_by_text("Imported 8,000 rows.")).to_be_visible()
    expect(page.get_by_text("Which desk takes this?")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("link", name="Edit questions").click()
    page.get_by_role("button", name="Add a question").click()
    second = page.get_by_role("region", name="Question 2")
    second.get_by_label("Kind").select_option("noul")
    expect(second.get_by_label("Options")).to_be_hidden()
    second.get_by_label("Yes means").fill("It cannot wait")
    assert_accessible(page)
    second.get_by_label("Id").fill("urgent")
    second.get_by_label("Id").press("Enter")

    run = page.get_by_role("link", name="Run through Jev")
    expect(run).to_have_attribute("href", "/jev/projects/desk/runs/new?dataset_id=1&question_set_id=2")
    questions = live.get("/question-sets/2")["questions"]
    assert questions["desk"] == live.get("/question-sets/1")["questions"]["desk"]
    assert questions["urgent"]["criteria"] == {"true": "It cannot wait"}
    assert set(live.get("/datasets/1/rows", limit=1)["items"][0]["meta"]) == {"ref", "mood"}


def test_roles_outlast_a_change_of_questions_and_are_offered_for_the_next_file(live, page):
    def preview(content):
        page.get_by_label("File").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})
        page.get_by_role("button", name="Preview").click()

    def role(column):
        return page.get_by_label(column, exact=True)

    live.serve()
    asked = live.questions()
    page.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})
    page.goto(live.url + "/projects/desk/datasets/new")
    preview(b"message,desk,phone\nIt broke again,tech,555 01\nRefund me please,billing,555 02\n")
    role("phone").select_option("Leave out")
    expect(page.get_by_label("What Jev is asked about phone")).to_be_hidden()
    page.get_by_label("Question id for column desk").fill("team")
    role("Questions").select_option(str(asked))
    expect(role("desk")).to_have_value("for:team")
    expect(role("phone")).to_have_value("skip")
    page.get_by_role("button", name="Import").click()

    page.get_by_role("link", name="Add rows").click()
    preview(b"phone,desk,message\n555 03,tech,No sound at all\n")
    expect(role("phone")).to_have_value("skip")
    page.get_by_role("button", name="Add the rows").click()
    expect(page.get_by_text("Imported 1 row.")).to_be_visible()
    added = live.get("/datasets/1/rows")["items"][2]
    assert (added["state"], added["labels"], added["meta"]) == ("No sound at all", {"team": "tech"}, {})


def test_classes_are_named_on_a_first_upload_and_back_returns_to_a_refused_form(live, page):
    live.serve()
    page.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})
    page.goto(live.url + live.project() + "/datasets/new")
    content = b"text,team\nIt broke,0\nRefund me,1\nTen seats,2\n"
    page.get_by_label("File").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("button", name="Import")).to_be_disabled()
    page.get_by_label("The numbers under team").select_option("classes")
    page.get_by_label("Name of class 0").focus()
    # Each name refreshes the preview while the next is being typed.
    for name in "technical help", "billing and refunds", "sales":
        page.keyboard.type(name, delay=30)
        page.keyboard.press("Tab")
    drafted = page.get_by_text("Choice: billing and refunds, sales, technical help")
    expect(drafted).to_be_visible()
    assert_accessible(page)

    page.get_by_label("Name of the dataset").evaluate("field => field.value = 'x'.repeat(201)")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("alert")).to_be_visible()
    page.trouble.clear()
    page.get_by_role("link", name="Projects").click()
    page.go_back()
    expect(drafted).to_be_visible()
    page.get_by_label("Name of the dataset").fill("Tickets")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("Imported 3 rows.")).to_be_visible()
    assert live.get("/datasets/1/rows")["items"][1]["labels"] == {"team": "billing and refunds"}
