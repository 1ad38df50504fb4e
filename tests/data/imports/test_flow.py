"""What every staged file goes through, whatever its purpose."""

from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from app.data.imports import form
from tests.browser import assert_accessible
from tests.data.datasets.steps import form_fields, stage
from tests.experiments.baselines.cases import TEAM, THREE

SHEET = b"text,team\nPlease REFUND me,tech\nthe app crashes,billing\n"


class Purpose(NamedTuple):
    chooser: str
    upload: str
    button: str
    result: str


PURPOSES = {
    "rows": Purpose("/datasets/1/add", "/datasets/1/add", "Add the rows", "/datasets/1"),
    "labels": Purpose("/datasets/1/merge", "/datasets/1/merge", "Merge the labels", "/datasets/1"),
    "predictions": Purpose(
        "/projects/desk/baselines/new?mode=upload",
        "/projects/desk/baselines/import",
        "Save the baseline",
        "/baselines/1",
    ),
}
each_purpose = pytest.mark.parametrize("purpose", PURPOSES.values(), ids=PURPOSES)


def with_a_dataset(team):
    team.dataset(THREE, question_set_id=team.questions(TEAM))


def changes(team):
    return team.get("/datasets/1")["version"] - 1 + team.get("/projects/desk/baselines")["total"]


@each_purpose
def test_a_long_job_shows_its_progress_and_can_be_cancelled(site, monkeypatch, purpose):
    monkeypatch.setattr(form, "SMALL_BYTES", 0)
    with_a_dataset(site)
    address = stage(site, SHEET, path=purpose.upload)
    fields = dict(form_fields(site.page(address))) | {"do": "merge"}
    assert 'id="progress"' in site.http.post(address, data=fields, follow_redirects=True).text
    assert site.http.post("/uploads/1/cancel").headers["location"] == purpose.chooser
    site.work()
    assert changes(site) == 0
    site.page(address, 404)
    assert site.http.get(address, headers={"HX-Request": "true"}).headers["HX-Refresh"] == "true"


@pytest.mark.parametrize("name", ["labels", "predictions"])
def test_a_file_is_never_stored_for_another_purpose(site, name):
    with_a_dataset(site)
    address = stage(site, SHEET, path=PURPOSES[name].upload)
    shown = site.http.post("/uploads/1", data={"questions": "1"}, follow_redirects=True)
    assert (shown.url.path, changes(site)) == (address.partition("?")[0], 0)


def test_a_file_is_stored_once_through_reload_back_and_other_tabs(live, page):
    live.serve()
    with_a_dataset(live)
    page.context.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})
    for before, purpose in enumerate(reversed(PURPOSES.values())):
        page.goto(live.url + purpose.chooser)
        page.get_by_label("File").set_input_files({"name": "week.csv", "mimeType": "text/csv", "buffer": SHEET})
        page.get_by_role("button", name="Preview").click()
        page.get_by_label("Encoding").select_option("utf-8")
        page.wait_for_url("**encoding=utf-8**")
        page.reload()
        expect(page.get_by_label("Encoding")).to_have_value("utf-8")
        assert_accessible(page)
        pressing, choosing = page.context.new_page(), page.context.new_page()
        for tab in (pressing, choosing):
            tab.goto(page.url)

        page.get_by_role("button", name=purpose.button).click()
        pressing.get_by_role("button", name=purpose.button).click()
        expect(page).to_have_url(live.url + purpose.result)
        choosing.get_by_label("Encoding").select_option("cp1252")
        page.go_back()
        page.reload()
        for tab in (page, pressing, choosing):
            expect(tab).to_have_url(live.url + purpose.result)
        assert changes(live) == before + 1
