import json

import pytest

from app.runs.asking import caches
from tests.jev_server import Response
from tests.team import jsonl, tickets


def exported(site, run):
    return site.page(f"/api/v1/runs/{run['id']}/cache.jsonl")


def test_a_run_survives_export_and_import_but_its_answers_stay_out_of_the_cache(site):
    rows = tickets(60) + tickets(2)
    del rows[3]["labels"]["team"]
    site.jev.fault = lambda call: call.state == rows[5]["state"] and Response(413)
    run = site.run(rows)
    site.set(jev_url=site.jev.url.replace("127.0.0.1", "localhost"))  # another endpoint, with nothing cached
    imported = site.upload("/projects/desk/runs/import", exported(site, run).encode(), name="Old run")
    assert (imported["name"], imported["rows"], imported["rows_rejected"]) == ("Old run", 62, 1)
    before, after = (site.get(f"/runs/{one['id']}/report", slice="meta.source") for one in (run, imported))
    for part in ("questions", "composite", "slices", "answered_by"):
        assert after[part] == before[part]
    assert after["usage"] | {"latency": 0} == before["usage"] | {"latency": 0}
    assert site.run(rows, model="jev-1.14.0")["calls"] == 59


def test_an_imported_run_says_what_needs_the_text(site):
    imported = site.upload("/projects/desk/runs/import", exported(site, site.run(tickets(3))).encode())
    path = f"/runs/{imported['id']}"
    assert site.get(path + "/rows")["items"][0]["state"] is None
    assert "no text" in site.get(path + "/rows", 422, text="ticket")["detail"]
    for action in ("repeat", "retry", "rescore"):
        assert "no text or dataset" in site.post(f"{path}/{action}", expect=409)["detail"]
    assert "holds no text" in site.page(path + "/rows", row=0)


@pytest.mark.slow
def test_a_broken_cache_is_refused_by_line_and_nothing_is_stored(site):
    lines = exported(site, site.run(tickets(3))).splitlines()
    lines[4] = lines[4][:30]
    refused = site.upload("/projects/desk/runs/import", "\n".join(lines).encode(), expect=422)
    assert [problem["line"] for problem in refused["problems"]] == [5]
    site.upload("/projects/desk/runs/import", jsonl(tickets(3)), expect=422)
    site.upload("/projects/desk/runs/import", b"", expect=422)
    assert site.get("/projects/desk/runs")["total"] == 1


def test_an_export_is_strict_ascii_json_whatever_the_state_or_answer_held(site):
    site.jev.answer = lambda state, questions: {"answers": {"urgent": {"noul": 0.9, "extra": float("nan")}}}
    run = site.run([{"state": "nul \0 half \ud800", "labels": {"urgent": True}, "meta": {"line": "a\u2028b"}}])
    text = exported(site, run)
    assert text.isascii()
    assert json.loads(text, parse_constant=lambda name: 1 / 0)["meta"] == {"line": "a\u2028b"}
    assert site.get(f"/runs/{run['id']}/rows")["items"][0]["state"] == "nul \0 half \ud800"


def test_an_interrupted_import_goes_on_where_it_stopped_and_counts_a_shared_call_once(site, monkeypatch, interrupted):
    run = site.run(tickets(5) + tickets(2))
    monkeypatch.setattr(caches, "ROWS_A_SAVE", 3)
    imported = site.upload("/projects/desk/runs/import", exported(site, run).encode())
    assert len([cursor for cursor in interrupted if "run" in cursor]) == 3
    before, after = (site.get(f"/runs/{one['id']}/report", slice="meta.source") for one in (run, imported))
    assert (after["questions"], after["slices"], after["usage"]["calls"]) == (before["questions"], before["slices"], 5)
