import csv
import html
import io
import json
import re

import pytest

from app.core.db.tables.runs import RunArrays
from tests.databases import reads_of
from tests.jev_server import Response
from tests.team import QUESTIONS, tickets

# state: (gold team, answer, confidence, gold urgent, P(yes), source)
CASES = {
    "Refund me": ("billing", "billing", 0.9, True, 0.95, "email"),
    "=1+1 crash": ("tech", "billing", 0.6, False, 0.05, "chat"),
    "Straße outage": ("tech", "billing", 0.8, True, 0.4, "chat"),
    "refused": ("tech", None, None, False, None, "email"),
    "invoice": ("billing", "billing", 0.58, None, None, "email"),
}


@pytest.fixture
def run(site):
    def answer(state, questions):
        _, choice, confidence, _, yes, _ = CASES[state]
        team = {"choice": choice, "confidence": confidence, "probabilities": {"tech": 0.1, "billing": 0.9}}
        return {"answers": {"team": team, "urgent": {"noul": yes}}, "usage": {"input_tokens": 7}}

    site.jev.answer, site.jev.fault = answer, lambda call: call.state == "refused" and Response(413)
    rows = [
        {"state": state, "labels": {"team": team, "urgent": urgent}, "meta": {"source": source}}
        for state, (team, _, _, urgent, _, source) in CASES.items()
    ]
    return f"/runs/{site.run(rows, {qid: QUESTIONS[qid] for qid in ('team', 'urgent')})['id']}"


def positions(site, run, **filters):
    return [row["position"] for row in site.get(run + "/rows", **filters)["items"]]


def test_filters_pick_rows_and_the_most_confident_misses_come_first(site, run):
    for filters, expected in [
        ({}, [2, 1, 3, 0, 4]),
        ({"order": "position", "limit": 2, "offset": 3}, [3, 4]),
        ({"question": "urgent"}, [2, 3, 1, 0]),
        ({"question": "team", "outcome": "right"}, [0, 4]),
        ({"outcome": "unanswered"}, [3]),
        ({"case": "wrong"}, [2, 1, 3]),
        ({"question": "team", "min_confidence": 0.6, "max_confidence": 0.8}, [2, 1]),
        ({"question": "team", "gold": "tech", "predicted": "billing"}, [2, 1]),
        ({"question": "team", "gold": "nobody"}, []),
        ({"question": "urgent", "min_yes": 0.4}, [2, 0]),
        ({"question": "urgent", "gold": "no", "outcome": "scored"}, [1]),
        ({"question": "team", "bin": 29, "bins": 50}, [4]),
        ({"slice": "meta.source", "slice_value": "email"}, [3, 0, 4]),
        ({"text": "STRASSE"}, [2]),
    ]:
        assert positions(site, run, **filters) == expected, filters
    assert "no question 'tema'" in site.get(run + "/rows", 422, question="tema")["detail"]
    assert "single question" in site.get(run + "/rows", 422, gold="tech")["detail"]


def test_a_row_shows_its_answer_its_call_and_the_baseline(site, run):
    row = site.get(run + "/rows/1")
    assert (row["state"], row["meta"], row["input_tokens"]) == ("=1+1 crash", {"source": "chat"}, 7)
    assert row["seconds"] > 0
    team = row["questions"]["team"]
    assert [team[key] for key in ("gold", "predicted", "outcome", "confidence")] == ["tech", "billing", "wrong", 0.6]
    assert (team["probabilities"], team["baseline"]) == ({"billing": 0.9, "tech": 0.1}, "tech")
    rules = {"team": {"rules": [], "default": "billing"}, "urgent": {"rules": [], "default": True}}
    site.post("/projects/desk/baselines", {"name": "always", "questions": rules})
    assert site.get(run + "/rows/1")["questions"]["team"]["baseline"] == "billing"
    site.get(run + "/rows/5", 404)


def test_exports_follow_the_filters_and_hold_no_formula(site, run):
    lines = site.page(f"/api/v1{run}/rows.jsonl", outcome="wrong").splitlines()
    assert [json.loads(line) for line in lines] == site.get(run + "/rows", outcome="wrong")["items"]
    table = list(csv.DictReader(io.StringIO(site.page(f"/api/v1{run}/rows.csv", outcome="wrong").lstrip("\ufeff"))))
    assert [(line["row"], line["state"], line["team.predicted"]) for line in table] == [
        ("3", "Straße outage", "billing"),
        ("2", "'=1+1 crash", "billing"),
    ]


def test_an_export_reads_the_whole_runs_columns_once_however_many_pages_it_has(site, run, monkeypatch):
    whole = site.page(f"/api/v1{run}/rows.csv")
    monkeypatch.setattr("app.data.datasets.rows.PAGE_ROWS", 2)
    reads = reads_of(RunArrays)
    assert site.page(f"/api/v1{run}/rows.csv") == whole
    assert len(reads) == 1


@pytest.mark.slow
def test_every_count_on_the_report_and_the_slices_opens_that_many_rows(site):
    rows = tickets(150)
    del rows[4]["labels"]["mood"]
    site.jev.fault = lambda call: call.state == rows[9]["state"] and Response(413)
    run = f"/runs/{site.run(rows)['id']}"
    links = set()
    for question in ("_row", *QUESTIONS):
        for page in (site.page(run, question=question, bins=7), site.page(run + "/slices", question=question)):
            links |= set(re.findall(rf'<a href="({run}/rows\?[^"]+)"[^>]*>(\d+)</a>', page))
    assert len(links) > 80
    for href, count in links:
        assert site.http.get("/api/v1" + html.unescape(href) + "&limit=1").json()["total"] == int(count), href


@pytest.mark.slow
def test_pages_stay_small_with_twenty_thousand_rows_and_as_many_slices(site):
    rows = [row | {"meta": {"id": number}} for number, row in enumerate(tickets(100) * 200)]
    run = f"/runs/{site.run(rows)['id']}"
    for path in (run, run + "/slices", run + "/rows?slice=meta.id&offset=15000", run + "/rows?row=12345"):
        assert len(site.page(path)) < 120_000, path


def test_a_note_stays_with_its_row_in_the_next_run(site, run):
    note = {"question": "team", "kind": "label_noise", "note": "It mentions a charge"}
    site.call("PUT", run + "/rows/1/note", 200, json=note)
    later = f"/runs/{site.finish(site.post(run + '/repeat', {'fresh': True})['id'])['id']}"
    team = site.get(later + "/rows/1")["questions"]["team"]
    assert (team["miss"], team["note"]) == ("label_noise", "It mentions a charge")
    site.call("PUT", later + "/rows/1/note", 200, json={"question": "team", "kind": None})
    assert site.get(run + "/rows/1")["questions"]["team"]["miss"] is None
    site.call("PUT", run + "/rows/4/note", 422, json=note | {"question": "urgent"})


def relabel(site, run, position, label, question="team", expect=201):
    change = {"question": question, "label": label, "reason": "Read it again"}
    return site.post(f"{run}/rows/{position}/label", change, expect)


def test_correcting_a_label_rescores_with_no_call_and_counts_a_change_toward_the_model(site, run):
    before, calls = site.get(run + "/report"), len(site.jev.calls)
    rescored = relabel(site, run, 1, " Billing")
    assert (rescored["status"], rescored["kind"], rescored["dataset_version"]) == ("done", "rescore", 2)
    assert (rescored["calls"], rescored["rows_rejected"], len(site.jev.calls)) == (0, 1, calls)
    report = site.get(f"/runs/{rescored['id']}/report")
    assert (before["questions"]["team"]["accuracy"], report["questions"]["team"]["accuracy"]) == (0.5, 0.75)
    (effect,) = report["relabel_effects"]
    assert (report["relabeled"], effect["name"], effect["now"]["value"], effect["before"]["value"]) == (
        1,
        "team",
        0.75,
        0.5,
    )
    assert positions(site, f"/runs/{rescored['id']}", relabeled=True) == [1]
    assert site.get(run + "/report") == before
    (correction,) = site.get(f"/datasets/{rescored['dataset_id']}/corrections")["items"]
    assert (correction["author"], correction["reason"]) == ("admin (token)", "Read it again")

    again = site.finish(site.post(f"/runs/{rescored['id']}/repeat", {"fresh": True})["id"])
    assert site.get(f"/runs/{again['id']}/report")["relabeled"] == 1


def test_a_change_away_from_the_model_or_one_that_is_undone_is_not_counted(site, run):
    for position, label in [(0, "tech"), (1, "billing"), (1, "tech"), (0, "billing")]:
        run = f"/runs/{relabel(site, run, position, label)['id']}"
        assert site.get(run + "/report")["relabeled"] == ((position, label) == (1, "billing"))
    assert site.page("/projects/desk/runs").count("rescored 4 times") == 1


def test_a_correction_that_cannot_be_made_changes_nothing(site, run):
    assert "billing" in str(relabel(site, run, 1, "biling", expect=422))
    relabel(site, run, 1, "tech", expect=409)
    relabel(site, run, 1, "", expect=422)
    relabel(site, run, 9, "tech", expect=404)
    unfinished = f"/runs/{site.post(run + '/repeat')['id']}"
    relabel(site, unfinished, 1, "billing", expect=404)
    assert site.get(f"/datasets/{site.get(run)['dataset_id']}")["version"] == 1


def test_slices_open_on_a_category_and_single_rows_are_no_finding(site):
    rows = [row | {"meta": {"id": number, "same": 1} | row["meta"]} for number, row in enumerate(tickets(200))]
    path = f"/runs/{site.run(rows)['id']}/slices"
    assert '<option value="meta.source" selected' in site.page(path)
    by_id = site.page(path, by="meta.id")
    assert "None of the 200 slices has the 10 rows" in by_id
    assert "lower" not in by_id


def test_every_slice_has_a_name_of_its_own_that_opens_its_rows(site):
    values = [None, "unknown", "unknown", *[""] * 3, *[True] * 4, *[["a"]] * 5, *[" "] * 6]
    run = site.run([row | {"meta": {"from": value}} for row, value in zip(tickets(21), values, strict=True)])
    path = f"/runs/{run['id']}"
    slices = site.get(path + "/report", slice="meta.from")["slices"]
    sizes = {one["slice"]: one["n"] for one in slices if one["question"] == "team"}
    assert sizes == {"(no value)": 1, "unknown": 2, "(empty)": 3, "true": 4, '["a"]': 5, '" "': 6}
    for name, size in sizes.items():
        assert f"<b>{size} row" in site.page(path + "/rows", slice="meta.from", slice_value=name), name
    for spelled, size in (sizes | {"": 3, "True": 4, "nobody": 0}).items():
        assert site.get(path + "/rows", slice="meta.from", slice_value=spelled)["total"] == size, spelled
