"""Every button on the page acts on what has been typed, though the server has yet to see it."""

import re
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from tests.browser import violations
from tests.databases import one_database
from tests.evals.runs import in_languages, one_weak_option
from tests.publishing.revisions.files import imported, three_questions
from tests.publishing.revisions.test_live import sign_in
from tests.team import eventually

TARGET, GATE = "Target accuracy, %", "From a confidence of"


@one_database
def test_no_button_drops_a_typed_value(live, page):
    live.serve()
    weak, several = imported(live, one_weak_option()), three_questions(live)
    sign_in(live, page)
    prices = {"Rows a month": "1000", "A wrong answer, $": "4", "An escalation, $": "1"}
    cases = [
        (weak, "&threshold=0.5", {GATE: "0.9"}, "Use this gate", {"threshold.team": "0.9"}),
        (weak, "", {TARGET: "93"}, "Always escalate these", {"target_accuracy": "93", "escalate": "auto"}),
        (several, "", {TARGET: "83"}, "mood at", {"target_accuracy": "83", "gate": "mood"}),
        (several, "", {TARGET: "83"}, "Use the certified gate", {"target_accuracy": "83", "certify": "95"}),
        (several, "", {"Rows a month": "1000"}, "mood at", {"volume": "1000", "gate": "mood"}),
        (several, "", prices | {TARGET: "83"}, "Show the cost", {"target_accuracy": "83", "wrong_cost": "4"}),
        (several, "", prices | {GATE: "0.55"}, "Show the cost", {"threshold": "0.55", "volume": "1000"}),
        (several, "&gate=team", {GATE: "0.55"}, "mood at", {"threshold.team": "0.55", "gate": "mood"}),
        (several, "", {GATE: "0.55"}, "Update", {"threshold": "0.55"}),
        (several, "&threshold.team=0.5", {TARGET: "83"}, "Undo", {"target_accuracy": "83", "threshold.team": None}),
    ]
    # The refresh that leaving a field sets off is not what must carry the value, so it is stopped.
    page.add_init_script("addEventListener('change', (event) => event.stopPropagation(), true)")

    def address_has(wanted):
        page.wait_for_timeout(20)
        fields = dict(parse_qsl(urlsplit(page.url).query))
        return {name: fields.get(name) for name in wanted} == wanted

    for run, more, typed, button, wanted in cases:
        page.goto(f"{live.url}/runs/{run['id']}/gates?target_accuracy={95 if run is weak else 85}{more}")
        page.evaluate("document.querySelectorAll('#gates details').forEach((fold) => (fold.open = true))")
        for label, value in typed.items():
            page.get_by_label(label, exact=True).fill(value)
        page.locator("#gates :is(a, button)", has_text=button).first.click()
        eventually(lambda wanted=wanted: address_has(wanted), 15)


@one_database
def test_promises_are_made_and_priced_on_the_page(live, page):
    live.serve()
    strong, weak = [("sales", 1.0, 400, 0), ("tech", 0.8, 596, 4)], [("tech", 1.0, 150, 0), ("tech", 0.8, 70, 30)]
    run = imported(live, in_languages(en=strong, de=weak, fr=[("tech", 1.0, 20, 0)]))
    sign_in(live, page)
    page.goto(f"{live.url}/runs/{run['id']}/gates?target_accuracy=95&certify=95")

    page.get_by_text("Accuracy by option and slice").click()
    page.get_by_role("link", name="Use a gate for each language").click()
    expect(page.locator("#promises tr", has_text="de").last).to_contain_text("60.0%")
    page.get_by_label("Target for de, %").fill("75")
    page.keyboard.press("Tab")
    expect(page.locator("#promises")).not_to_contain_text("60.0%")
    page.get_by_label("Limit the misses of").select_option(label="sales")
    expect(page.locator("#promises")).to_contain_text("It promises at most 5%")
    page.locator("summary", has_text="Monthly cost").click()
    for label, value in {"Rows a month": "1000", "A wrong answer, $": "1", "An escalation, $": "1"}.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Show the cost").click()
    page.get_by_label("A mistake with its own cost").select_option(label="Missing sales")
    page.get_by_label("Its cost, $").fill("200")
    page.get_by_role("button", name="Show the cost").click()
    expect(page.get_by_label("Missing sales, $")).to_have_value("200")
    expect(page.locator("#gates")).not_to_have_class(re.compile("htmx-request"))
    assert not violations(page)
    page.get_by_role("link", name="Review and publish").click()

    expect(page.locator("#publish")).to_contain_text("a gate for each language, 75% for de, at most 5% of sales missed")
