import json
import re

import pytest
from playwright.sync_api import expect

from app.core.kit.wording import cut
from tests.browser import assert_accessible
from tests.databases import one_database
from tests.jev_server import made_up_answer
from tests.runs.queues.steps import gold, new_queue, texts
from tests.shared import shared
from tests.signing_in import sign_in
from tests.team import QUESTIONS, jsonl

SIZE = 400


def tab_to(page, role, name):
    target = (page.get_by_label(name) if role == "field" else page.get_by_role(role, name=name)).first
    expect(target).to_be_visible(timeout=300_000)
    expect(target).to_be_enabled()
    for _ in range(120):
        if target.evaluate("target => target === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {name}")


def press(page, role, name):
    tab_to(page, role, name)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def on_screen(page):
    expect(page.locator("#item")).to_be_visible()
    return {"state": page.locator("#state").text_content()}


@one_database
def test_by_keyboard_from_texts_to_the_gate_that_uploading_their_labels_gives(live, page):
    folder = shared("data", "clinc150")
    rows = [json.loads(line) for line in (folder / "labeled.jsonl").read_bytes().splitlines()]
    live.jev.replay(folder)
    live.serve()
    asked = live.post(live.project() + "/question-sets", json.loads((folder / "questions.json").read_bytes()))["id"]
    sign_in(page, live, "editor")

    page.on("filechooser", lambda _: None)  # listening takes a moment to start, and a key press does not wait for it
    page.goto(f"{live.url}/projects/desk/datasets/new")
    tab_to(page, "field", "File")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    unlabeled = jsonl({"state": row["state"]} for row in rows)
    chooser.value.set_files({"name": "texts.jsonl", "mimeType": "application/x-ndjson", "buffer": unlabeled})
    press(page, "button", "Preview")
    press(page, "button", "Import")
    press(page, "link", "Run without labels")
    press(page, "button", "Start the run")
    press(page, "link", "Label a sample")
    expect(page.get_by_text(re.compile(r"Certifying 95% accuracy takes about \d+ labels"))).to_be_visible()
    page.get_by_text("A second review").press("Enter")
    for field, value in (("Rows", SIZE), ("Seed", 1)):
        tab_to(page, "field", field)
        page.keyboard.type(str(value))
    press(page, "button", "Draw the sample")
    calls, replies = len(live.jev.calls), []
    page.on("response", lambda response: response.url.endswith("/next") and replies.append(response))
    press(page, "link", "Start labeling")

    # The labels are those that the set's authors gave.
    known = {row["state"]: row["labels"]["decision"] for row in rows}
    for number in range(SIZE):
        page.keyboard.insert_text(known[on_screen(page)["state"]])
        if number == 0:
            assert_accessible(page)
            assert "confidence" not in page.content() + replies[0].text()
        page.keyboard.press("Enter")
    press(page, "button", "Finish and choose gates")
    run_id = re.search(r"/runs/(\d+)/gates", page.url)[1]
    assert len(live.jev.calls) == calls

    drawn = sorted(item["position"] for item in live.get("/queues/1/items", limit=SIZE)["items"])
    ids = {"dataset_id": live.dataset([rows[at] for at in drawn]), "question_set_id": asked}
    uploaded = live.finish(live.post("/projects/desk/runs", ids)["id"])["id"]
    goal = {"target_accuracy": 0.95, "certify": 0.95}
    ours, theirs = (live.post(f"/runs/{one}/recommendations", goal, 200)["gates"] for one in (run_id, uploaded))
    assert ours == theirs
    assert (ours[0]["n"], ours[0]["certified"]) == (SIZE, 0.95)
    expect(page.get_by_role("main")).to_contain_text(cut(ours[0]["threshold"]))


@one_database
def test_a_labeler_on_a_phone_undoes_skips_and_goes_on_while_the_server_is_away(live, page):
    live.serve()
    queue = new_queue(live, size=6)
    path = f"/queues/{queue['id']}"
    sign_in(page, live, "labeler")
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(live.url)
    page.get_by_role("link", name=re.compile(r"^Label \d")).click()

    def type_labels():
        right = gold(on_screen(page))
        team, mood = ["billing", "tech"].index(right["team"]), ["low", "middle", "high"].index(right["mood"])
        page.keyboard.type(f"{team + 1}{'y' if right['urgent'] else 'n'}{mood + 1}")

    first = on_screen(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert_accessible(page)
    for option in ("(none of these)", "yes", "high"):
        page.get_by_role("option", name=option).click()
    assert on_screen(page) != first
    page.keyboard.press("Control+z")
    assert on_screen(page) == first
    type_labels()
    on_screen(page)
    page.keyboard.press("Escape")
    page.keyboard.type("Unclear\n")
    expect(page.locator("#done")).to_have_text("2 of 6")
    expect(page.locator("#unsaved")).to_be_empty()

    page.route("**/queue-items/*", lambda route: route.abort())
    type_labels()
    type_labels()  # the next item did not wait for the server
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    assert live.get(path)["labeled"] == 1
    page.unroute("**/queue-items/*")
    expect(page.locator("#done")).to_have_text("4 of 6")
    expect(page.locator("#unsaved")).to_be_empty()
    page.trouble.clear()

    page.reload()
    type_labels()
    type_labels()
    expect(page.get_by_text("5 labeled and 1 skipped.")).to_be_visible()
    items = live.get(f"{path}/items")["items"]
    assert items.pop(1)["outcome"]["skip"] == "Unclear"
    assert [item["outcome"]["labels"] for item in items] == list(map(gold, items))


@one_database
def test_right_to_left_text_reads_from_the_right_and_keys_work_on_other_keyboards(live, page):
    live.serve()
    questions = {
        "team": {
            "kind": "choice",
            "instructions": "أي فريق؟",
            "options": {"الفواتير": "مدفوعات (VAT)", "tech": "Bugs"},
        },
        "urgent": {"kind": "noul", "instructions": "Срочно?"},
        "topic": {"kind": "choice", "instructions": "Topic?", "options": dict.fromkeys([*"abcdefghi", "請求"], "")},
    }
    text = "لم يصل الطلب 123 من Amazon!"
    made = live.dataset([{"state": text, "labels": {}}])
    new = {"dataset_id": made, "question_set_id": live.questions(questions), "unlabeled": True}
    live.jev.answer = lambda state, asked: {"answers": {qid: made_up_answer(state, asked[qid]) for qid in asked}}
    run = live.finish(live.post("/projects/desk/runs", new)["id"])
    queue = live.post("/projects/desk/queues", {"run_id": run["id"], "size": 1})
    sign_in(page, live, "editor")

    def reads_from_the_right(element):
        """Whether the closing mark is at the left of the line, and the line at the right of its box."""
        return element.evaluate("""box => {
            const node = [...box.childNodes].find((one) => one.data?.includes("!")), range = new Range();
            const left = (at) => {
                range.setStart(node, at);
                range.setEnd(node, at + 1);
                return range.getBoundingClientRect().x;
            };
            const first = left(node.data.indexOf("ل"));
            return left(node.data.indexOf("!")) < first && box.getBoundingClientRect().right - first < 40;
        }""")

    for path in (f"/datasets/{made}/rows", f"/datasets/{made}/rows/0", f"/queues/{queue['id']}/label"):
        page.goto(live.url + path)
        assert reads_from_the_right(page.get_by_text(text)), path

    keyboard = page.context.new_cdp_session(page)

    def hit(key, code, **more):
        keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": key, "code": code} | more)

    question = page.locator("#question")
    hit("é", "Digit2")  # AZERTY
    expect(question).to_contain_text("urgent")
    hit("я", "KeyZ", modifiers=2)  # Ctrl+Z in Cyrillic
    expect(question).to_contain_text("team")
    hit("Process", "Digit1", windowsVirtualKeyCode=229)  # an input method
    hit("т", "KeyN")
    expect(question).to_contain_text("topic")
    keyboard.send("Input.imeSetComposition", {"text": "請求", "selectionStart": 2, "selectionEnd": 2})
    hit("Enter", "Enter", windowsVirtualKeyCode=229)
    keyboard.send("Input.insertText", {"text": "請求"})
    hit("Enter", "Enter", windowsVirtualKeyCode=229)  # Safari sends it after the composition has ended
    expect(page.locator("#find")).to_have_value("請求")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 labeled and 0 skipped.")).to_be_visible()
    [item] = live.get(f"/queues/{queue['id']}/items")["items"]
    assert item["outcome"]["labels"] == {"team": "الفواتير", "urgent": False, "topic": "請求"}


@one_database
@pytest.mark.parametrize("count", [3, 12])
def test_several_nouls_are_one_checklist(live, page, count):
    tags = ["billing", "tech", "sales", *(f"topic {number}" for number in range(count - 3))]
    questions = {"team": QUESTIONS["team"]} | {tag: {"kind": "noul", "instructions": f"About {tag}?"} for tag in tags}
    live.serve()
    run = live.run(texts(3), questions, unlabeled=True)
    queue = live.post("/projects/desk/queues", {"run_id": run["id"], "size": 3})
    sign_in(page, live, "labeler")
    page.goto(f"{live.url}/queues/{queue['id']}/label")

    def tick(*names):
        for name in names:
            page.keyboard.type(f"{name}\n" if count > 9 else "0" if name == "none" else str(tags.index(name) + 1))

    on_screen(page)
    page.keyboard.type("1\n\n")  # the team, and Enters that must not say that none applies
    tick("billing", "tech", "sales", "tech", "tech")
    page.keyboard.press("Control+z")
    expect(page.locator("[aria-checked=true] b")).to_have_text(["billing", "sales"])
    assert_accessible(page)
    page.keyboard.press("Enter")
    on_screen(page)
    page.keyboard.type("1")
    tick("tech", "none")
    on_screen(page)
    page.keyboard.type("1")
    for key in ("ArrowDown", "Space"):
        page.keyboard.press(key)
    page.get_by_role("option", name="About tech?").click()
    page.get_by_role("button", name="Done").click()

    expect(page.get_by_text("3 labeled and 0 skipped.")).to_be_visible()
    saved = [item["votes"][0]["labels"] for item in live.get(f"/queues/{queue['id']}/items")["items"]]
    ticked = [{"billing", "sales"}, set(), {"billing", "tech"}]
    assert saved == [{"team": "billing"} | {tag: tag in own for tag in tags} for own in ticked]
