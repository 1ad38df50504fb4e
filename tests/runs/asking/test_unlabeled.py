"""A run that asks every question of every row, and the labels that come after it."""

import csv
import html
import io
import re

import pytest

from tests.jev_server import Response
from tests.team import QUESTIONS, jsonl, tickets

ROWS = tickets(40)


def stripped(labeled=0):
    """ROWS, with labels on the first few only."""
    return ROWS[:labeled] + [row | {"labels": {}} for row in ROWS[labeled:]]


def figures(site, run):
    report = site.get(f"/runs/{run['id']}/report")
    return report["questions"], report["composite"]


@pytest.mark.parametrize(
    ("name", "content", "fields"),
    [
        ("a.csv", b"text\nhello there\ngood day\n", {}),
        ("a.csv", b"id,text\n1,hello there\n2,good day\n", {}),
        ("a.csv", b"text,product\nhello there,tea\ngood day,tea\n", {"mapping": '{"labels": {}}'}),
        ("a.jsonl", b'{"state": "hello there"}\n{"state": "good day"}\n', {}),
    ],
)
def test_texts_alone_are_imported_with_questions_or_without(site, name, content, fields):
    for asked in ({}, {"question_set_id": site.questions()}):
        dataset = site.upload("/projects/desk/datasets", content, name, **fields, **asked)
        assert (dataset["rows"], dataset["warnings"]) == (2, [])


def test_a_column_that_may_hold_the_labels_is_still_asked_about(site):
    asked = {"question_set_id": site.questions(), "expect": 422}
    assert "Which columns" in str(site.upload("/projects/desk/datasets", b"text,dept\nhi,tech\n", "a.csv", **asked))
    others = jsonl([{"state": "hi", "labels": {"dept": "tech"}}])
    assert "nothing to ask" in site.upload("/projects/desk/datasets", others, **asked)["detail"]


@pytest.mark.slow
def test_every_row_is_asked_and_later_labels_are_scored_with_no_call(site):
    new = {"dataset_id": site.dataset(stripped()), "question_set_id": site.questions(), "model": site.jev.version}
    assert '"unlabeled"' in site.post("/projects/desk/runs", new, 422)["detail"]
    new["unlabeled"] = True
    estimate = site.post("/projects/desk/runs/estimate", new, 200)
    assert (estimate["calls"], estimate["unlabeled"], estimate["warnings"]) == (40, 0, [])
    run = first = site.finish(site.post("/projects/desk/runs", new)["id"])
    assert (run["unlabeled"], run["calls"], run["rows_unanswered"]) == (True, 40, 0)
    rows = site.get(f"/runs/{run['id']}/rows", question="team")["items"]
    assert {(one["gold"], one["outcome"]) for row in rows for one in row["questions"].values()} == {(None, "unlabeled")}
    for outcome, total in {"right": 0, "wrong": 0, "unanswered": 0, "unlabeled": 40, "answered": 40}.items():
        assert site.get(f"/runs/{run['id']}/rows", outcome=outcome)["total"] == total

    for position, row in enumerate(ROWS[:3]):
        for qid, label in row["labels"].items():
            change = {"question": qid, "label": label, "reason": "First"}
            run = site.post(f"/runs/{run['id']}/rows/{position}/label", change)
    assert (run["status"], run["calls"], run["rows_unanswered"]) == ("done", 0, 0)
    assert ["answer in view" in warning for warning in run["warnings"]] == [True]
    assert site.get(f"/runs/{first['id']}")["warnings"] == []
    assert site.get(f"/runs/{run['id']}/rows", outcome="unlabeled")["total"] == 37
    assert figures(site, run) == figures(site, site.run(ROWS[:3], model=site.jev.version))
    assert figures(site, site.post(f"/runs/{first['id']}/rescore")) == figures(site, run)
    again = site.finish(site.post(f"/runs/{run['id']}/repeat")["id"])
    assert (again["unlabeled"], again["calls"], figures(site, again)) == (True, 0, figures(site, run))
    assert again["warnings"] == run["warnings"]


def test_a_rejected_row_without_a_label_is_retried_and_counts_against_no_figure(site):
    site.jev.fault = lambda call: call.state == ROWS[20]["state"] and Response(413)
    run = site.run(stripped(10), unlabeled=True)
    assert (run["rows_unanswered"], figures(site, run)[0]["team"]["unanswered"]) == (1, 0)
    assert [row["position"] for row in site.get(f"/runs/{run['id']}/rows", outcome="unanswered")["items"]] == [20]
    site.jev.fault = lambda call: None
    rescored = site.post(f"/runs/{run['id']}/rescore")
    retried = site.finish(site.post(f"/runs/{rescored['id']}/retry")["id"])
    assert (retried["calls"], retried["rows_unanswered"]) == (1, 0)


def test_exports_give_an_unlabeled_row_its_answer_and_no_verdict(site):
    run = site.run(stripped(10), unlabeled=True)
    path = f"/runs/{run['id']}"
    table = list(csv.DictReader(io.StringIO(site.page(f"/api/v1{path}/rows.csv", order="position").lstrip("\ufeff"))))
    rows = site.get(path + "/rows", order="position", limit=40)["items"]
    for field in ("gold", "predicted", "outcome"):
        assert [line[f"team.{field}"] for line in table] == [row["questions"]["team"][field] or "" for row in rows]
    assert {(line["team.outcome"], line["input_tokens"]) for line in table[10:]} == {("unlabeled", "100")}
    assert site.page(f"/api/v1{path}/cache.jsonl").count("\n") == 10 * len(QUESTIONS)


@pytest.mark.parametrize(("labeled", "question"), [(0, "urgent"), (0, "_row"), (10, "team")])
@pytest.mark.slow
def test_each_count_on_the_report_opens_that_many_rows(site, labeled, question):
    site.publish(site.run(tickets(120, 100)), target_accuracy=0.8, yes_precision=[0.8])
    run = site.run(stripped(labeled), unlabeled=True)
    path = f"/runs/{run['id']}"
    mix = site.get(path + "/report")["mix"]
    assert (mix["revision"], mix["gates"][0]["name"], mix["gates"][0]["answered"]) == (1, "_row", 40)
    assert (mix["questions"]["team"]["unlabeled"], mix["composite"]["answered"]) == (40 - labeled, 40)
    page = site.page(path, question=question)
    links = dict(re.findall(rf'<a href="({path}/rows\?[^"]*)">(\d+)</a>', page))
    assert len(links) > 10
    assert {link: str(site.http.get("/api/v1" + html.unescape(link)).json()["total"]) for link in links} == links
    for one in (mix["questions"].get(question) or mix["composite"])["confidences"]:
        if one["count"]:
            between = {"min_confidence": one["least"], "max_confidence": one["most"]}
            assert site.get(path + "/rows", question=question, **between)["total"] == one["count"]


@pytest.mark.slow
def test_whatever_needs_labels_says_so(site):
    labeled = site.run(tickets(120, 100))
    site.publish(labeled, target_accuracy=0.8)
    assert site.get(f"/runs/{labeled['id']}/report")["mix"] is None
    run = site.run(stripped(), unlabeled=True)
    path = f"/runs/{run['id']}"
    for tab in ("gates", "slices", "compare", "verdict", "check"):
        assert "First, some labels" in site.page(f"{path}/{tab}")
    for page in (site.page(path), site.page(path + "/rows", row=0), site.page(path + "/rows", question="team")):
        assert not re.search(r'class="badge[^"]*">(right|wrong|unanswered)<', page)
    refusals = [
        site.get(path + "/cache.jsonl", 409),
        site.post("/projects/desk/checks", {"run_id": run["id"]}, 409),
        site.http.post("/api/v1/projects/desk/thresholds", json={"run_id": run["id"], "target_accuracy": 0.8}).json(),
        site.get("/compare", a=labeled["id"], b=run["id"])["warnings"],
        site.page("/compare", a=run["id"], b=labeled["id"]),
    ]
    assert all("needs labels" in str(refusal) for refusal in refusals)
    assert "Label some" in site.get(path + "/verdict", 422)["detail"]
    assert [result["run_id"] for result in site.get("/results")["items"]] == [labeled["id"]]
    assert "no labeled rows" in site.page("/results", runs="all")
    assert site.get(path + "/calibration.json")
    assert "Run without labels" in site.page(f"/datasets/{run['dataset_id']}")


@pytest.mark.slow
def test_rows_labeled_after_publishing_are_not_those_that_the_gates_were_picked_on(site):
    rows = tickets(160)
    bare = [row | {"labels": {}} for row in rows]
    picked = site.run(rows[:80] + bare[80:], unlabeled=True)
    site.publish(picked, target_accuracy=0.8)
    for run, same in ((picked, True), (site.run(bare[:80] + rows[80:], unlabeled=True), False)):
        assert ("same rows" in str(site.post("/projects/desk/checks", {"run_id": run["id"]})["warnings"])) == same
