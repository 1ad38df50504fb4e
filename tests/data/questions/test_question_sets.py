import json
from urllib.parse import urlencode

import pytest

from app.core.db.engine import transaction
from app.core.db.tables.projects import QuestionSet
from tests.data.datasets.steps import form_fields
from tests.databases import one_database
from tests.markup import tight
from tests.team import QUESTIONS, tickets

SETS, NEW = "/projects/desk/question-sets", "/projects/desk/questions/new"
AWKWARD = {
    "plain": {
        "type": "choice",
        "instructions": "Two\nlines",
        "criteria": {"z": "last: first", "a": None, "9:30": "9:30"},
    },
    "shaped": {"type": "choice", "instructions": {"task": "Pick"}, "criteria": {"b": {"means": ["x"]}, "a": "y"}},
    "colon": {"type": "choice", "instructions": "?", "criteria": {"a: b": "c", " d ": ""}},
    "levels": {"type": "score", "instructions": " padded ", "criteria": ["low", {"level": "high"}]},
    " spaced ": {"type": "noul", "instructions": "Yes?", "criteria": {"true": "it is"}},
    "reversed": {"type": "noul", "instructions": "No?", "criteria": {"false": "n", "true": None}},
    "unseen": {"type": "noul", "instructions": "nul \x00 and \r return </textarea>"},
}


@pytest.fixture(autouse=True)
def project(site):
    site.project()


def post_form(site, fields, path=NEW):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    return site.http.post(path, content=urlencode(fields), headers=headers)


def saved(site, response):
    assert response.status_code == 303, response.text
    return site.get(response.headers["location"])


def test_a_set_is_stored_exactly_and_exports_in_jev_sorts_shape(site):
    made = site.post(SETS, {"name": "Odd", "model": "jev-1.14.0", "questions": AWKWARD})
    assert json.dumps(site.get(f"/question-sets/{made['id']}")["questions"]) == json.dumps(AWKWARD)
    assert site.get(SETS) == {"items": [made], "total": 1}
    config = site.get(f"/question-sets/{made['id']}/config.json")
    assert list(config["questions"]["plain"]) == ["kind", "instructions", "options"]
    assert list(config["questions"]["levels"]) == ["kind", "instructions", "levels"]
    again = site.post(SETS, config)
    assert (json.dumps(again["questions"]), again["model"]) == (json.dumps(AWKWARD), "jev-1.14.0")


def test_yaml_options_named_yes_and_no_stay_text(site):
    text = b"concurrency: 4\nquestions:\n  back:\n    kind: choice\n    options: {yes: a, no: b, unclear: c}\n"
    made = site.upload(SETS + "/import", text, "questions.yaml")
    assert (made["name"], list(made["questions"]["back"]["criteria"])) == ("back", ["yes", "no", "unclear"])


@one_database
def test_q_syntax_gives_the_same_questions_however_it_is_sent(site):
    specs = ["team:choice(billing, tech)", "urgent:noul"]
    expected = site.post(SETS, {"questions": specs})["questions"]
    assert expected["team"]["criteria"] == {"billing": "billing", "tech": "tech"}
    for flags in ["\r\n".join(specs), f"jev-eval run --data d.jsonl -q '{specs[0]}' \\\r\n --question={specs[1]}"]:
        assert saved(site, post_form(site, {"flags": flags}, NEW + "?way=flags"))["questions"] == expected


@one_database
def test_a_config_that_cannot_be_used_says_what_to_change(site):
    refusals = {
        '{"questions": {"a": {"kind": "noul", "instruction": "?"}}}': 'Did you mean \\"instructions\\"',
        '{"questions": {"a": {"kind": "noul"}, "a": {"kind": "noul"}}}': "appears twice",
        '{"questions": ["a:noul", "a:noul"]}': "appears twice",
        json.dumps({"questions": {"a": {"kind": "score", "levels": list(range(11))}}}): "at most 10",
        '{"name": 7, "questions": ["a:noul"]}': "name",
        '{"name": "\\ud800", "questions": ["a:noul"]}': "name",
        "": "no questions",
        "[1]": "no questions",
    }
    for body, says in refusals.items():
        response = site.http.post("/api/v1" + SETS, content=body)
        assert (response.status_code, says in response.text) == (422, True), response.text
    assert site.get(SETS)["total"] == 0


@pytest.mark.parametrize("way", ["form", "config"])
def test_an_edit_makes_a_new_set_and_loses_nothing(site, way):
    old = site.post(SETS, {"name": "Odd", "model": "jev-1.14.0", "questions": AWKWARD})
    address = f"{NEW}?question_set_id={old['id']}&way={way}"
    fields = [(name, value.replace("Two", "Three")) for name, value in form_fields(site.page(address))]
    new = saved(site, post_form(site, fields, address))
    assert json.dumps(new["questions"]) == json.dumps(AWKWARD).replace("Two", "Three")
    assert (new["name"], new["model"]) == ("Odd", "jev-1.14.0")
    assert site.get(f"/question-sets/{old['id']}") == old


@one_database
def test_only_what_the_plain_fields_cannot_hold_is_edited_as_json(site):
    fields = form_fields(site.page(NEW, question_set_id=site.questions(AWKWARD | QUESTIONS)))
    as_json = [bool(value) for name, value in fields if name == "source"]
    assert as_json == [False, True, False, True, False, True, True, False, False, False]


@one_database
def test_the_form_keeps_what_was_typed_through_a_refusal_and_an_added_question(site):
    fields = [("qid", "team"), ("kind", "choice"), ("instructions", "Who?"), ("options", "a\r\na")]
    refused = post_form(site, fields)
    assert (refused.status_code, "twice" in refused.text) == (422, True)
    assert set(fields) <= set(form_fields(refused.text))
    longer = form_fields(post_form(site, [*fields, ("add", "true")]).text)
    assert [value for name, value in longer if name == "qid"] == ["team", ""]
    shorter = form_fields(post_form(site, [*longer, ("remove", "0")]).text)
    assert [value for name, value in shorter if name == "qid"] == [""]


@one_database
def test_a_config_file_is_taken_from_the_page(site):
    file = ("q.json", json.dumps({"questions": QUESTIONS}).encode("utf-16"))
    made = saved(site, site.http.post(NEW + "?way=config", files={"file": file}))
    assert list(made["questions"]) == list(QUESTIONS)


@one_database
def test_the_form_opens_with_a_draft_from_a_dataset_and_leads_back_to_it(site):
    made = site.dataset(tickets(30))
    address = f"{NEW}?dataset_id={made}"
    assert address in site.page(f"/datasets/{made}")
    response = post_form(site, form_fields(site.page(address)), address)
    assert "Ready to run" in site.page(response.headers["location"])


@one_database
def test_a_colon_in_an_option_and_a_yaml_block_stay_in_the_plain_fields(site):
    options = {"Billing: refunds": "money\nback", "a:": "a:", '"quoted"': None, "tech": '"so" called'}
    questions = {"team": {"type": "choice", "instructions": "One.\nTwo.\n", "criteria": options}}
    address = f"{NEW}?question_set_id={site.questions(questions)}"
    fields = dict(form_fields(site.http.get(address).text))
    assert (fields["source"], fields["options"].splitlines()[0]) == ("", '"Billing: refunds": "money\\nback"')
    assert saved(site, post_form(site, fields | {"name": "again"}, address))["questions"] == questions


def switch(site, fields, way, to, expect=200):
    response = post_form(site, [*fields, ("to", to)], f"{NEW}?way={way}")
    assert response.status_code == expect, response.text
    return form_fields(response.text)


@one_database
def test_an_edit_comes_along_from_one_way_of_writing_to_another(site):
    fields = switch(site, [("flags", "team:choice(a,b)"), ("name", "Mine"), ("model", "jev-1.14.0")], "flags", "form")
    assert ("flags", "team:choice(a,b)") in switch(site, fields, "form", "flags")
    fields = [(name, "Who?" if name == "instructions" else value) for name, value in fields]
    assert set(switch(site, fields, "form", "flags", 422)) == set(fields)
    fields = [(name, value.replace('"b"', '"c"')) for name, value in switch(site, fields, "form", "config")]
    made = saved(site, post_form(site, switch(site, fields, "config", "form")))
    assert (made["name"], made["model"]) == ("Mine", "jev-1.14.0")
    assert made["questions"] == {"team": {"type": "choice", "instructions": "Who?", "criteria": {"a": "a", "c": "c"}}}


@one_database
def test_pasted_yaml_comes_back_as_it_was_typed(site):
    yaml = "# Agreed\nquestions:\n  urgent:  # rota\n    kind: noul\n    instructions: Is it <urgent>?\n"

    def switch(way, page, to, **changes):
        return site.http.post(f"{NEW}?way={way}", data=dict(form_fields(page)) | {"to": to} | changes).text

    def box(page):
        return dict(form_fields(page))["config"].replace("\r\n", "\n")

    pasted = {"config": yaml.replace("\n", "\r\n")}
    as_form = switch("config", site.http.get(f"{NEW}?way=config").text, "form", **pasted)
    assert box(switch("form", as_form, "config")) == yaml
    assert "Is it late?" in box(switch("form", as_form, "config", instructions="Is it late?"))

    saved = site.get(site.http.post(f"{NEW}?way=config", data=pasted).headers["location"])
    assert saved["as_typed"] == yaml
    assert box(site.http.get(NEW, params={"question_set_id": saved["id"]}).text) == yaml
    assert "# Agreed" in site.page(f"/question-sets/{saved['id']}")
    assert site.upload(f"{SETS}/import", yaml.encode("utf-16"), "questions.yaml")["as_typed"] == yaml


def test_a_set_is_deleted_only_once_no_dataset_or_run_uses_it(site):
    owned, asked = site.questions(), site.questions()
    made = site.dataset(tickets(2), question_set_id=owned)
    run = site.finish(site.post("/projects/desk/runs", {"dataset_id": made, "question_set_id": asked})["id"])
    assert f"dataset {made}" in site.call("DELETE", f"/question-sets/{owned}", 409)["reasons"][0]
    refused = site.http.post(f"/question-sets/{asked}/delete")
    assert (refused.status_code, f"Run {run['id']}," in refused.text) == (409, True)
    site.call("DELETE", f"/runs/{run['id']}", 204)
    assert site.http.post(f"/question-sets/{asked}/delete").status_code == 303
    site.call("DELETE", f"/datasets/{made}", 204)
    site.call("DELETE", f"/question-sets/{owned}", 204)
    assert site.get(SETS)["total"] == 0


@one_database
def test_an_unfinished_question_is_never_lost_by_switching(site):
    fields = switch(site, [("qid", "team"), ("kind", "choice"), ("instructions", "Who?")], "form", "config")
    assert json.loads(dict(fields)["config"])["questions"]["team"]["instructions"] == "Who?"
    assert dict(switch(site, fields, "config", "form", 422))["config"].split() == dict(fields)["config"].split()


def test_saving_again_after_back_makes_no_second_set(site):
    first, again = (saved(site, post_form(site, {"flags": "a:noul"}, NEW + "?way=flags")) for _ in range(2))
    assert first == again


def test_a_stored_set_that_is_past_the_limit_still_opens(site):
    assert "may have 1,000" in site.post(SETS, {"questions": [f"q{n}:noul" for n in range(1001)]}, 422)["detail"]
    made = site.questions()
    with transaction() as session:
        many = {f"q{n}": {"type": "noul", "instructions": "?"} for n in range(1001)}
        session.get_one(QuestionSet, made).questions = many
    assert site.get(SETS)["items"][0]["questions"] == many
    assert "q1000" in site.page(f"/question-sets/{made}")
    assert "q1000" in site.page(NEW, question_set_id=made)


@one_database
def test_a_page_names_a_field_in_words_and_the_api_by_its_id(site):
    wrong = {"dataset_id": site.dataset(tickets(3)), "question_set_id": site.questions(), "version": -1}
    assert site.post("/projects/desk/runs", wrong, 422)["detail"].startswith("version: input should be")
    page = site.http.post("/projects/desk/runs/new", data=wrong).text
    assert '<b data-field="version">Version</b>: it must be at least' in tight(page)
