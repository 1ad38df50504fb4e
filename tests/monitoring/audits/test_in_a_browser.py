from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.monitoring.production.traffic import P, decisions, outcomes, send, served
from tests.signing_in import sign_in


@one_database
def test_plan_two_channels_draw_an_audit_and_download_another_months_report(live, page):
    live.serve()
    served(live, target_accuracy=0.93)
    live.call("PUT", P + "/channels/staging", 200, json={"revision": 1})
    send(live, decisions(300))
    live.post(P + "/outcomes", {"outcomes": outcomes(60)}, 200)
    sign_in(page, live)

    for channel, size in (("production", "100"), ("staging", "40")):
        page.goto(live.url + P + "/audits")
        page.get_by_role("link", name=f"Plan audits for {channel}").click()
        page.get_by_label("Labels each time").fill(size)
        expect(page.locator("#buys")).to_contain_text(f"{size} labels a week")
        assert_accessible(page)
        page.get_by_role("button", name="Save the plan").click()
    page.get_by_label("Labels").fill("30")
    page.get_by_role("button", name="Draw an audit").click()
    page.wait_for_url("**/queues/*")
    assert [live.get(P + "/audit-plan", channel=name)["size"] for name in ("production", "staging")] == [100, 40]
    assert live.get(P + "/audits")["items"][0]["size"] == 30

    page.goto(live.url + P + "/production/settings")
    page.get_by_label("The outcomes that your service sends are").select_option("independent")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert live.get(P + "/audits")["items"][0]["labeled"] > 0

    page.goto(live.url + P + "/production/report")
    page.get_by_label("Month").fill("2026-05")
    with page.expect_download() as download:
        page.get_by_role("button", name="Markdown").click()
    assert download.value.suggested_filename == "desk-2026-05.md"
