import json
import re

from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database
from tests.shared import shared

ROWS = 600
WORDS = "Only when the user says so in so many words"


@one_database
def test_from_a_mix_up_to_a_revision_certified_on_the_sealed_share(live, page):
    """Jev's answers were recorded for one wording. For the second, they are served with the mix-up put right."""
    folder = shared("data", "clinc150")
    lines = (folder / "labeled.jsonl").read_bytes().splitlines(keepends=True)[:ROWS]
    config = json.loads((folder / "questions.json").read_bytes())
    [qid] = config["questions"]
    golds = {json.dumps(row["state"]): row["labels"][qid] for row in map(json.loads, lines)}
    live.jev.replay(folder)
    live.jev.version, recorded, pair = "jev-1.14.0", live.jev.answer, set()

    def answer(state, questions):
        body, gold = recorded(state, questions), golds[json.dumps(state)]
        if WORDS in str(questions) and {gold, body["answers"][qid]["choice"]} == pair:
            return body | {"answers": {qid: {"type": "choice", "choice": gold, "confidence": 0.9}}}
        return body

    live.jev.answer = answer
    live.serve()
    dataset = live.upload(live.project() + "/datasets", b"".join(lines), name="Intents")["id"]
    new = {"dataset_id": dataset, "question_set_id": live.questions(config["questions"], name="First wording")}
    first = live.finish(live.post("/projects/desk/runs", new | {"model": "jev-1.14.0"})["id"])
    live.publish(first, target_accuracy=0.85)
    assert len(live.jev.calls) == len(golds) == ROWS
    page.set_extra_http_headers({"Authorization": live.http.headers["Authorization"]})

    page.goto(f"{live.url}/datasets/{dataset}/seal")
    page.get_by_role("button", name="Seal it").click()
    expect(page.get_by_text("The seal has never been opened")).to_be_visible()
    seal = live.get(f"/datasets/{dataset}/seal")
    worst = live.get(f"/runs/{first['id']}/workbench")["items"][0]
    pair |= {worst["gold"], worst["predicted"]}

    page.goto(f"{live.url}/runs/{first['id']}")
    page.locator("#mix-ups summary").click()
    page.get_by_role("link", name=f"Reword {worst['gold']} and {worst['predicted']}", exact=True).click()
    confused = page.get_by_role("group", name="Confused rows").locator("tbody tr").count()
    assert confused >= worst["rows"]
    page.get_by_label(f"What {worst['predicted']} means").fill(WORDS)
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_text(f"fixed {confused} and broke 0")).to_be_visible()
    assert_accessible(page)
    page.go_back()
    page.get_by_label(f"What {worst['predicted']} means").fill(WORDS)
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_text("nothing was asked again")).to_be_visible()
    assert len(live.jev.calls) == ROWS + confused + 100

    page.get_by_label("Name", exact=True).fill("Second wording")
    page.get_by_role("button", name="Run it all").click()
    expect(page.get_by_role("link", name="Choose gates")).to_be_visible()
    page.get_by_text("More", exact=True).click()
    page.get_by_role("link", name="Rank").click()
    assert len(live.jev.calls) == ROWS + seal["open_rows"]
    expect(page.get_by_text("2 wordings or models have been tried")).to_be_visible()
    expect(page.get_by_role("row", name="First wording")).to_contain_text("live")
    winner = page.get_by_role("row", name="Second wording")
    expect(winner).to_contain_text(f"fixes {confused}, breaks 0")
    assert_accessible(page)

    winner.get_by_role("link", name="Certify").click()
    page.get_by_role("button", name="Open the seal").click()
    page.get_by_role("link", name="Choose gates", exact=True).click()
    page.get_by_role("link", name="Review and publish").click()
    expect(page.locator("#tries")).to_contain_text("These are sealed rows, opened for 1 wording.")
    for box in page.get_by_label("I have read").all():
        box.check()
    page.get_by_role("button", name="Publish to production").click()
    expect(page.get_by_text(re.compile("Published as revision 2"))).to_be_visible()

    served = live.get("/projects/desk/thresholds.json")
    assert served["definitions"][qid]["criteria"][worst["predicted"]] == WORDS
    assert (served["questions"][qid]["n"], served["provenance"]["gates"][qid]["certified"]) == (seal["rows"], 0.95)
    assert len({json.dumps(call.body) for call in live.jev.calls}) == len(live.jev.calls) == 2 * ROWS
    assert live.get(f"/datasets/{dataset}/openings")["total"] == 1
