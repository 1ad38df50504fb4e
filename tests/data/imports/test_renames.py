import pytest

from app.data.datasets.renamed_options import renamed
from tests.experiments.workbench.steps import first_run

QUESTION = {"type": "choice", "criteria": {"a": "first", "b": None, "c": "third", "d_e": "d e"}}


@pytest.mark.parametrize(
    ("names", "criteria"),
    [
        ({"a": "z"}, [("z", "first"), ("b", None), ("c", "third"), ("d_e", "d e")]),
        ({"a": "c", "b": "c"}, [("c", "first; third"), ("d_e", "d e")]),
        ({"a": "c", "c": "a", "d_e": "f_g"}, [("c", "first"), ("b", None), ("a", "third"), ("f_g", "f g")]),
    ],
)
def test_options_keep_their_place_and_their_descriptions(names, criteria):
    assert list(renamed(QUESTION, names)["criteria"].items()) == criteria


def counts(site, run, question_set_id, **version):
    summary = site.get(f"/datasets/{run['dataset_id']}/summary", question_set_id=question_set_id, **version)
    return summary["questions"][0]["counts"]


def test_labels_follow_a_rename_and_a_merge_in_a_new_version(site):
    run = first_run(site, 60)
    path, order = (
        f"/datasets/{run['dataset_id']}/options",
        {"question_set_id": run["question_set_id"], "question": "team"},
    )
    done = site.post(path, order | {"options": {"billing": "money", "sales": "money"}, "version": 1})
    assert (done["version"], done["changed"]) == (2, 40)
    assert counts(site, run, done["question_set_id"]) == {"money": 40, "tech": 20}
    assert counts(site, run, run["question_set_id"], version=1) == {"billing": 20, "tech": 20, "sales": 20}
    new = {"dataset_id": run["dataset_id"], "question_set_id": done["question_set_id"], "model": run["model"]}
    site.finish(site.post("/projects/desk/runs", new)["id"])
    assert [list(call.body["questions"]) for call in site.jev.calls[60:]] == [["team"]] * 60

    site.post(path, order | {"options": {"tech": "it"}, "version": 1}, 409)
    site.post(path, order | {"options": {"tech": "it"}}, 422)
    for options in ({}, {"legal": "law"}, {"tech": "(none of these)"}, {"tech": " "}):
        site.post(path, order | {"question_set_id": done["question_set_id"], "options": options}, 422)
    assert site.get("/projects/desk/question-sets")["total"] == 2


def test_a_monitor_of_the_old_options_stands_in_the_way_of_the_form(site):
    run = first_run(site, 90)
    site.publish(run)
    site.post("/projects/desk/monitors", {"dataset_id": run["dataset_id"], "cron": "0 9 29 2 *", "name": "Weekly"})
    path = f"/datasets/{run['dataset_id']}/options?question_set_id={run['question_set_id']}&question=team"
    swap = {"to.0": "tech", "to.1": "billing", "version": "1"}
    refused = site.http.post(path, data=swap)
    assert (refused.status_code, "Weekly" in refused.text) == (409, True)
    assert site.http.post(path, data=swap | {"force": "true"}).status_code == 303
    rows = site.get(f"/datasets/{run['dataset_id']}/rows", limit=3)["items"]
    assert [row["labels"]["team"] for row in rows] == ["tech", "billing", "sales"]


def test_remembered_class_numbers_follow_a_swap(site):
    asked, numbers = site.questions(), '{"values": {"team": {"0": "billing", "1": "tech"}}}'
    made = site.upload("/projects/desk/datasets", b"text,team\na,0\n", "a.csv", question_set_id=asked, mapping=numbers)
    path, swap = f"/datasets/{made['id']}", {"billing": "tech", "tech": "billing"}
    site.post(f"{path}/options", {"question_set_id": asked, "question": "team", "options": swap})
    site.upload(f"{path}/rows", b"text,team\nb,0\n", "b.csv", question_set_id=site.get(path)["question_set_id"])
    assert [row["labels"]["team"] for row in site.get(f"{path}/rows")["items"]] == ["tech", "tech"]
