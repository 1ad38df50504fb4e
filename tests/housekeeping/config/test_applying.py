import json
from datetime import timedelta

import jsonschema_rs
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.core.db.tables.base import now
from tests.databases import one_database
from tests.everything import fill
from tests.housekeeping.config.files import ADDRESSES, EXAMPLE, apply, desk, export, loaded, plan, problems, summaries
from tests.receiver import LOOPBACK
from tests.team import tickets

P = "/projects/ticket-routing"
HOOK = ("webhooks:", "  - {name: chat, url: '${ROUTING_SLACK}'}")
MONITOR = ("monitors:", "  - {dataset: rows, cron: 0 6 * * 1}")


def log(site, *ages):
    answers = {"urgent": {"type": "noul", "noul": 0.9}}
    decisions = [{"id": str(age), "at": (now() - timedelta(days=age)).isoformat(), "state": "hello"} for age in ages]
    site.post("/projects/desk/decisions", {"decisions": [one | {"answers": answers} for one in decisions]}, 200)


@pytest.mark.slow
def test_the_manuals_example_applies_once_and_its_monitor_waits_for_its_dataset(site):
    planned = plan(site, EXAMPLE)
    assert site.get("/projects")["total"] == 0
    assert 'there is no dataset "Labeled tickets"' in planned["notes"][0]["message"]
    assert summaries(apply(site, EXAMPLE)) == summaries(planned)
    assert site.get(P + "/production/settings")["retention_days"] == 180
    assert site.get(P + "/text-retention")["text_days"] == 30
    assert site.get(P + "/audit-plan")["size"] == 100
    assert [one["host"] for one in site.get(P + "/webhooks")["items"]] == ["chat.test"]
    entries = site.get("/audit")
    assert {"config.applied", "questions.created", "project.goal_set"} <= {one["action"] for one in entries["items"]}
    assert "private-path" not in json.dumps(entries)

    assert apply(site, EXAMPLE)["changes"] == []
    assert site.get("/audit") == entries
    site.dataset(tickets(3), "ticket-routing", name="Labeled tickets")
    assert summaries(apply(site, EXAMPLE)) == ['Add the monitor "Labeled tickets"']
    assert plan(site, EXAMPLE) | {"fingerprint": None} == {"changes": [], "notes": [], "fingerprint": None}


@pytest.mark.slow
def test_the_export_of_everything_changes_nothing_and_makes_the_same_project_anew(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    fill(site, receiver, "desk", "<b>: #x", rows=120)
    first = export(site.http, "desk")
    assert "127.0.0.1" not in first
    assert plan(site, first, variables={})["changes"] == []
    jsonschema_rs.validate(site.get("/config/schema.json"), loaded(first))

    entry = loaded(first)["projects"]["desk"]
    assert all(entry[key] for key in ("questions", "goal", "audit_plans", "monitors", "webhooks"))
    variables = {one["url"][2:-1]: receiver.url for one in entry["webhooks"]}
    copy = first.replace("\n  desk:\n", "\n  copy:\n")
    assert len(apply(site, copy, variables=variables)["notes"]) == len(entry["monitors"])
    for name in {monitor["dataset"] for monitor in entry["monitors"]}:
        site.dataset(tickets(3), "copy", name=name)
    apply(site, copy, variables=variables)
    assert export(site.http, "copy") == copy


def test_every_optional_field_comes_back_as_it_was_given(site):
    site.dataset(tickets(3), name="rows")
    entry = {
        "name": "Desk",
        "model": "jev-1.13.0",
        "questions": {"team": {"kind": "choice", "instructions": {"n": 1}, "options": {"b": None, "a": "01"}}},
        "goal": {"target_accuracy": 0.9, "certify": 0.9, "escalate": {"team": ["a"]}, "guard": "holdout"}
        | {"gated": ["team"], "by": "meta.language", "group_targets": {"fr": 0.99, "no": None}}
        | {"max_missed": {"team": {"b": 0.02}}},
        "settings": site.get("/projects/desk/production/settings") | {"wrong_cost": 3.0, "auto_pause": True},
        "text_retention": {"text_days": None, "keep_meta": True},
        "audit_plans": [
            {"size": 9, "of": "all", "by_group": True, "cron": "0 6 * * 1", "timezone": "Europe/Paris", "channel": "eu"}
        ],
        "monitors": [
            {"name": "m", "dataset": "rows", "cron": "0 6 * * 1", "timezone": "Asia/Tokyo", "channel": "eu"}
            | {"rows": "new", "rule": "exact", "max_cost": 2.0, "connection": "default", "paused": True}
        ],
        "webhooks": [{"url": "${ROUTING_SLACK}", "format": "slack", "events": ["check.failed"], "paused": True}],
    }
    document = {"projects": {"desk": entry}, "webhooks": [{"name": "n", "url": "${PAGER_WEBHOOK}", "format": "teams"}]}
    apply(site, json.dumps(document))
    assert loaded(export(site.http)) == document
    assert plan(site, json.dumps(document))["changes"] == []


WORDS = st.text(st.characters(codec="utf-8"), min_size=1, max_size=12).filter(str.strip) | st.sampled_from(
    ["yes", "No", "on", "null", "~", "<<", "=", "010", "1_0", "1e3", "0o7", "1:30", "2026-01-01", "a #b", "x\n\n y\n"]
)


@one_database
@pytest.mark.slow
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(options=st.dictionaries(WORDS, WORDS, min_size=2), instructions=WORDS)
def test_any_wording_survives_an_export(site, options, instructions):
    site.questions({"team": {"kind": "choice", "instructions": instructions, "options": options}})
    assert plan(site, export(site.http)) | {"fingerprint": None} == {"changes": [], "notes": [], "fingerprint": None}


@pytest.mark.slow
def test_a_new_wording_and_goal_publish_nothing_and_the_gates_page_starts_from_the_goal(site):
    run = site.run(tickets(200))
    site.publish(run, target_accuracy=0.85)
    served, text = site.get("/projects/desk/thresholds.json"), export(site.http)
    assert loaded(text)["projects"]["desk"]["goal"] == {"target_accuracy": 0.85}
    changed = apply(site, text.replace("Which team?", "Which desk?").replace("0.85", "0.87"))
    assert changed["changes"][0]["details"][0] == "team, instructions: Which [-team-] {+desk+}?"
    assert site.get("/projects/desk/question-sets")["items"][0]["questions"]["team"]["instructions"] == "Which desk?"
    assert site.get("/projects/desk/thresholds.json") == served
    assert 'value="87"' in site.page(f"/runs/{run['id']}/gates")
    apply(site, desk("goal: null"))
    assert 'value="85"' in site.page(f"/runs/{run['id']}/gates")


def test_another_order_of_options_is_another_wording(site):
    apply(site, desk("questions: {team: {kind: choice, options: [a, b]}}"))
    planned = plan(site, desk("questions: {team: {kind: choice, options: [b, a]}}"))
    assert planned["changes"][0]["details"][0].startswith("team, order of options: ")


def test_a_goal_that_names_no_question_is_noted(site):
    planned = plan(site, desk("questions: {team: {kind: noul}}", "goal: {target_accuracy: 0.9, targets: {tema: 0.99}}"))
    assert planned["notes"][0]["message"].endswith('not one of the questions. Did you mean "team"?')


def test_what_is_left_out_is_left_alone_and_what_is_unlisted_is_stopped_but_kept(site):
    site.dataset(tickets(3), name="rows")
    site.project("other")
    whole = desk(*HOOK, *MONITOR, "audit_plans: [{size: 5, cron: 0 6 * * 1}]", "settings: {retention_days: 365}")
    apply(site, whole)
    before = export(site.http)
    assert apply(site, desk("settings: {}"))["changes"] == []
    emptied = desk("webhooks: []", "monitors: []", "audit_plans: []")
    assert len(apply(site, emptied)["changes"]) == 3
    assert [one["status"] for one in site.get("/projects/desk/webhooks")["items"]] == ["paused"]
    assert [one["paused"] for one in site.get("/projects/desk/monitors")["items"]] == [True]
    site.get("/projects/desk/audit-plan", 404)
    assert apply(site, emptied)["changes"] == []
    apply(site, whole)
    assert export(site.http) == before


def test_namesakes_that_pages_made_are_told_apart(site):
    dataset = site.dataset(tickets(3), name="rows")
    ids = [site.post("/projects/desk/monitors", {"dataset_id": dataset, "cron": f"0 {h} * * *"})["id"] for h in (1, 2)]
    site.dataset(tickets(4), name="rows")
    apply(site, export(site.http).replace("0 1 * * *", "0 3 * * *"))
    assert [site.get(f"/monitors/{one}")["cron"] for one in ids] == ["0 3 * * *", "0 2 * * *"]
    refusal = plan(site, desk("monitors:", "  - {name: third, dataset: rows, cron: 0 6 * * 1}"), 422)
    assert problems(refusal) == [(4, '2 datasets are called "rows". Rename all but one.')]


def test_one_problem_with_the_last_project_leaves_the_first_unmade(site, names):
    names["pager.test"] = ["10.0.0.1"]
    site.dataset(tickets(3), "shop", name="rows")
    last = [
        "  shop:",
        "    audit_plans: [{size: 5, cron: 0 6 * * 1}, {size: 6, cron: 0 6 * * 1}]",
        "    monitors: [{dataset: rows, cron: 0 6 * * 1, connection: nowhere}]",
        "    webhooks:",
        "      - url: ${UNSET}",
        "      - url: ${PAGER_WEBHOOK}",
    ]
    found = problems(apply(site, desk(*HOOK) + "\n".join(last), 422))
    assert [line for line, _ in found] == [6, 7, 9, 10]
    assert found[2][1].startswith("The variable UNSET is not set")
    assert "private address" in found[3][1]
    site.get("/projects/desk", 404)


def test_a_webhook_keeps_its_address_until_its_variable_gives_another(site):
    apply(site, desk(*HOOK))
    unset = apply(site, desk(*HOOK), variables={"ROUTING_SLACK": ""})
    assert (unset["changes"], len(unset["notes"])) == ([], 1)
    plan(site, desk(*HOOK).replace("SLACK", "SLAKC"), 422)
    moved = apply(site, desk(*HOOK), variables={"ROUTING_SLACK": ADDRESSES["PAGER_WEBHOOK"]})
    assert moved["changes"][0]["details"] == ["address: the new value of ROUTING_SLACK"]
    assert [(one["name"], one["host"]) for one in site.get("/projects/desk/webhooks")["items"]] == [
        ("chat", "pager.test")
    ]


def test_a_file_adopts_the_webhook_that_already_has_its_address(site):
    made = site.post(site.project() + "/webhooks", {"url": ADDRESSES["ROUTING_SLACK"]})
    apply(site, desk(*HOOK))
    assert [(one["id"], one["name"]) for one in site.get("/projects/desk/webhooks")["items"]] == [(made["id"], "chat")]


@pytest.mark.parametrize(
    ("line", "removes"),
    [
        ("settings: {retention_days: 30}", "deleted after 30 days, starting with 2 now"),
        ("text_retention: {text_days: 45}", "erased from 1 decision now"),
        ("text_retention: {text_days: 0}", "erased from 3 decisions now"),
    ],
)
def test_a_shorter_retention_says_what_it_removes_and_needs_that_plan(site, line, removes):
    site.project()
    log(site, 1, 40, 50)
    planned, before = plan(site, desk(line)), export(site.http)
    assert removes in planned["changes"][0]["removes"]
    apply(site, desk(line), 409)
    assert export(site.http) == before
    apply(site, desk(line), fingerprint=planned["fingerprint"])
    assert export(site.http) != before


def test_a_plan_that_has_gone_stale_is_not_applied(site):
    site.project()
    file = desk("name: Desk", "settings: {retention_days: 100}")
    planned = plan(site, file)
    assert not any(change["removes"] for change in planned["changes"])
    site.call("PATCH", "/projects/desk/production/settings", 200, json={"retention_days": 365})
    assert "Plan again" in apply(site, file, 409, fingerprint=planned["fingerprint"])["detail"]
    assert site.get("/projects/desk")["name"] == "desk"
