import json

import pytest
from sqlalchemy import func, select

from app.core.db.engine import transaction
from app.core.db.tables.baselines import Baseline, Prediction
from app.core.jobs import files
from app.experiments.baselines import uploads
from tests.data.datasets.steps import form_fields
from tests.experiments.baselines.cases import BOTH, TEAM, THREE, run_three
from tests.team import jsonl, tickets

IMPORT = "/projects/desk/baselines/import"


def stored():
    with transaction() as session:
        return [session.scalar(select(func.count()).select_from(table)) for table in (Baseline, Prediction)]


def verdict(site, run, baseline, expect=200):
    return site.get(f"/runs/{run['id']}/verdict", expect, baseline_id=baseline["id"])


def test_predictions_are_matched_by_state_in_any_order_and_spelling(site, monkeypatch, interrupted):
    monkeypatch.setattr(uploads, "BATCH_ROWS", 7)
    rows = tickets(30)
    run = site.run(rows)
    lines = [
        f"{row['state']};{row['labels']['team'].upper()};{'yes' if row['labels']['urgent'] else 'no'};low;private"
        for row in reversed(rows[5:])
    ]
    baseline = site.upload(IMPORT, "\r\n".join(["text;Team;urgent;mood;note", *lines]).encode(), "mine.csv")
    assert (baseline["name"], baseline["kind"], baseline["rows"]) == ("mine.csv", "predictions", 25)
    assert baseline["question_ids"] == ["Team", "urgent", "mood"]
    assert interrupted[-4:] == [{"rows": done} for done in (7, 14, 21, 25)]
    got = verdict(site, run, baseline)
    assert got["baseline_correct"] == sum(row["labels"]["mood"] == "low" for row in rows[5:])
    assert got["warnings"][0].startswith("The baseline gives no answer on 5 rows")
    assert "25 rows" in site.page(f"/baselines/{baseline['id']}")


def test_a_repeated_state_keeps_its_first_prediction_and_a_conflict_is_warned_of(site):
    run = run_three(site, 3)
    baseline = site.upload(IMPORT, jsonl([*THREE, THREE[0] | {"labels": {"team": "tech"}}]))
    assert "rows 1, 4" in baseline["warnings"][0]
    assert verdict(site, run, baseline)["baseline_correct"] == 3


def test_a_mapping_names_the_columns_of_an_object_state(site):
    rows = [{"state": {"subject": "Hi", "body": row["state"]}, "labels": row["labels"]} for row in THREE]
    run = site.run(rows, TEAM, model="demo-model")
    content = "\n".join(
        ["body,subject,team,guess", *(f"{row['state']},Hi,{row['labels']['team']},tech" for row in THREE)]
    )
    mapping = json.dumps({"state": ["body", "subject"], "labels": {"team": "guess"}})
    assert verdict(site, run, site.upload(IMPORT, content.encode(), "a.csv", mapping=mapping))["baseline_correct"] == 1


def test_predictions_for_other_rows_give_no_verdict(site):
    baseline = site.upload(site.project() + "/baselines/import", jsonl([{"state": "else", "labels": {"team": "tech"}}]))
    assert "exactly as in the dataset" in verdict(site, run_three(site, 3), baseline, 422)["detail"]


def test_a_prediction_that_the_projects_questions_do_not_have_is_warned_of(site):
    site.questions(TEAM)
    (warning,) = site.upload(IMPORT, b"text,team\na,tech.\nb,billing\n", "p.csv")["warnings"]
    assert 'Did you mean "tech"?' in warning


@pytest.mark.slow
def test_a_file_with_a_bad_line_stores_nothing(site):
    questions = site.questions(TEAM)
    for last in (b"{broken\n", jsonl([{"state": "x", "labels": {"team": "sales"}}])):
        refusal = site.upload(IMPORT, jsonl(THREE) + last, expect=422, question_set_id=questions)
        assert [problem["line"] for problem in refusal["problems"]] == [4]
    assert "no answers" in site.upload(IMPORT, jsonl([{"state": "x", "labels": {}}]), expect=422)["detail"]
    assert stored() == [0, 0]


def test_a_failure_between_batches_leaves_nothing_and_shows_nothing_meanwhile(site, monkeypatch):
    def failing(state, hashing=uploads.pairing_hash):
        if state == THREE[2]["state"]:
            meanwhile.extend([stored(), site.get("/projects/desk/baselines")["total"], site.get("/baselines/1", 404)])
            raise RuntimeError
        return hashing(state)

    site.project()
    meanwhile = []
    monkeypatch.setattr(uploads, "BATCH_ROWS", 1)
    monkeypatch.setattr(uploads, "pairing_hash", failing)
    site.upload(IMPORT, jsonl(THREE), expect=500)
    assert meanwhile == [[1, 2], 0, {"detail": "There is no baseline 1."}]
    assert stored() == [0, 0]


@pytest.mark.parametrize("checked", [True, False])
def test_a_gold_column_is_never_taken_for_the_predictions_without_a_word(site, checked):
    run = run_three(site, 3)
    fields = {"question_set_id": run["question_set_id"]} if checked else {}
    mapping = {"state": "text"}
    (problem,) = site.upload(IMPORT, BOTH, "p.csv", 422, mapping=json.dumps(mapping), **fields)["problems"]
    assert problem["message"] == 'Which column holds the answers for "team": "team", "mine"?'
    own, gold = (
        site.upload(IMPORT, BOTH, "p.csv", mapping=json.dumps(mapping | {"labels": {"team": column}}), **fields)
        for column in ("mine", "team")
    )
    assert (own["warnings"], verdict(site, run, own)["baseline_correct"]) == ([], 2)
    for baseline in (gold, site.upload(IMPORT, jsonl(THREE), **fields)):
        assert "Are they the labels" in baseline["warnings"][0]
    screening = site.upload(IMPORT + "/preview", BOTH, "p.csv", 200, **fields)["screening"]
    assert (screening["found"], screening["right"]["team"]["hits"], screening["rivals"]) == (3, 3, {"team": ["mine"]})


def test_our_own_csv_of_object_states_matches_its_rows(site):
    rows = [{"state": {"subject": "@é", "body": row["state"]}, "labels": row["labels"]} for row in THREE]
    run = site.run(rows, TEAM, model="demo-model")
    exports = {
        f"/api/v1/datasets/{run['dataset_id']}/rows.csv": {},
        f"/api/v1/runs/{run['id']}/rows.csv": {"state": "state", "labels": {"team": "team.gold"}},
    }
    for path, mapping in exports.items():
        baseline = site.upload(IMPORT, site.http.get(path).content, "ours.csv", mapping=json.dumps(mapping))
        assert verdict(site, run, baseline)["baseline_correct"] == 3


def test_the_page_previews_a_file_and_stores_the_chosen_columns_once(site):
    run = run_three(site, 3)
    address = site.http.post(IMPORT, files={"file": ("p.csv", BOTH)}).headers["location"]
    page = site.page(address)
    assert ("Are they the labels" in page, stored()) == (True, [0, 0])
    assert "p.csv" not in site.page("/projects/desk/datasets")
    fields = dict(form_fields(page)) | {"name": "my code"}
    refused = site.http.post(address, data=fields | {"role1": "meta", "role2": "for:team"}, follow_redirects=True)
    assert (refused.url.path, 'value="my code"' in refused.text) == (address.partition("?")[0], True)
    assert ("The file has 3 problems" in refused.text, "line 2" in refused.text) == (True, True)
    fields |= {"role1": "meta", "role3": "for:team"}
    first, again = (site.http.post(address, data=fields, follow_redirects=True) for _ in range(2))
    baseline = site.get(first.url.path)
    assert (baseline["name"], verdict(site, run, baseline)["baseline_correct"]) == ("my code", 2)
    assert (again.url, stored()) == (first.url, [1, 3])
    assert list(files.path_of("uploads").iterdir()) == []


def test_answers_are_screened_against_the_labels_as_they_are_now_and_never_on_sealed_rows(site):
    rows, questions = tickets(200), site.questions()
    dataset = f"/datasets/{site.dataset([row | {'labels': {}} for row in rows], question_set_id=questions)}"
    site.upload(dataset + "/labels", jsonl(rows))
    site.call("DELETE", dataset + "/rows/0", 200)

    def screened():
        screening = site.upload(IMPORT + "/preview", jsonl(rows), expect=200)["screening"]
        assert "Are they the labels" in screening["warnings"][0]
        return screening["found"], screening["right"]["team"]["n"]

    assert screened() == (199, 199)
    site.post(dataset + "/seal", {"share": 0.5})
    assert screened() == (199, site.get(dataset + "/rows")["total"]) != (199, 199)
