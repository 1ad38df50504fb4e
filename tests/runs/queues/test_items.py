import csv
import io
import random
import tracemalloc
from datetime import timedelta

import anyio
import numpy as np
import pytest
from scipy.stats import binom

from app.core.db.engine import transaction
from app.core.db.tables.accounts import Role
from app.core.db.tables.queues import Queue
from app.core.kit.actors import Actor
from app.core.kit.responses import download
from app.runs.queues import items
from app.runs.queues.sheets import sheet_of
from jevboard.evals.sample_size import labels_needed
from tests.runs.queues.steps import Person, gold, new_queue, position, texts
from tests.signing_in import signed_in


def people(site, queue):
    return [Person(site.client("labeler"), queue) for _ in range(2)]


def test_the_labels_that_a_target_needs():
    best, *others = labels_needed(0.95)
    assert best.labels == 140  # 0.95 ** 80 is the first power under 0.05 / 3, and 80 rows are 60% of 134
    covered = np.arange(80, 2000)
    allowed = binom.ppf(0.05 / 3, covered, 0.05) - 1
    for need in others:
        rows = covered[np.argmax(binom.cdf(allowed, covered, 1 - need.accuracy) >= 0.8)]
        assert rows / 0.6 <= need.labels < rows / 0.6 + 10


def test_people_get_a_seeded_blind_sample_and_never_the_same_item(site, monkeypatch):
    queue = new_queue(site)
    drawn = [item["position"] for item in site.get(f"/queues/{queue['id']}/items")["items"]]
    assert drawn == random.Random(1).sample(range(30), 10)
    refused = site.post("/projects/desk/queues", {"run_id": queue["run_id"], "size": 31}, 422)
    assert "has 30 rows" in refused["detail"]

    ann, bob = people(site, queue)
    first, second = ann.next(), bob.next()
    assert first["id"] != second["id"]
    assert ann.next() == first
    assert not {"answers", "suggestions"} & first.keys()
    assert "confidence" not in str(first) + ann.http.get(f"{ann.path}/label").text
    ahead = ann.next(besides=[first["id"]])
    assert ahead["id"] not in (first["id"], second["id"])
    assert "Someone else" in bob.say(first, 409)["detail"]

    for wrong, said in [
        ({"labels": gold(first) | {"team": "sales"}}, "does not fit"),
        ({"labels": {"team": "tech"}}, '"urgent", "mood"'),
        ({"labels": gold(first) | {"teem": "tech"}}, "Did you mean"),
        ({"labels": gold(first), "skip": "both"}, "either"),
        ({"skip": " "}, "skip"),
    ]:
        assert said in ann.say(first, 422, **wrong)["detail"]
    typed = {"Team": "(none of these)", "urgent": "Yes", "mood": " LOW"}
    assert ann.say(first, labels=typed)["labels"] == {"team": "(none of these)", "urgent": True, "mood": "low"}
    bob.post(f"/queue-items/{first['id']}/undo", expect=409)
    undone = ann.post(f"/queue-items/{first['id']}/undo", expect=200)
    assert (undone["status"], undone["labels"], undone["progress"]["waiting"]) == ("waiting", None, 10)

    ann.post(f"{ann.path}/release", expect=204)
    monkeypatch.setattr(items, "HOLD", timedelta(seconds=-1))
    assert ann.next()["id"] == first["id"]
    assert len(bob.label_all()) == 10  # the one that was abandoned too
    ann.say(first, 409)
    assert ann.next() is None


@pytest.mark.slow
def test_a_second_person_reviews_a_share_unseen_and_an_editor_settles(site):
    queue = new_queue(site, second_review=0.4)
    ann, bob = people(site, queue)
    assert len(ann.label_all()) == 10
    assert "second person: 4 rows" in site.post(f"{ann.path}/finish", expect=409)["reasons"][0]
    differing = bob.next()
    assert differing["labels"] is None
    bob.say(differing, labels=gold(differing) | {"urgent": not gold(differing)["urgent"]})
    unclear = bob.say(bob.next(), skip="<b>Unclear</b>")
    assert len(bob.label_all()) == 2

    now = site.get(ann.path)
    assert (now["labeled"], now["disputed"]) == (8, 2)
    agreed = {qid: (one["agreed"], one["compared"]) for qid, one in now["agreement"].items()}
    assert agreed == {"team": (3, 3), "urgent": (2, 3), "mood": (3, 3)}
    assert "skipped it: &lt;b&gt;Unclear" in site.page(ann.path)
    assert differing["state"] not in ann.http.get(ann.path).text
    site.post(f"{ann.path}/finish", expect=409)

    picks = {"label0": "2", "label1": "1", "label2": "0"}
    assert site.http.post(f"/queue-items/{differing['id']}/settle", data=picks).status_code == 303
    stale = site.http.post(f"/queue-items/{differing['id']}/settle", data=picks | {"label0": "0"})
    assert (stale.status_code, "chose team: (none of these), urgent: yes, mood: low." in stale.text) == (409, True)
    assert site.http.post(f"/queue-items/{differing['id']}/settle", data=picks).status_code == 303
    settle = f"/queue-items/{unclear['id']}/settle"
    site.post(settle, {"labels": gold(unclear)}, 200)
    assert "chose team" in site.post(settle, {"skip": "So it is"}, 409)["reasons"][0]
    site.post(settle, {"skip": "So it is", "force": True}, 200)
    agreed_on = site.get(f"{ann.path}/items", status="labeled")["items"]
    other = next(item for item in agreed_on if item["id"] != differing["id"])
    assert "no longer disputed" in site.http.post(f"/queue-items/{other['id']}/settle", data=picks).text
    assert "has settled" in bob.say(differing, 409)["detail"]
    finished = site.post(f"{ann.path}/finish")
    assert (finished["labeled"], finished["skipped"], finished["warnings"]) == (9, 1, [])
    row = site.get(f"/runs/{finished['run_id']}/rows/{position(differing)}")
    assert row["questions"]["team"]["gold"] == "(none of these)"


def test_a_labeler_signs_in_to_the_queues_alone(site):
    queue = new_queue(site)
    client = signed_in(site, "labeler")
    assert client.get("/").headers["location"] == "/queues"
    for path in ("/queues", "/projects/desk/queues", f"/queues/{queue['id']}", "/account"):
        response = client.get(path)
        assert (response.status_code, "/runs" in response.text, "/results" in response.text) == (200, False, False)
    assert Person(client, queue).next()["state"].startswith("ticket")
    site.project("other")
    assert Person(site.client("labeler", "other"), queue).get("/queues")["total"] == 0
    assert "about <b>" in site.page("/projects/desk/queues/new", run_id=queue["run_id"])
    form = {"run_id": queue["run_id"], "size": "20", "second_review": "10%", "sighted": "true"}
    made = site.get(site.http.post("/projects/desk/queues", data=form).headers["location"])
    assert (made["size"], made["second_review"], made["blind"]) == (20, 0.1, False)


def test_a_sheet_is_blind_keeps_text_as_text_and_merges_back_whole_or_not_at_all(site):
    rows = texts(5)
    rows[0]["state"] = rows[0]["state"].replace("ticket", "=cmd()")
    wanted = {"run_id": site.run(rows, unlabeled=True)["id"], "size": 5}
    queue, sighted = (site.post("/projects/desk/queues", wanted | {"blind": blind}) for blind in (True, False))
    ann, bob = people(site, queue)

    def download(path):
        return list(csv.reader(io.StringIO(ann.http.get(f"/api/v1{path}/sheet.csv").content.decode("utf-8-sig"))))

    def merge(lines, expect=200):
        text = io.StringIO()
        csv.writer(text, delimiter=";").writerows([header, *lines])
        return ann.upload(f"{ann.path}/sheet", text.getvalue().encode("utf-16"), "sheet.csv", expect)

    header, *lines = download(ann.path)
    assert header[:7] == ["item", "state", "labels.team", "labels.urgent", "labels.mood", "skip", "options.team"]
    assert lines[-1][6:9] == ["billing | tech | (none of these)", "no | yes", "low | middle | high"]
    assert f"'{rows[0]['state']}" in [line[1] for line in lines]
    assert download(f"/queues/{sighted['id']}")[1][2] in ("billing", "tech")

    taken = bob.say(bob.next())
    for line in lines[:3]:
        line[2:5] = "Billing ", "WAHR", "high"
    lines[3][5] = "Unclear"
    misfit, stranger = [lines[4][0], "", "sales", "no", "low", "", ""], ["999", *lines[1][1:]]
    assert [one["line"] for one in merge([*lines[:4], misfit, stranger, lines[1]], 422)["problems"]] == [6, 7, 8]
    assert site.get(ann.path)["labeled"] == 1
    assert merge(lines) == {"saved": 3, "unchanged": 0, "blank": 1, "taken": [taken["id"]]}
    assert merge(lines[::-1])["unchanged"] == 3
    assert ann.get(f"/queue-items/{lines[1][0]}")["labels"] == {"team": "billing", "urgent": True, "mood": "high"}
    assert [line[0] for line in download(ann.path)[1:]] == [lines[4][0]]


@pytest.mark.slow
def test_a_sheet_of_long_states_is_never_held_whole(site, monkeypatch):
    monkeypatch.setattr("app.core.kit.batches.MOST_BYTES", 50_000)
    rows = [row | {"state": row["state"] + " word" * 8000} for row in texts(60)]
    run = site.run(rows, unlabeled=True, model="demo-model")
    queue = site.post("/projects/desk/queues", {"run_id": run["id"], "size": 60, "blind": False})

    async def size_of(response):
        return sum([len(chunk) async for chunk in response.body_iterator])

    with transaction() as session:
        lines = sheet_of(session, Actor("Ann", Role.LABELER), session.get_one(Queue, queue["id"]))
    tracemalloc.start()
    try:
        size = anyio.run(size_of, download(lines, "sheet.csv", "text/csv"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60 * 40_000 < size
