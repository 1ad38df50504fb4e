from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.experiments.baselines.cases import BOTH, run_three
from tests.team import tickets


@one_database
def test_a_baseline_is_written_in_the_form_and_judges_a_run_that_is_then_repeated(live, page):
    live.serve()
    rows = tickets(140)
    run = live.run(rows)
    right = sum(row["labels"]["mood"] != "middle" for row in rows)
    page.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})
    page.goto(f"{live.url}/projects/desk/baselines")
    page.get_by_role("link", name="Write rules").click()

    team, urgent, mood = (page.get_by_role("group", name=qid, exact=True) for qid in ("team", "urgent", "mood"))
    team.get_by_label("If the text has any of").fill("invoice, BILLING")
    team.get_by_role("button", name="Add a rule").click()
    expect(team.get_by_label("Or else")).to_have_count(2)
    team.get_by_label("Or else").last.fill("tech")
    team.get_by_label("Answer", exact=True).last.select_option(label="tech")
    urgent.get_by_label("If the text has any of").fill("urgent")
    expect(mood.get_by_label("If the text has any of")).to_be_hidden()
    mood.get_by_label("Keywords to count").fill("high")
    mood.get_by_label("Answers for").fill("low, high")
    mood.get_by_label("Answers for").press("Enter")
    expect(page.get_by_text(f"{right} of 140 labeled rows")).to_be_visible()
    assert live.get("/projects/desk/baselines")["total"] == 0
    assert_accessible(page)

    page.get_by_label("Name").fill("by hand")
    page.get_by_role("button", name="Save the baseline").click()
    expect(page.get_by_role("heading", name="by hand")).to_be_visible()
    assert live.get("/baselines/1")["questions"] == {
        "team": {"rules": [{"any": ["invoice", "BILLING"], "then": "billing"}, {"any": ["tech"], "then": "tech"}]},
        "urgent": {"rules": [{"any": ["urgent"], "then": True}], "default": False},
        "mood": {"count": ["high"], "levels": ["low", "high"]},
    }
    page.get_by_role("link", name=run["name"]).click()
    expect(page.get_by_text(f"against {right} of 140 rows right")).to_be_visible()
    expect(page.get_by_text("written after the run's results existed")).to_be_visible()
    assert_accessible(page)

    page.goto(f"{live.url}/runs/{run['id']}/compare")
    page.get_by_role("button", name="Repeat the run").click()
    page.wait_for_url(f"**/runs/{run['id'] + 1}")
    page.goto(f"{live.url}/compare?a={run['id']}&b={run['id'] + 1}&question=team&change=paired")
    expect(page.get_by_text("the same answer for team on all 140 paired rows")).to_be_visible()
    expect(page.locator("jev-chart svg").first).to_be_visible()
    expect(page.get_by_text("still going")).to_be_hidden()
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("51–100 of 140")).to_be_visible()
    assert "offset=50" in page.url
    assert_accessible(page)


@one_database
def test_predictions_are_chosen_in_a_preview_and_a_refusal_names_its_field(live, page):
    live.serve()
    run = run_three(live, 3)
    page.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})
    page.goto(f"{live.url}/projects/desk/baselines")
    page.get_by_role("link", name="Upload answers").click()
    page.get_by_label("File of answers").set_input_files({"name": "p.csv", "mimeType": "text/csv", "buffer": BOTH})
    page.get_by_role("button", name="Preview the file").click()
    expect(page.get_by_text("Are they the labels")).to_be_visible()
    page.get_by_label("mine", exact=True).select_option(label="Answer for team")
    expect(page.get_by_role("button", name="Save the baseline")).to_be_disabled()
    page.get_by_label("team", exact=True).select_option(label="Leave out")
    expect(page.get_by_text("2 of 3 right")).to_be_visible()
    page.reload()
    assert_accessible(page)
    page.get_by_role("button", name="Save the baseline").click()
    page.get_by_role("button", name="Retire").click()
    expect(page.get_by_role("button", name="Use it again")).to_be_visible()
    assert live.get(f"/runs/{run['id']}/verdict", baseline_id=1)["baseline_correct"] == 2

    page.goto(f"{live.url}/projects/desk/runs/new")
    page.get_by_label("Spending cap").fill("2000000000")
    page.get_by_label("Spending cap").evaluate("field => field.form.submit()")
    expect(page.get_by_role("alert")).to_contain_text("Spending cap, $: it must be at most 1,000,000,000.")
    page.trouble.clear()
