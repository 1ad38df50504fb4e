"""A real server: the pages in Chromium, and fetching while the database is busy."""

import json
import os
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import psycopg
from playwright.sync_api import expect

from app.core.settings import Settings, configure
from app.publishing.revisions.snippets import snippets
from tests.browser import assert_accessible
from tests.databases import one_database
from tests.publishing.revisions.files import P, file_of, import_file, ladder, served
from tests.team import eventually


def sign_in(live, page):
    page.goto(live.post("/invitations", {"email": "ada@example.com", "role": "editor"})["url"])
    page.locator("[name=password]").fill("a long enough password")
    page.locator("main button.primary").click()
    page.wait_for_url(lambda address: "key=" not in address and "welcome" not in address)


def threshold_on(live, channel):
    return json.loads(served(live, channel))["questions"]["team"]["threshold"]


@one_database
def test_moving_the_gate_publishing_promoting_and_rolling_back_change_the_served_bytes(live, page):
    live.serve()
    run = ladder(live)
    live.publish(run, target_accuracy=0.8)
    first = served(live)
    sign_in(live, page)

    def figures():
        return [page.locator(f"[data-live={name}]").inner_text() for name in ("coverage", "accuracy", "wrong")]

    def marker_is_at(coverage):
        eventually(lambda: page.locator("#explorer jev-chart").evaluate("c => c.plot?.data?.at(-1).x[0]") == coverage)

    page.goto(f"{live.url}/runs/{run['id']}/gates")
    expect(page.locator(".verdict")).to_contain_text("confidence of 0.50")
    page.get_by_label("Target accuracy, %").fill("90%")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("confidence of 0.70")
    expect(page).to_have_url(re.compile(r"gates\?target_accuracy=90$"))
    marker_is_at(0.75)
    assert_accessible(page)

    # While the server's answer is held back, the figures and the curve have already moved.
    held = []
    page.get_by_text("Move the gate by hand").click()
    page.route("**/gates/details*", lambda route: held.append(route))
    page.get_by_role("slider", name="Gate").press("ArrowRight")
    assert figures() == ["100.0%", "81.5%", "74"]
    marker_is_at(1)
    eventually(lambda: page.wait_for_timeout(20) or held)
    held[0].continue_()
    page.unroute("**/gates/details*")
    expect(page.locator("#by-option")).to_contain_text("under goal")

    page.get_by_role("slider", name="Goal").press("End")
    assert figures() == ["25.0%", "100.0%", "0"]
    expect(page.locator(".verdict")).to_contain_text("confidence of 1.00")
    expect(page.get_by_label("Target accuracy, %")).to_have_value("100")

    plot = page.locator("#explorer .nsewdrag")
    plot.click(position={"x": plot.bounding_box()["width"] / 3, "y": 100}, force=True)
    marker_is_at(0.5)
    expect(page).to_have_url(re.compile(r"threshold=0\.9$"))
    page.reload()
    assert figures() == ["50.0%", "98.0%", "4"]
    page.get_by_role("link", name="Use this gate").click()
    expect(page.locator(".verdict")).to_contain_text("confidence of 0.90")

    page.get_by_role("link", name="Review and publish").click()
    expect(page.get_by_role("row", name="team set by hand changed")).to_contain_text("0.50 → 0.90")
    assert_accessible(page)
    page.get_by_label("Note").fill("Stricter")
    page.get_by_role("link", name="staging").click()
    expect(page).to_have_url(re.compile("channel=staging"))
    page.get_by_label("publish all the same").check()  # 98% is under the goal of 100%
    page.get_by_role("button", name="Publish to staging").click()
    expect(page.get_by_role("heading", name="staging serves revision 2")).to_be_visible()
    assert (threshold_on(live, "staging"), served(live)) == (0.9, first)
    assert live.get(f"{P}/thresholds/2")["note"] == "Stricter"
    assert_accessible(page)

    page.get_by_role("button", name="Promote to production").click()
    expect(page.get_by_role("heading", name="production serves revision 2")).to_be_visible()
    assert served(live) == served(live, "staging")

    page.get_by_role("button", name="Roll back to revision 1").click()
    expect(page.get_by_role("heading", name="production serves revision 1")).to_be_visible()
    assert served(live) == first
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").first.click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("thresholds.json", first)

    # Going back would drop a gate here, so the page asks, and No changes nothing.
    import_file(live, file_of("team", "mood"))
    page.goto(f"{live.url}{P}/thresholds/1")
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_role("button", name="Roll production back to this").click()
    assert "drops the gate mood" in asked[0]
    assert served(live) == file_of("team", "mood")
    assert_accessible(page)

    # Reviewing takes what the page shows, though the server has not heard of it yet.
    for act, goal in [
        (lambda: page.get_by_label("Target accuracy, %").fill("98"), "target_accuracy=98"),
        (
            lambda: page.get_by_label("From a confidence of", exact=True).fill("82%"),
            "target_accuracy=90&threshold.team=0.82",
        ),
        (lambda: page.get_by_role("slider", name="Gate").press("Home"), "target_accuracy=90&threshold.team=1"),
        (lambda: page.get_by_role("slider", name="Goal").press("End"), "target_accuracy=100"),
    ]:
        page.goto(f"{live.url}/runs/{run['id']}/gates?target_accuracy=90")
        page.route("**/gates**", lambda route: route.continue_() if route.request.is_navigation_request() else None)
        page.get_by_text("Move the gate by hand").click()
        act()
        page.get_by_role("link", name="Review and publish").click()
        expect(page).to_have_url(f"{live.url}/runs/{run['id']}/publish?{goal}")
        page.unroute_all(behavior="ignoreErrors")
    page.trouble[:] = [each for each in page.trouble if "Failed to fetch" not in each]  # the requests that were held


@contextmanager
def writes_held_up(environment):
    if address := environment.get("JEVBOARD_DATABASE_URL"):
        with psycopg.connect(address) as connection:
            connection.execute("LOCK TABLE fetches IN EXCLUSIVE MODE")
            yield
    else:
        with closing(sqlite3.connect(f"{environment['JEVBOARD_DATA_DIR']}/jevboard.sqlite3")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


def test_fetching_never_waits_for_a_busy_database_and_is_recorded_afterwards(live):
    live.serve("--no-worker")
    import_file(live, file_of("team"))

    with writes_held_up(live.environment):
        assert [served(live) for _ in range(3)] == [file_of("team")] * 3
        assert live.get(f"{P}/channels/production")["last_fetch"] is None

    assert eventually(lambda: live.get(f"{P}/channels/production")["last_fetch"])["fetcher"] == "tests (token)"


@one_database
def test_the_commands_that_fetch_run_as_they_are_shown(live, tmp_path):
    live.serve("--no-worker")
    configure(Settings(base_url=live.url))
    token = live.command("token", "create", "router", "--role", "reader", check=True).stdout.strip()
    options = {"env": live.environment | {"JEVBOARD_TOKEN": token, "PATH": os.defpath}, "cwd": tmp_path, "check": True}
    import_file(live, content := file_of("q"), channel="staging")
    shown = snippets("desk", "staging", json.loads(content))

    for command in (shown["curl"], shown["pull"]):
        subprocess.run(command, shell=True, **options)
        assert (tmp_path / "thresholds.json").read_bytes() == content
        (tmp_path / "thresholds.json").unlink()
