import html
import json
import re

import pytest

from app.experiments.baselines.form import as_json, split
from tests.data.datasets.steps import form_fields
from tests.databases import one_database
from tests.experiments.baselines.cases import KEYWORDS, TEAM, THREE, billing_if, run_three, write
from tests.team import tickets

NEW = "/projects/desk/baselines/new"


def test_rules_are_read_back_as_written_and_cannot_be_changed(site):
    site.questions()
    made = write(site, KEYWORDS)
    path = f"/baselines/{made['id']}"
    site.call("PATCH", path, 422, json={"retired": False, "name": "other"})
    assert (made["questions"], made["warnings"]) == (KEYWORDS, [])
    assert site.get(path) == made
    assert site.get("/projects/desk/baselines") == {"items": [made], "total": 1}
    for method in ("PUT", "DELETE"):
        site.call(method, path, 405, json={})
    assert site.client("viewer").post("/api/v1/projects/desk/baselines", json=made).status_code == 403


@one_database
def test_rules_that_cannot_work_are_refused_with_the_reason(site):
    site.project()
    circle = {qid: {"rules": [{"when": {other: 1}, "then": 1}]} for qid, other in ("ab", "ba")}
    for questions, reason in [
        ({}, "at least 1"),
        ({"team": {"count": ["a"]}}, "go together"),
        ({"team": {"rules": [{"any": [""], "then": "x"}]}}, "at least 1 character"),
        ({"team": {"rules": [{"any": ["a"], "then": None}]}}, "give no answer"),
        ({"team": {"rules": [{"regex": "a", "then": "x"}]}}, "no such field"),
        ({"team": {"default": float("nan")}}, "NaN"),
        ({"half \ud83d": {"default": "x"}}, "broken character"),
        ({"team": {"default": {"half \ud83d": 1}}}, "broken character"),
        (circle, "circle"),
    ]:
        body = json.dumps({"questions": questions})
        refusal = site.call(
            "POST", "/projects/desk/baselines", 422, content=body, headers={"Content-Type": "application/json"}
        )
        assert reason in refusal["detail"]
    assert site.get("/projects/desk/baselines")["total"] == 0


def test_a_mistyped_answer_is_refused_for_named_questions_and_otherwise_warned_of(site):
    questions, slip = site.questions(TEAM), {"team": {"default": "biling"}}
    assert "Did you mean" in write(site, slip, expect=422, question_set_id=questions)["problems"][0]["message"]
    assert "Did you mean" in write(site, slip)["warnings"][0]


def test_awkward_text_in_rules_stays_text(site):
    run = run_three(site, 3)
    for awkward in ("<script>x</script>", "nul\x00"):
        questions = {
            "team": {"default": awkward},
            awkward: {"rules": [{"when": {"team": awkward}, "then": {awkward: 1}}]},
        }
        body = json.dumps({"name": "<script>x</script>\x00", "questions": questions})
        response = site.http.post(
            "/api/v1/projects/desk/baselines", content=body, headers={"Content-Type": "application/json"}
        )
        made = response.json()
        assert site.get(f"/baselines/{made['id']}")["questions"] == questions
        for path in (
            "/projects/desk/baselines",
            f"/baselines/{made['id']}",
            f"/runs/{run['id']}/verdict?baseline_id={made['id']}",
        ):
            assert "<script>x" not in site.page(path)


def test_a_preview_scores_the_rules_and_saves_nothing(site):
    rows = tickets(30)
    site.questions()
    preview = site.post(
        "/projects/desk/baselines/preview", {"questions": KEYWORDS, "dataset_id": site.dataset(rows)}, 200
    )
    assert preview["cases"]["hits"] == sum(row["labels"]["mood"] != "middle" for row in rows)
    assert (preview["rows_tried"], preview["questions"]["urgent"]["hits"], len(preview["rows"])) == (30, 30, 20)
    assert site.get("/projects/desk/baselines")["total"] == 0


@one_database
def test_a_preview_needs_no_questions_but_only_reads_the_projects_own_rows(site):
    trial = {"questions": billing_if("refund"), "dataset_id": site.dataset(THREE)}
    rows = site.post("/projects/desk/baselines/preview", trial, 200)["rows"]
    assert [row["correct"] for row in rows] == [True, True, False]
    site.post(site.project("other") + "/baselines/preview", trial, 404)


@one_database
def test_the_json_page_keeps_what_was_typed_and_names_the_line(site):
    site.project()
    typed = '{"questions": {\n"team": {"default": "tech",}}}'
    refused = site.http.post(NEW + "?mode=json", data={"rules": typed, "do": "save"})
    assert refused.status_code == 422
    assert "line 2" in refused.text
    assert typed in html.unescape(refused.text)
    saved = site.http.post(NEW + "?mode=json", data={"rules": json.dumps(KEYWORDS), "name": "bare", "do": "save"})
    assert site.get(saved.headers["location"])["questions"] == KEYWORDS


@one_database
def test_the_form_turns_into_json_with_its_conditions(site):
    site.questions()
    form = {"q0-method": "rules", "q0-whole": "true", "q0-any0": "a, b c", "q0-when0": "1:1", "q0-then0": "1"}
    page = site.http.post(NEW, data=form | {"q1-method": "rules", "q1-default": "0", "do": "json"}).text
    assert json.loads(html.unescape(re.search(r"<textarea[^>]*>(.*?)</textarea>", page, re.DOTALL)[1]))[
        "questions"
    ] == {
        "team": {"rules": [{"any": ["a", "b c"], "when": {"urgent": True}, "then": "tech"}], "whole_words": True},
        "urgent": {"default": False},
    }


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (" refund ,charged twice,, ", ["refund", "charged twice"]),
        ('"well, no", " a ", 5" disk', ["well, no", " a ", '5" disk']),
        ("one\r\ntwo", ["one", "two"]),
    ],
)
def test_keywords_are_split_at_commas_outside_quotes(typed, words):
    assert split(typed) == words


def test_rules_shown_as_json_parse_back_to_themselves():
    assert json.loads(as_json(KEYWORDS)) == {"questions": KEYWORDS}


def fields_of(response):
    return {name: value for name, value in form_fields(response.text) if not name.endswith("-whole")}


@one_database
def test_rules_come_along_between_json_the_form_and_other_questions(site):
    older, newer = site.questions(TEAM), site.questions()
    rules = KEYWORDS | {"urgent": {"rules": [{"any": ["a, b", " c"], "when": {"team": "tech"}, "then": True}]}}
    form = fields_of(site.http.post(NEW + "?mode=json", data={"rules": json.dumps(rules), "to": "form"}))
    assert form["q1-any0"] == '"a, b", " c"'
    refused = site.http.post(NEW, data=form | {"q0-then0": "", "do": "save"})
    assert (refused.status_code, fields_of(refused)) == (422, form | {"q0-then0": ""})
    switched = site.http.post(f"{NEW}?question_set_id={newer}", data=form | {"do": "switch", "question_set_id": older})
    assert json.loads(fields_of(switched)["rules"])["questions"] == rules
    first, again = (site.http.post(NEW, data=form | {"do": "save"}).headers["location"] for _ in range(2))
    assert (site.get(first)["questions"], again) == (rules, first)


@one_database
def test_json_that_the_form_cannot_hold_stays_as_it_was_typed(site):
    site.questions()
    for typed in ('{"other": {"default": "x"}}', '{"team": 3}', '{"questions": [1]}', "{"):
        refused = site.http.post(NEW + "?mode=json", data={"rules": typed, "to": "form"})
        assert (refused.status_code, fields_of(refused)["rules"]) == (422, typed)


@one_database
def test_a_when_that_can_never_hold_is_refused_or_warned_of(site):
    rules = KEYWORDS | {"urgent": {"rules": [{"when": {"team": "teck"}, "then": True}], "default": False}}
    said = 'Rule 1 of "urgent" can never apply: it waits for "team" to be "teck"'
    baseline = write(site, rules)
    assert baseline["warnings"][0].startswith(said)
    assert write(site, rules, expect=422, question_set_id=site.questions())["problems"][0]["message"].startswith(said)
    verdict = site.get(f"/runs/{site.run(tickets(3))['id']}/verdict", baseline_id=baseline["id"])
    assert verdict["warnings"][0].startswith(said)


@one_database
def test_a_keyword_that_a_yaml_comment_cuts_is_warned_of(site):
    site.project()
    typed = "team:\n  rules:\n    - then: tech\n      any:\n        - bug #12\n"
    saved = site.http.post(NEW + "?mode=json", data={"rules": typed, "do": "save"})
    assert 'takes "#12" for a comment' in site.get(saved.headers["location"])["warnings"][0]


@one_database
def test_the_forms_refusals_name_nothing_that_only_json_has(site):
    site.questions()
    form = dict(form_fields(site.page(NEW))) | {"do": "save"}
    for typed, said in [
        ({"q0-any0": "x" * 501}, "A keyword is too long."),
        ({"q2-count": "bad", "q2-levels": ""}, 'Give "mood" its answers'),
        ({"q0-when0": "1:1", "q1-when0": "0:0"}, "depend on each other in a circle"),
    ]:
        assert said in html.unescape(site.http.post(NEW, data=form | typed).text)
