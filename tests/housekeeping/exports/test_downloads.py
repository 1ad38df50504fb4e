import io
import json

import numpy as np
import pytest

from app.core.db.engine import transaction
from app.core.db.tables.runs import Run
from app.core.jobs import exports
from app.core.kit import batches
from app.core.settings import settings
from app.experiments.baselines.choosing import default_baseline
from app.experiments.baselines.predictions import guesser
from app.housekeeping.exports import caches, rows
from app.runs.asking.columns import outcomes_of
from app.runs.asking.details import details_at, fit_of
from app.runs.rows.views import row_views
from jevboard.formats.cache_outcomes import read_cache
from tests.jev_server import Response
from tests.team import QUESTIONS, plausible, tickets

ODD = '=1+1 "é", \u2028\x00\ud800 \\ : {x}\n'


def awkward_run(site):
    """Its rows have odd text, gaps, refusals, notes, a correction, and answers from one, two and three calls."""
    labeled = [row | {"state": {"text": row["state"], "n": n}} if n % 2 else row for n, row in enumerate(tickets(30))]
    labeled[1]["state"]["more"] = labeled[2]["meta"]["note"] = ODD
    labeled[3]["meta"] = {"nested": {"a": [1, 2.5e-9, None, True, {}, []]}, "big": 10**30}
    labeled[4]["labels"] = {}
    del labeled[5]["labels"]["team"], labeled[6]["labels"]["mood"]

    def answer(state, questions):
        text = state["text"] if isinstance(state, dict) else state
        body, number = plausible()(text, questions), int(text.split()[1])
        for one in body["answers"].values():
            one |= {7: {"extra": float("nan")}, 8: {"extra": ODD}, 9: {"noul": 7}}.get(number, {})
        return {"answers": body["answers"]} if number == 10 else body

    site.jev.answer = answer
    site.jev.fault = lambda call: "ticket 11 " in str(call.state) and Response(400, {"detail": "No."})
    site.run(labeled[:14], {"mood": QUESTIONS["mood"]})
    site.run(labeled[12:20], {"urgent": QUESTIONS["urgent"]})
    run = f"/runs/{site.run(labeled)['id']}"
    miss = site.get(run + "/rows", question="team", outcome="wrong")["items"][0]["position"]
    site.call("PUT", f"{run}/rows/{miss}/note", 200, json={"question": "team", "kind": "model_error", "note": "Hm"})
    return site.finish(
        site.post(
            run + "/rows/20/label",
            {"question": "urgent", "label": not labeled[20]["labels"]["urgent"], "reason": "Reread"},
        )["id"]
    )["id"]


def test_the_quick_way_to_write_plain_rows_gives_the_same_text_as_the_general_one(site):
    run_id = awkward_run(site)
    with transaction() as session:
        run = session.get_one(Run, run_id)
        outcomes = outcomes_of(session, run)
        guess = guesser(session, run, default_baseline(session, run), outcomes)
        table = rows.PlainRows(session, run, outcomes, guess).lines(outcomes.position)
        cache = caches.PlainRows(session, run).lines(range(30))

        assert 20 < len(table) < 30
        assert table == {row.position: rows.line_of(run, row) for row in row_views(session, run, list(table), guess)}
        assert 20 < len(cache) < 30
        details = details_at(session, run, list(cache), fit_of(run))
        assert cache == {position: caches.lines_of(run, row) for position, row in details.items()}


@pytest.mark.parametrize("long_from", [30_000, 12_000])
def test_rows_are_read_in_their_stored_order_within_a_bound_on_memory_and_written_in_the_order_asked(long_from):
    positions = np.random.default_rng(0).permutation(30_000)
    long, pages, held = set(positions[long_from:].tolist()), [], []

    def lines_at(page):
        if not pages or page[0] < pages[-1][-1]:  # another pass over the table
            held.append(0)
        pages.append(page)
        lines = {at: str(at).ljust(2000 if at in long else 0) for at in page.tolist() if at != 7}
        held[-1] += sum(map(len, lines.values()))
        return lines

    written = [int(line) for line in rows.in_order(positions, lines_at, held=2_000_000)]
    assert written == [at for at in positions.tolist() if at != 7]
    assert max(held) < 7_000_000
    assert len(held) == 3 or long


@pytest.mark.parametrize("path", ["/runs/1/rows.csv", "/runs/1/cache.jsonl", "/datasets/1/rows.jsonl"])
def test_an_interrupted_export_goes_on_where_it_stopped_and_leaves_no_file(site, path, monkeypatch, request):
    site.run(tickets(7))
    whole = site.http.get("/api/v1" + path).raise_for_status().content
    monkeypatch.setattr(exports, "SAVE_SECONDS", 0)
    monkeypatch.setattr(batches, "MOST_ITEMS", 3)
    cursors = request.getfixturevalue("interrupted")
    assert site.http.get("/api/v1" + path).content == whole
    assert len(cursors) == 3
    assert list((settings().data_dir / "jobs").iterdir()) == []
    job = site.get("/projects/desk/jobs")["items"][0]
    assert (job["kind"], job["state"], job["done"], job["result"]) == ("export", "done", 7, {"bytes": len(whole)})


def test_a_filter_that_the_job_refuses_is_still_a_422(site):
    site.run(tickets(3))
    assert "no question 'nope'" in site.get("/runs/1/rows.csv", 422, question="nope")["detail"]
    assert json.loads(site.page("/api/v1/runs/1/rows.jsonl", text="ticket 1 "))["position"] == 1
    assert list((settings().data_dir / "jobs").iterdir()) == []


def test_an_exported_cache_keeps_the_version_that_files_made_from_it_should_ask_for(site):
    run = site.run(tickets(5))
    exported = site.http.get(f"/api/v1/runs/{run['id']}/cache.jsonl").content
    assert read_cache(io.BytesIO(exported)).outcomes.source.pinned == run["pinned_model"] == site.jev.version
