"""The label of a row that none of a Choice's options fits."""

import csv
import io

import pytest

from jevboard.formats.census import Census
from jevboard.formats.draft import draft_questions
from jevboard.formats.rows import LabeledRow
from tests.team import QUESTIONS, jsonl, tickets

NONE = "(none of these)"
TEAM = {"team": QUESTIONS["team"]}


def rows_of(count, outside, start=0, label=NONE):
    """The first few are outside the options."""
    rows = [row | {"labels": {"team": row["labels"]["team"]}} for row in tickets(count, start)]
    return [row | {"labels": {"team": label}} for row in rows[:outside]] + rows[outside:]


def team(site, run):
    return site.get(f"/runs/{run['id']}/report")["questions"]["team"]


def test_every_answer_to_it_is_wrong_and_jev_never_sees_it(site):
    rest = site.run(rows_of(30, 0)[20:], TEAM)
    run = site.run(rows_of(30, 20, label=" (None of These)"), TEAM)
    path, report = f"/runs/{run['id']}", team(site, run)
    assert "billing" in (sent := str(site.jev.calls).lower())
    assert "none of" not in sent
    assert (report["n"], report["correct"]) == (30, team(site, rest)["correct"])
    assert sum(cell["count"] for cell in report["confusion"] if cell["gold"] == NONE) == 20
    rows = site.get(path + "/rows", question="team", gold=NONE)["items"]
    assert [row["questions"]["team"]["outcome"] for row in rows] == ["wrong"] * 20
    assert site.page(path).count(f'title="{NONE}"') == 1  # a line of the matrix, and no column
    assert NONE not in site.page(f"/runs/{rest['id']}")

    table = csv.DictReader(io.StringIO(site.page(f"/api/v1{path}/rows.csv")))
    assert [line["team.gold"] for line in table].count(NONE) == 20
    cache = site.http.get(f"/api/v1{path}/cache.jsonl").content
    assert team(site, site.upload("/projects/desk/runs/import", cache)) == report
    for name in ("rows.csv", "rows.jsonl"):
        file = site.http.get(f"/api/v1/datasets/{run['dataset_id']}/{name}").content
        again = site.upload("/projects/desk/datasets", file, name, question_set_id=run["question_set_id"])["id"]
        counted = site.get(f"/datasets/{again}/summary", question_set_id=run["question_set_id"])
        assert f"'{NONE}': 20" in str(counted)


def test_no_baseline_is_right_on_it(site):
    rows = rows_of(30, 20)
    run = site.run(rows, TEAM)
    others = [row["labels"]["team"] for row in rows[20:]]
    assert site.get(f"/runs/{run['id']}/verdict")["baseline_correct"] == max(map(others.count, others))
    copied = site.upload("/projects/desk/baselines/import", jsonl(rows), name="Gold")["id"]
    assert site.get(f"/runs/{run['id']}/verdict", baseline_id=copied)["baseline_correct"] == 10
    assert NONE in site.page(f"/runs/{run['id']}/verdict", baseline_id=copied)


@pytest.mark.slow
def test_a_correction_to_it_breaks_a_row_and_a_check_counts_it(site):
    run = site.run(rows_of(120, 0), TEAM)
    site.publish(run, target_accuracy=0.8)
    right = site.get(f"/runs/{run['id']}/rows", outcome="right")["items"][0]["position"]
    for form in (f"/runs/{run['id']}/rows?row={right}", f"/datasets/{run['dataset_id']}/rows/{right}"):
        assert f'<option value="{NONE}"' in site.page(form)
    change = {"question": "team", "label": NONE, "reason": "A new intent"}
    corrected = site.post(f"/runs/{run['id']}/rows/{right}/label", change)
    compared = site.get("/compare", a=run["id"], b=corrected["id"])["questions"]["team"]
    assert (compared["breaks"], compared["relabeled"], compared["flips"]) == (1, 1, 0)
    assert "Gates" in site.page(f"/runs/{corrected['id']}/gates")

    later = site.run(rows_of(120, 60, start=500), TEAM)
    check = site.post("/projects/desk/checks", {"run_id": later["id"]})
    assert (check["status"], NONE in site.page(f"/checks/{check['id']}")) == ("failed", True)


@pytest.mark.slow
def test_an_option_of_that_name_is_an_option_and_other_types_refuse_it(site):
    site.jev.answer = lambda state, questions: {"answers": {"team": {"choice": "(None of these)", "confidence": 0.9}}}
    own = {"team": TEAM["team"] | {"options": {"billing": "money", "tech": "faults", "(None of these)": "else"}}}
    assert team(site, site.run(rows_of(5, 3), own))["correct"] == 3
    for qid in ("urgent", "mood"):
        file = jsonl([{"state": "hi", "labels": {qid: NONE}}])
        refusal = site.upload("/projects/desk/datasets", file, question_set_id=site.questions(), expect=422)
        assert "does not fit" in refusal["problems"][0]["message"]


@pytest.mark.parametrize("labels", [["billing", "tech"], ["no", "yes"], ["high", "low"]])
def test_it_makes_a_drafted_question_a_choice_and_is_not_among_its_options(labels):
    drafted = draft_questions(Census.of(LabeledRow("", {"q": label}) for label in [*labels, *labels, NONE]))
    assert (drafted.questions["q"]["type"], list(drafted.questions["q"]["criteria"])) == ("choice", labels)
    assert drafted.warnings == []
