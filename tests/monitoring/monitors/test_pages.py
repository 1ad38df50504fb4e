import html
import json
import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from app.core.db.engine import transaction
from app.core.db.tables.monitors import Check
from tests.browser import assert_accessible
from tests.databases import one_database
from tests.markup import tight
from tests.monitoring.monitors.watching import P, alerts, append, check, monitor, published, tick, worsen
from tests.signing_in import sign_in
from tests.team import QUESTIONS, tickets


def figures(page):
    return [json.loads(html.unescape(found)) for found in re.findall(r'data-figure="(.*?)"', page)]


@pytest.mark.slow
def test_every_count_of_a_check_links_to_exactly_its_rows(site):
    published(site, target_accuracy=0.93, yes_precision=[0.9], tolerance=1)
    worsen(site)
    result = check(site, site.run(tickets(120, start=1000)))
    links = re.findall(r'href="(/runs/\d+/rows\?[^"]*)">(\d+)</a>', site.page(f"/checks/{result['id']}"))
    assert len(links) == 3 * len(result["gates"]) == 15
    for link, rows in links:
        assert site.http.get("/api/v1" + html.unescape(link)).json()["total"] == int(rows), link


@pytest.mark.slow
def test_the_charts_follow_each_gate_and_mark_revisions_and_model_changes(site):
    run = published(site)
    watcher = monitor(site, run["dataset_id"])
    first = tick(site, watcher)
    site.publish(run, force=True, target_accuracy=0.9)
    worsen(site)
    second = tick(site, watcher)
    page = f"/monitors/{watcher}"
    for figure, measure in zip(figures(site.page(page)), ("accuracy", "coverage"), strict=True):
        team = next(trace for trace in figure["data"] if trace["name"] == "team")
        assert team["y"] == [g[measure] for c in (first, second) for g in c["gates"] if g["name"] == "team"]
        assert team["links"] == [f"/checks/{first['id']}", f"/checks/{second['id']}"]
        assert [mark["text"] for mark in figure["layout"]["annotations"]] == ["revision 2", "jev-1.15.0"]
    alone = figures(site.page(page, gate="team"))[0]["data"]
    assert [trace.get("name") for trace in alone] == [None, "When published", "Goal", "team", "Failed"]


@pytest.mark.slow
def test_a_group_with_no_right_row_is_among_the_worst_that_the_chart_keeps(site):
    watcher = monitor(site, published(site)["dataset_id"])
    tick(site, watcher), tick(site, watcher)
    with transaction() as session:
        for stored in (session.get(Check, 1), session.get(Check, 2)):
            group = stored.gates[0] | {"by": "meta.source"}
            stored.gates = [group | {"name": f"group {tenths}", "accuracy": tenths / 10} for tenths in range(8)]
    names = {trace["name"] for trace in figures(site.page(f"/monitors/{watcher}"))[0]["data"]}
    assert names == {f"group {tenths}" for tenths in range(6)}


@one_database
def test_the_chart_overprints_no_captions(site):
    run = published(site)
    watcher = monitor(site, run["dataset_id"])
    tick(site, watcher)
    tick(site, watcher)
    site.publish(run, force=True, target_accuracy=0.9, resamples=100)
    site.call("PUT", f"{P}/channels/production", 200, json={"revision": 1})
    with transaction() as session:
        session.get(Check, 1).created_at -= timedelta(days=7)
    figure = figures(site.page(f"/monitors/{watcher}"))[0]
    assert len(figure["layout"]["shapes"]) == 3
    assert [mark["text"] for mark in figure["layout"]["annotations"]] == ["revision 1"]


@one_database
@pytest.mark.slow
def test_users_text_stays_text_and_links_keep_the_path_prefix(site):
    markup = "<b>x</b>"
    rows = [row | {"labels": {markup: row["labels"]["urgent"]}} for row in tickets(80)]
    run = site.run(rows, {markup: QUESTIONS["urgent"]})
    site.publish(run, force=True, target_accuracy=0.8)
    watcher = monitor(site, run["dataset_id"], name=markup)
    tick(site, watcher)
    worsen(site, markup)
    result = tick(site, watcher)
    site.set(base_url="http://127.0.0.1/jev")
    own = [f"/monitors/{watcher}", f"/monitors/{watcher}/edit", f"/checks/{result['id']}"]
    lists = [f"{P}/{name}" for name in ("monitors", "checks", "alerts")]
    for path in [P, *own, *lists, f"/runs/{result['run_id']}/check"]:
        page = site.page(path)
        assert html.escape(markup) in page, path
        assert markup not in page + json.dumps(figures(page)), path
        assert re.findall(r'(?:href|action|hx-get|src)="/(?!jev[/"])[^"]*', page) == [], path


@one_database
def test_a_refused_form_keeps_what_was_typed_and_a_blank_cap_is_lifted(site):
    dataset = site.dataset(tickets(5))
    form = {
        "dataset_id": dataset,
        "preset": "",
        "cron": "0 25 * * *",
        "rows": "new",
        "name": "Nightly",
        "max_cost": "2",
    }
    refused = site.http.post(f"{P}/monitors/new", data=form)
    assert refused.status_code == 422
    assert all(kept in tight(refused.text) for kept in ('value="0 25 * * *"', 'value="Nightly"', 'value="new" checked'))
    own = site.http.post(f"{P}/monitors/new", data=form | {"preset": "0 * * * *"}).headers["location"]
    assert (site.get(own)["cron"], site.get(own)["max_cost"]) == ("0 * * * *", 2)
    assert site.http.post(f"{own}/edit", data=form | {"cron": "0 23 * * *", "max_cost": ""}).status_code == 303
    assert (site.get(own)["cron"], site.get(own)["max_cost"]) == ("0 23 * * *", None)
    assert "serves no revision" in site.page(site.http.post(f"{own}/run").headers["location"])
    assert len(alerts(site)) == 1


@one_database
def test_a_person_sets_up_a_monitor_and_follows_its_alert_to_the_comparison(live, page):
    live.serve()
    run = published(live)
    sign_in(page, live, "editor")
    page.goto(f"{live.url}/runs/{run['id']}/check")
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_text("No gate of revision 1 has fallen")).to_be_visible()

    page.get_by_role("link", name="Overview", exact=True).click()
    page.locator("#notices summary").click()
    page.get_by_role("link", name="Add a monitor").click()
    page.get_by_label("Only those added").check()
    expect(page.get_by_label("Cron expression", exact=True)).to_be_hidden()
    page.get_by_label("Schedule").select_option("")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_label("Cron expression", exact=True).fill("0 25 1 1 *")
    expect(page.locator("#upcoming")).to_contain_text("out of range")
    page.get_by_label("Cron expression", exact=True).fill("0 5 1 1 *")
    expect(page.locator("#upcoming")).to_contain_text("01 Jan, 05:00 JST")
    assert_accessible(page)
    page.get_by_role("button", name="Create the monitor").click()
    expect(page.get_by_text("Waiting for new rows")).to_be_visible()
    expect(page.get_by_text("01 Jan, 05:00 JST")).to_be_visible()

    worsen(live)
    append(live, run["dataset_id"], tickets(100, start=1000))
    page.reload()
    page.get_by_role("button", name="Run now").click()
    page.get_by_role("link", name="last check").click()
    expect(page.get_by_text("Revision 1 does not hold")).to_be_visible()
    expect(page.locator("jev-chart .point").first).to_be_visible()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("Acknowledged by editor@example.com")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("link", name="Overview", exact=True).click()
    expect(page.locator("#promise jev-chart .point").first).to_be_visible()
    assert_accessible(page)
    page.locator("#notices summary").click()
    page.get_by_role("button", name="Rerun and compare").click()
    page.get_by_role("link", name=f"Compare with run {run['id']}").first.click()
    expect(page).to_have_url(re.compile(rf"/compare\?a={run['id']}&b="))
