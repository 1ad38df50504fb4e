"""A program is refused in JSON, and a person with a page."""

import re

import pytest

from app.core.assets import TEMPLATES
from app.core.kit.inputs import MAX_BODY_BYTES
from tests.databases import one_database
from tests.publishing.revisions.files import ladder
from tests.signing_in import signed_in

LINK = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Referer": "http://testserver/jev/runs/1/rows?q=a%20b"}


@one_database
@pytest.mark.parametrize("declared", [True, False])
def test_a_body_over_the_limit_is_told_the_limit(site, declared):
    def send(path, kind):
        body = b"a" * (MAX_BODY_BYTES + 1)
        return site.http.post(path, content=body if declared else iter([body]), headers={"Content-Type": kind})

    api, page = send("/api/v1/projects", "application/json"), send("/projects", "application/x-www-form-urlencoded")
    said = "The request is larger than the 4 MB that this route takes."
    assert (api.status_code, api.json()) == (413, {"detail": said})
    assert (page.status_code, page.headers["content-type"]) == (413, "text/html; charset=utf-8")
    assert said in page.text


@one_database
def test_a_download_link_that_is_refused_leads_to_a_page(site):
    export = "/api/v1/runs/1/rows.csv"
    gone = signed_in(site).get(export, headers=LINK)
    assert (gone.status_code, gone.headers["content-type"]) == (404, "text/html; charset=utf-8")

    site.set(base_url="http://testserver/jev")
    expired = site.client().get(export, headers=LINK)
    assert expired.headers["location"] == "/jev/sign-in?next=%2Fruns%2F1%2Frows%3Fq%3Da%2520b"
    for headers in ({}, {"Accept": "text/html, */*"}, LINK | {"Authorization": "Bearer jvb_unknown"}):
        assert "Sign in" in site.client().get(export, headers=headers).json()["detail"]


@one_database
def test_the_server_names_a_download_so_that_no_link_hides_a_refusal(site):
    assert [file.name for file in TEMPLATES.rglob("*.html") if re.search(r"\sdownload=", file.read_text())] == []
    run = ladder(site)
    site.publish(run, target_accuracy=0.8)
    paths = f"/runs/{run['id']}/report", f"/runs/{run['id']}/calibration.json", "/projects/desk/thresholds/1.json"
    assert [site.http.get(f"/api/v1{path}").headers["content-disposition"] for path in paths] == [
        f'attachment; filename="{name}.json"' for name in ("report", "calibration", "thresholds")
    ]
