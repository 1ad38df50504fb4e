import json

import pytest

from tests.jev_server import Response
from tests.runs.queues.steps import Person, new_queue, position, texts
from tests.team import jsonl, tickets


def scores(site, run_id):
    report = site.get(f"/runs/{run_id}/report")["questions"]
    return {qid: (one["n"], one["correct"], one["ece"]) for qid, one in report.items()}


def positions(site, run_id):
    return sorted(row["position"] for row in site.get(f"/runs/{run_id}/rows")["items"])


@pytest.mark.slow
def test_the_run_holds_the_labeled_rows_alone_and_scores_as_their_upload_does(site):
    # Other rows have labels already, and one call was refused.
    rows, sound = texts(40) + tickets(20, 40), site.jev.fault
    site.jev.fault = lambda call: call.state == rows[8]["state"] and Response(400, {"detail": "A bad state"})
    source = site.run(rows, unlabeled=True)
    site.jev.fault = sound
    queue = site.post("/projects/desk/queues", {"run_id": source["id"], "size": 20, "seed": 1})
    ann = Person(site.client("labeler"), queue)
    assert "nothing to score" in site.post(f"{ann.path}/finish", {"force": True}, 409)["detail"]
    first = ann.say(ann.next())
    ann.say(ann.next(), skip="Unclear")
    drawn = sorted(map(position, [first, *ann.label_all()]))
    assert 8 in drawn

    calls = len(site.jev.calls)
    finished = site.post(f"{ann.path}/finish")
    assert site.post(f"{ann.path}/finish", expect=200) == finished
    run = site.get(f"/runs/{finished['run_id']}")
    assert (run["status"], run["rows"], run["rows_rejected"], run["calls"], run["warnings"]) == ("done", 19, 1, 0, [])
    assert (len(site.jev.calls), finished["version"], positions(site, run["id"])) == (calls, 2, drawn)
    assert "is finished" in ann.say(first, 409)["detail"]
    assert ann.next() is None
    site.post("/projects/desk/queues", {"run_id": run["id"], "size": 5}, 409)

    retried = site.finish(site.post(f"/runs/{run['id']}/retry")["id"])
    repeated = site.finish(site.post(f"/runs/{run['id']}/repeat", {})["id"])
    uploaded = site.run([tickets(1, at)[0] for at in drawn])
    assert (retried["calls"], repeated["rows"]) == (1, 19)
    assert scores(site, retried["id"]) == scores(site, repeated["id"]) == scores(site, uploaded["id"])
    slices = [site.get(f"/runs/{one['id']}/report", slice="meta.source")["questions"] for one in (retried, uploaded)]
    assert slices[0] == slices[1]
    cache = site.http.get(f"/api/v1/runs/{retried['id']}/cache.jsonl").text
    assert sorted({json.loads(line)["row"] for line in cache.splitlines()}) == drawn

    # A label outside the sample changes nothing, and one inside it changes that row.
    outside = next(at for at in range(40) if at not in drawn)
    site.post(f"/runs/{source['id']}/rows/{outside}/label", {"question": "team", "label": "tech", "reason": "Read it"})
    right = site.get(f"/runs/{retried['id']}/rows", question="team", outcome="right")["items"][-1]["position"]
    change = {"question": "team", "label": "(none of these)", "reason": "Read it again"}
    corrected = site.post(f"/runs/{retried['id']}/rows/{right}/label", change)
    n, correct, _ = scores(site, retried["id"])["team"]
    assert (scores(site, corrected["id"])["team"][:2], positions(site, corrected["id"])) == ((n, correct - 1), drawn)
    assert site.get(f"/runs/{corrected['id']}/rows/{right}")["questions"]["team"]["outcome"] == "wrong"


@pytest.mark.slow
def test_sighted_labels_and_many_skips_are_marked_wherever_their_figures_appear(site):
    queue = new_queue(site, rows=70, size=64, blind=False)
    ann = Person(site.http, queue)
    for _ in range(8):
        ann.say(ann.next(), skip="Unclear")
    for _ in range(54):
        item = ann.next()
        ann.say(item, labels={qid: one["label"] for qid, one in item["suggestions"].items()})
    assert item["answers"]["team"]["choice"] == item["suggestions"]["team"]["label"]
    assert "2 rows" in site.post(f"{ann.path}/finish", expect=409)["reasons"][0]
    gates = site.http.post(f"{ann.path}/finish", data={"force": "true"}).headers["location"]
    marks = site.get(ann.path)["warnings"]
    assert ("answer in view" in marks[0], "8 of 62 rows (12.9%)" in marks[1]) == (True, True)

    sample = site.get(gates.removesuffix("/gates"))
    change = {"question": "team", "label": "(none of these)", "reason": "Read it again"}
    run = site.post(f"/runs/{sample['id']}/rows/{position(item)}/label", change)
    again = site.post("/projects/desk/runs", {key: run[key] for key in ("dataset_id", "question_set_id")})
    later = site.finish(again["id"])
    for shown in (
        sample,
        run,
        later,
        site.get(f"/runs/{run['id']}/report"),
        site.publish(run),
        site.get("/projects/desk/thresholds/1"),
        site.get("/results")["items"][0],
        site.post(f"/runs/{run['id']}/recommendations", {"target_accuracy": 0.9}, 200),
        site.get("/compare", a=sample["id"], b=run["id"]),
    ):
        assert [shown["warnings"].count(mark) for mark in marks] == [1, 1], shown
    for path in (gates, f"/runs/{run['id']}/publish?target_accuracy=90", "/projects/desk/thresholds/1"):
        assert "Over a tenth of queue" in site.http.get(path).text, path
    assert site.get(f"/runs/{queue['run_id']}")["warnings"] == []

    # A later blind sample has none of those labels.
    blind = Person(site.http, site.post("/projects/desk/queues", {"run_id": later["id"], "size": 3}))
    blind.label_all()
    assert site.post(f"{blind.path}/finish")["warnings"] == []


@pytest.mark.parametrize(
    ("labeled", "unreached", "fair"), [(range(9), 11, True), ([*range(8), 9], 10, True), ([*range(8), 10], 9, False)]
)
def test_items_that_nobody_reached_are_not_skipped_but_those_passed_over_are(site, labeled, unreached, fair):
    ann = Person(site.http, new_queue(site, rows=20, size=20))
    items = site.get(f"{ann.path}/items")["items"]
    for index in labeled:
        ann.say(items[index])
    finished = site.post(f"{ann.path}/finish", {"force": True})
    assert (finished["unreached"], not finished["warnings"]) == (unreached, fair)
    assert site.get(ann.path)["warnings"] == finished["warnings"]


def test_erasing_the_last_item_does_not_make_those_before_it_skipped(site):
    ann = Person(site.http, new_queue(site, rows=6, size=6))
    ann.say(ann.next())
    site.post("/projects/desk/erasures", {"text": site.get(f"{ann.path}/items")["items"][-1]["state"]})
    site.work()
    assert site.get(ann.path)["skipped"] == 1
    finished = site.post(f"{ann.path}/finish", {"force": True})
    assert (finished["unreached"], finished["warnings"]) == (5, [])


def test_a_dataset_certifies_nothing_while_over_a_tenth_of_a_questions_labels_are_unfair(site):
    run = site.run(texts(2) + tickets(9, 2), unlabeled=True)
    for at, spoiled in enumerate([False, True]):
        run = site.post(
            f"/runs/{run['id']}/rows/{at}/label", {"question": "team", "label": "tech", "reason": "Read it"}
        )
        assert any("picked" in line for line in run["warnings"]) == spoiled
    site.upload(f"/datasets/{run['dataset_id']}/rows", jsonl(tickets(9, 50)))
    assert site.post(f"/runs/{run['id']}/repeat", {})["warnings"] == run["warnings"]
    assert (
        site.post("/projects/desk/runs", {key: run[key] for key in ("dataset_id", "question_set_id")})["warnings"] == []
    )


@pytest.mark.parametrize(("blind", "source"), [(True, "blind_queue"), (False, "sighted_queue")])
def test_each_label_keeps_its_source_through_a_rename(site, blind, source):
    queue = new_queue(site, rows=1, size=1, blind=blind)
    ann = Person(site.http, queue)
    ann.label_all()
    path = f"/datasets/{site.post(f'{ann.path}/finish')['dataset_id']}"
    site.upload(f"{path}/rows", jsonl(tickets(1, 7)))
    site.post(f"{path}/corrections", {"position": 1, "question": "team", "label": "(none of these)"})
    site.upload(
        f"{path}/labels", jsonl([tickets(1)[0] | {"labels": {"urgent": not tickets(1)[0]["labels"]["urgent"]}}])
    )
    asked = site.get(f"/runs/{queue['run_id']}")["question_set_id"]
    site.post(
        f"{path}/options", {"question_set_id": asked, "question": "team", "options": {"billing": "a", "tech": "b"}}
    )
    assert [row["sources"] for row in site.get(f"{path}/rows")["items"]] == [
        {"team": source, "urgent": "file", "mood": source},
        {"team": "correction", "urgent": "file", "mood": "file"},
    ]
    assert site.get(f"{path}/rows", version=2)["items"][0]["sources"]["urgent"] == source
    assert "From a correction." in site.page(f"{path}/rows/1")


@pytest.mark.slow
def test_queues_go_with_their_run_dataset_or_project_and_a_sample_outlives_its_source(site):
    done = Person(site.http, queue := new_queue(site, size=3))
    done.label_all()
    sample = site.post(f"{done.path}/finish")["run_id"]
    before = scores(site, sample)
    begun = Person(site.http, site.post("/projects/desk/queues", {"run_id": queue["run_id"], "size": 3}))
    item = begun.say(begun.next())
    assert "the work on 1 row is lost" in site.get(f"/runs/{queue['run_id']}/deletion")["consequences"][1]
    site.call("DELETE", f"/runs/{queue['run_id']}", 204)
    begun.say(item, 404)
    assert (site.get("/queues")["total"], scores(site, sample), len(positions(site, sample))) == (0, before, 3)

    for holder in ("/datasets/{dataset_id}", "/projects/desk"):
        queue = new_queue(site, rows=3, size=3)
        site.call("DELETE", holder.format_map(site.get(f"/runs/{queue['run_id']}")), 204)
        assert site.get("/queues")["total"] == 0


def test_a_removed_row_is_neither_drawn_nor_handed_out_nor_scored(site):
    run = site.run(texts(4), unlabeled=True)
    site.call("DELETE", f"/datasets/{run['dataset_id']}/rows/1", 200)
    site.post("/projects/desk/queues", {"run_id": run["id"], "size": 4}, 422)
    ann = Person(site.http, site.post("/projects/desk/queues", {"run_id": run["id"], "size": 3}))
    labeled, held = position(ann.say(ann.next())), position(ann.next())
    for at in (labeled, held):
        site.call("DELETE", f"/datasets/{run['dataset_id']}/rows/{at}", 200)
    assert len(site.http.get(f"/api/v1{ann.path}/sheet.csv").text.splitlines()) == 2
    left = list({0, 2, 3} - {labeled, held})
    assert list(map(position, ann.label_all())) == left
    finished = site.post(f"{ann.path}/finish")
    assert (finished["labeled"], finished["warnings"], positions(site, finished["run_id"])) == (1, [], left)
