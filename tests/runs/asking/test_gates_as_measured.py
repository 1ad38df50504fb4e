"""A file says which version to ask for and which measure to read, so that it is applied as it was measured."""

import json

import pytest

import jevboard
from jevboard.evals.applying import decide, on_its_measures
from jevboard.evals.contract import asks_same_model, model_to_ask
from jevboard.formats.cache_outcomes import read_cache, score_cache
from jevboard.formats.rows import LabeledRow
from tests.jev_server import Response
from tests.team import QUESTIONS, plausible, tickets

VERSION = "jev-1.14.0"
TEAM = {"team": {"type": "choice", "instructions": "Which team?", "criteria": {"billing": None, "tech": None}}}
UNKNOWN = Response(400, {"detail": {"error_type": "api_usage_error", "message": "Unknown model"}})


def rows(count):
    return [row | {"labels": {"team": row["labels"]["team"]}} for row in tickets(count)]


def published(site, run):
    site.publish(run, target_accuracy=None, max_escalation=0.5, guard="none", force=True)
    return site.get("/projects/desk/thresholds.json")


def asked_for(jev):
    return [call.body["model"] for call in jev.calls]


def library_run(jev, count, **options):
    provider = jevboard.TypeSafeProvider("key", base_url=jev.url)
    return jevboard.run([LabeledRow(row["state"], row["labels"]) for row in rows(count)], TEAM, provider, **options)


def lacking_confidence(lacks):
    """Each answer has a top probability, which is above any confidence that it has."""

    def answer(state, questions):
        body = plausible()(state, questions)
        team = body["answers"]["team"]
        team["probabilities"] = {team["choice"]: round((1 + team["confidence"]) / 2, 3)}
        if lacks(int(state.split()[1])):
            del team["confidence"]
        return body

    return answer


def test_one_of_a_runs_own_calls_tries_the_versions_name_and_the_file_asks_for_it(site):
    run = site.run(rows(60), {"team": QUESTIONS["team"]})
    file = published(site, run)

    assert sorted(asked_for(site.jev)) == [VERSION] + ["jev-latest"] * 59
    assert (run["pinned_model"], model_to_ask(file), file["model"]) == (VERSION, VERSION, "jev-latest")
    assert [asks_same_model(file, name) for name in ("jev-latest", "a/jev-1.14", "jev-1.15.0")] == [True, True, False]
    cached = site.run(rows(60), {"team": QUESTIONS["team"]})
    assert (cached["calls"], cached["pinned_model"]) == (1, VERSION)


def test_a_name_that_is_no_longer_taken_is_not_published(site):
    assert site.run(rows(3), TEAM)["pinned_model"] == VERSION
    site.jev.fault = lambda call: UNKNOWN if call.body["model"] == VERSION else None
    run = site.run(rows(60), TEAM, fresh=True)

    assert (run["calls"], run["rows_unanswered"], run["pinned_model"]) == (60, 0, None)
    assert model_to_ask(published(site, run)) == "jev-latest"


@pytest.mark.parametrize(
    ("response", "tries"),
    [
        (UNKNOWN, 1),
        (Response(403, {"error": "This key may not use that model"}), 1),
        (Response(200, {"model": "other-2", "answers": {"team": {"choice": "tech", "confidence": 0.01}}}), 1),
        (Response(503, headers={"retry-after-ms": "1"}), 3),
    ],
)
def test_a_gateway_that_does_not_take_the_name_costs_no_row(jev, response, tries, monkeypatch):
    monkeypatch.setattr("jevboard.jev.caller.backoff", lambda failures: 0)
    jev.fault = lambda call: response if call.body["model"] == VERSION else None
    outcomes = score_cache(library_run(jev, 8)).outcomes

    assert (outcomes.source.versions, outcomes.source.pinned) == ([VERSION], None)
    assert outcomes.columns["team"].value.min() >= 0.3
    assert (asked_for(jev).count(VERSION), len(jev.paid)) == (tries, 8)


def test_a_cache_file_remembers_that_the_name_is_taken_through_a_rerun_and_an_import(site, tmp_path):
    for _ in range(2):
        library_run(site.jev, 5, cache_path=(cache := tmp_path / "run.jsonl"))
        with cache.open("rb") as file:
            assert read_cache(file).outcomes.source.pinned == VERSION
    site.project()
    assert site.upload("/projects/desk/runs/import", cache.read_bytes())["pinned_model"] == VERSION


@pytest.mark.parametrize(
    ("lacks", "unanswered", "on_probability"), [(lambda row: True, 0, ["team"]), (lambda row: row % 3 == 0, 30, None)]
)
def test_a_gate_has_one_measure_and_acts_on_the_rows_that_it_counted(site, lacks, unanswered, on_probability):
    site.jev.answer = lacking_confidence(lacks)
    run = site.run(rows(90), TEAM)
    file = published(site, run)
    decisions = [decide(file, site.jev.answer(row["state"], TEAM)) for row in rows(90)]

    assert (run["rows_unanswered"], file["provenance"].get("topProbability")) == (unanswered, on_probability)
    assert sum(each.reason == "unanswered" for each in decisions) == unanswered
    assert sum(each.act for each in decisions) == file["provenance"]["gates"]["team"]["covered"] > 0
    outcomes = score_cache(library_run(site.jev, 90)).outcomes
    assert (list(outcomes.source.substituted) or None) == on_probability

    other = json.loads(json.dumps(file))
    other["provenance"]["topProbability"] = [] if on_probability else ["team"]
    assert [on_its_measures(each, outcomes).unanswered("team").sum() for each in (file, other)] == [unanswered, 90]


def test_a_retry_asks_again_for_the_answers_that_lacked_a_confidence(site):
    site.jev.answer = lacking_confidence(lambda row: row < 2)
    run = site.run(rows(5), TEAM)
    site.jev.answer = plausible()
    retried = site.finish(site.post(f"/runs/{run['id']}/retry")["id"])
    assert (run["rows_unanswered"], retried["rows_unanswered"], retried["calls"]) == (2, 0, 2)


@pytest.mark.parametrize(
    "response",
    [
        Response(403, b"<html>Blocked</html>"),
        Response(200, {"answers": {}}),
        Response(200, {"answers": {"team": {"choice": "no option", "confidence": 1}}}),
        Response(200, {"model": "jev-0.9.0", "answers": {"team": {"choice": "no option", "confidence": 1}}}),
    ],
)
def test_a_short_run_with_no_usable_answer_fails_and_resuming_asks_its_rows_again(site, response):
    site.jev.fault = lambda call: response
    run = site.finish(site.start(rows(3), TEAM), "failed")
    assert run["error"].startswith("No row got a usable answer (the first: ")

    site.jev.fault = lambda call: None
    site.post(f"/runs/{run['id']}/resume", expect=200)
    run = site.finish(run["id"])
    assert (run["rows_done"], run["rows_unanswered"], run["answered_by"]) == (3, 0, [site.jev.version])
