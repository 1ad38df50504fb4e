"""No label gets into a dataset that would make its next run or tick fail."""

import json

import pytest

from tests.data.datasets.steps import dataset_in, rows_of, stage, submit
from tests.data.datasets.test_corrections import correct
from tests.monitoring.monitors.watching import monitor, published, tick
from tests.team import QUESTIONS, jsonl, tickets

REFUND = [row | {"labels": row["labels"] | {"team": "Refund"}} for row in tickets(1, 900)]
WIDER = QUESTIONS | {"team": QUESTIONS["team"] | {"options": {"billing": "", "tech": "", "refund": ""}}}


def add(site, made, rows, expect=201, **fields):
    return site.upload(f"/datasets/{made}/rows", jsonl(rows), expect=expect, **fields)


def question_sets(site):
    return site.get("/projects/desk/question-sets")["items"]


@pytest.mark.parametrize("naming", [False, True])
def test_a_new_intent_is_refused_with_the_ways_in_and_each_of_them_works(site, naming):
    run = site.run(tickets(4))
    made, fields = run["dataset_id"], {"question_set_id": run["question_set_id"]} if naming else {}
    refusal = add(site, made, tickets(1) + REFUND, 422, **fields)
    assert [problem["line"] for problem in refusal["problems"]] == [2]
    assert all(way in refusal["detail"] for way in ('no option "Refund"', "add_options", "values", "(none of these)"))
    legal = [row | {"labels": {"team": "Legal"}} for row in REFUND]
    for label in ("billing", "(none of these)"):
        add(site, made, legal, mapping=json.dumps({"values": {"team": {"legal": label}}}), **fields)
        assert rows_of(site, made)[-1]["labels"]["team"] == label

    furious = [row | {"labels": {"mood": "furious"}} for row in REFUND]
    add(site, made, REFUND + furious, 422, add_options=True, **fields)
    assert len(question_sets(site)) == 1
    added = add(site, made, REFUND, add_options=True, **fields)
    newest = question_sets(site)[0]
    assert added["question_set_id"] == newest["id"] != run["question_set_id"]
    assert list(newest["questions"]["team"]["criteria"]) == ["billing", "tech", "Refund"]
    add(site, made, REFUND)
    for asked in (newest["id"], run["question_set_id"]):
        site.finish(site.post("/projects/desk/runs", {"dataset_id": made, "question_set_id": asked})["id"])


@pytest.mark.slow
def test_an_option_that_a_monitors_revision_lacks_is_wrong_there_and_other_misfits_are_refused(site):
    published(site)
    made = site.dataset(tickets(150, 500))
    watch = monitor(site, made, rows="all", name="Weekly")
    assert 'revision 1, which the monitor "Weekly" checks' in add(site, made, REFUND, 422)["detail"]
    levels = WIDER | {"mood": QUESTIONS["mood"] | {"levels": ["low", "middle", "high", "furious"]}}
    furious = [row | {"labels": {"mood": "furious"}} for row in REFUND]
    assert "Weekly" in add(site, made, furious, 422, question_set_id=site.questions(levels))["detail"]

    added = add(site, made, REFUND, question_set_id=site.questions(WIDER))
    assert "counts as (none of these)" in added["warnings"][-1]
    answer = site.get(f"/runs/{tick(site, watch)['run_id']}/rows/150")["questions"]["team"]
    assert answer["gold"] == "(none of these)"
    assert rows_of(site, made)[-1]["labels"]["team"] == "refund"


@pytest.mark.slow
def test_a_label_from_a_run_with_more_options_does_not_stop_a_monitor(site):
    made = published(site)["dataset_id"]
    watch = monitor(site, made, rows="all")
    run = site.finish(
        site.post("/projects/desk/runs", {"dataset_id": made, "question_set_id": site.questions(WIDER)})["id"]
    )
    site.post(f"/runs/{run['id']}/rows/0/label", {"question": "team", "label": "refund", "reason": "Reread"})
    assert site.get(f"/runs/{tick(site, watch)['run_id']}/rows/0")["questions"]["team"]["gold"] == "(none of these)"


def test_a_correction_and_the_pages_offer_the_same(site):
    made = site.dataset(tickets(3), question_set_id=site.questions())
    assert "add_option" in correct(site, made, 0, "team", "refund", 422)["detail"]
    assert correct(site, made, 0, "team", "refund", add_option=True)["after"] == "refund"
    onward = site.http.post(f"/datasets/{made}/rows/1", data={"question": "team", "option": " sales "})
    assert onward.status_code == 303
    assert site.get(f"/datasets/{made}")["question_set_id"] == question_sets(site)[0]["id"]
    address = stage(site, b"text,team\nWhere is my parcel,shipping\n", path=f"/datasets/{made}/add")
    dataset_in(submit(site, address, add_options="true"))
    options = question_sets(site)[0]["questions"]["team"]["criteria"]
    assert list(options) == ["billing", "tech", "refund", "sales", "shipping"]
