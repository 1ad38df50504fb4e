"""A version's labels are read with its own questions, whatever happens in the project afterwards."""

import json

import pytest

from tests.data.datasets.steps import exported, rows_of
from tests.data.datasets.test_admission import REFUND, WIDER, add
from tests.jev_server import made_up_answers
from tests.runs.queues.steps import Person, gold, new_queue, position
from tests.team import QUESTIONS, jsonl, tickets

NUMBERED = [{"state": f"Ticket {level}", "labels": {"priority": level}} for level in (1, 2, 3)]


def levels(*names):
    return {"priority": {"kind": "score", "instructions": "How urgent is it?", "levels": list(names)}}


def labels(site, made, qid, **version):
    return [row["labels"].get(qid) for row in rows_of(site, made, **version)]


def own_questions(site, made, **version):
    return site.get(f"/question-sets/{site.get(f'/datasets/{made}', **version)['question_set_id']}")["questions"]


def rename(site, made, **options):
    order = {
        "question_set_id": site.get(f"/datasets/{made}")["question_set_id"],
        "question": "team",
        "options": options,
    }
    return site.post(f"/datasets/{made}/options", order)


def test_labels_stay_as_typed_until_someone_chooses_questions_and_then_keep_that_meaning(site):
    made = site.dataset(NUMBERED)
    first = site.questions(levels("low", "medium", "high"))
    site.dataset(NUMBERED, question_set_id=first)
    assert labels(site, made, "priority") == [1, 2, 3]
    assert b"medium" not in exported(site, made, "csv")
    assert "medium" not in site.page(f"/datasets/{made}/rows")

    assert site.call("PUT", f"/datasets/{made}/questions", 200, json={"question_set_id": first})["version"] == 1
    second = site.questions(levels("P1", "P2", "P3"))
    site.post("/projects/desk/runs", {"dataset_id": made, "question_set_id": second})
    assert labels(site, made, "priority") == ["low", "medium", "high"]

    site.call("PUT", f"/datasets/{made}/questions", 422, json={"question_set_id": site.questions(levels("a", "b"))})
    assert site.http.post(f"/datasets/{made}/questions?question_set_id={second}").status_code == 303
    assert labels(site, made, "priority") == ["P1", "P2", "P3"]
    assert labels(site, made, "priority", version=1) == ["low", "medium", "high"]


def test_the_first_run_gives_its_questions_and_added_rows_cannot_change_what_older_labels_mean(site):
    made = site.dataset(NUMBERED)
    site.post("/projects/desk/runs", {"dataset_id": made, "question_set_id": site.questions(levels("a", "b", "c"))})
    other = [{"state": "Another", "labels": {"priority": "P1"}}]
    assert (
        "differently" in add(site, made, other, 409, question_set_id=site.questions(levels("P1", "P2", "P3")))["detail"]
    )
    zero = [{"state": "Another", "labels": {"priority": 0}}]
    assert "do not count from 0" in add(site, made, zero, 409, mapping=json.dumps({"first_level": 0}))["detail"]
    add(site, made, [{"state": "Another", "labels": {"priority": "c"}}], question_set_id=site.questions(levels(*"cba")))
    assert labels(site, made, "priority") == ["a", "b", "c", "c"]


def test_labels_that_come_under_other_questions_get_a_set_that_reads_all_of_them(site):
    made = site.dataset(tickets(3), question_set_id=site.questions())
    narrow = {"team": WIDER["team"] | {"options": {"refund": "Money back", "legal": ""}}}
    merged = jsonl([tickets(1)[0] | {"labels": {"team": "refund"}}])
    site.upload(f"/datasets/{made}/labels", merged, question_set_id=site.questions(narrow))
    questions = own_questions(site, made)
    assert (questions.keys(), list(questions["team"]["criteria"])) == (QUESTIONS.keys(), ["billing", "tech", "refund"])
    assert list(own_questions(site, made, version=1)["team"]["criteria"]) == ["billing", "tech"]
    add(site, made, tickets(2, 10) + REFUND)


def test_a_rename_leaves_earlier_versions_and_siblings_whole_and_the_old_name_cannot_come_back(site):
    run = site.run(tickets(4))
    made, old = run["dataset_id"], run["question_set_id"]
    sibling = site.dataset(tickets(4), question_set_id=old)
    rename(site, made, billing="money")
    for path, query in ((f"/datasets/{made}", {"version": 1}), (f"/datasets/{sibling}", {}), (f"/datasets/{made}", {})):
        assert "do not fit" not in site.page(path, **query)
    add(site, sibling, tickets(2, 10))
    assert "became" in add(site, made, tickets(2, 10), 409, question_set_id=old)["detail"]
    change = {"question": "team", "label": "billing", "reason": "Reread"}
    at = labels(site, made, "team").index("tech")
    assert "renamed" in site.post(f"/runs/{run['id']}/rows/{at}/label", change, 409)["detail"]
    site.post(f"/runs/{run['id']}/rescore", expect=409)
    site.post("/projects/desk/queues", {"run_id": run["id"], "size": 2}, 409)
    assert set(labels(site, made, "team")) == {"money", "tech"}


@pytest.mark.parametrize(
    "steps",
    [[{"billing": "tech", "tech": "billing"}], [{"billing": "money"}, {"money": "cash"}]],
    ids=["swap", "twice"],
)
def test_the_labels_of_an_open_queue_follow_a_rename_and_its_run_asks_the_new_options(site, steps):
    queue = new_queue(site, rows=4, size=4)
    made, ann = site.get(f"/runs/{queue['run_id']}")["dataset_id"], Person(site.http, queue)
    expected = [gold(item)["team"] for item in sorted(ann.label_all(), key=position)]
    site.jev.answer = made_up_answers  # `plausible` knows only the old names
    for names in steps:
        rename(site, made, **names)
        expected = [names.get(label, label) for label in expected]
    assert "renamed" in site.page(ann.path)
    run = site.finish(site.post(f"{ann.path}/finish")["run_id"])
    assert labels(site, made, "team") == expected
    assert (run["rows"], run["question_set_id"]) == (4, site.get(f"/datasets/{made}")["question_set_id"])
    assert set(site.jev.calls[-1].body["questions"]["team"]["criteria"]) == set(expected)
