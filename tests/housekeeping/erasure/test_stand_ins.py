"""An erased row keeps nothing from which a guess at its text could be confirmed, and its runs go on pairing."""

import io
import re

import numpy as np
import pytest
from sqlalchemy import delete, select

from app.core.db.engine import transaction
from app.core.db.tables.erasures import Erasure, ErasureKind
from app.core.db.tables.runs import Answer, RunArrays
from app.housekeeping.erasure import stand_ins
from jevboard.formats.hashes import pairing_hash
from tests.housekeeping.erasure.people import NAME
from tests.housekeeping.removal.traces import holders_of, places_with, traces_of
from tests.team import QUESTIONS, jsonl, plausible, tickets

LENGTH, TOKENS = 131_313, 424_243
RULES = {
    "team": {"rules": [{"any": ["billing"], "then": "billing"}], "default": "tech"},
    "urgent": {"rules": [{"any": ["urgent"], "then": True}], "default": False},
    "mood": {"rules": [{"any": ["high"], "then": "high"}], "default": "low"},
}


def with_a_long_row(site, count=120):
    """Row 3 is the person's. Its length and its number of tokens are like no other number."""
    rows = tickets(count)
    rest = rows[3]["state"].removeprefix("ticket")
    rows[3]["state"] = f"{NAME}-".ljust(LENGTH - len(rest), "x") + rest
    site.jev.answer = lambda state, questions: (
        plausible()(state, questions) | {"usage": {"input_tokens": TOKENS if NAME in state else 100}}
    )
    return rows


def numbers(*values):
    return [form for one in values for form in (str(one), f"{one:,}", one.to_bytes(4, "little"))]


def verdict(site, run, **params):
    judged = site.get(f"/runs/{run['id']}/verdict", **params)
    return judged["cases"], judged["jev_correct"], judged["baseline_correct"]


def erase(site, path="/projects/desk/erasures"):
    site.post(path, {"text": NAME})
    site.work()


def states(site, run):
    return [row["state_hash"] for row in site.get(f"/runs/{run['id']}/rows", limit=200)["items"]]


@pytest.mark.slow
def test_no_hash_length_token_count_cache_key_or_fingerprint_is_left(site, interrupted):
    rows = with_a_long_row(site)
    first, second = site.run(rows), site.run(rows[::-1], fresh=True)
    site.publish(site.run(tickets(120, 500)), target_accuracy=0.8)
    site.post("/projects/desk/checks", {"run_id": first["id"], "rule": "running"})
    site.call("PUT", f"/runs/{first['id']}/rows/3/note", 200, json={"question": "team", "kind": "label_noise"})
    site.call("DELETE", f"/datasets/{first['dataset_id']}/rows/5", 200)
    change = {"question": "urgent", "label": not rows[7]["labels"]["urgent"], "reason": "Reread"}
    rescored = site.finish(site.post(f"/runs/{first['id']}/rows/7/label", change)["id"])
    imported = site.upload("/projects/desk/runs/import", site.page(f"/api/v1/runs/{first['id']}/cache.jsonl").encode())
    ours = site.upload("/projects/desk/baselines/import", jsonl(rows), name="Ours")["id"]
    reworded = QUESTIONS | {"urgent": {"kind": "noul", "instructions": "Is it pressing?"}}
    deleted = site.run(rows[3:4], reworded)
    site.call("DELETE", f"/datasets/{deleted['dataset_id']}", 204)
    with transaction() as session:
        packed = session.scalars(select(RunArrays.data).where(RunArrays.name.startswith("counts")))
        abouts = b"".join(np.load(io.BytesIO(data))["about"].tobytes() for data in packed)
        keyed = len(session.scalars(select(Answer.id).where(Answer.key.is_not(None))).all())
    published = site.get("/projects/desk/thresholds.json")["provenance"]["states"].encode()
    fingerprints = set(re.findall(rb"[0-9a-f]{16}", abouts)) - {published}
    traces = *traces_of(rows[3]["state"]), *numbers(LENGTH, TOKENS), *fingerprints
    assert len(places_with(*traces)) >= 10
    compared = site.get("/compare", a=first["id"], b=second["id"])

    interrupted.clear()
    erase(site)
    assert places_with(*traces) == set()
    assert holders_of(pairing_hash(rows[3]["state"])) == set()
    with transaction() as session:  # three answers for each of two runs, and one for the run that was deleted
        assert keyed - len(session.scalars(select(Answer.id).where(Answer.key.is_not(None))).all()) == 7
    assert len({*states(site, first), *states(site, second), *states(site, rescored), *states(site, imported)}) == 120
    assert site.get("/compare", a=first["id"], b=second["id"]) == compared
    assert [verdict(site, run, baseline_id=ours)[2] for run in (first, second, imported)] == [120, 120, 120]
    assert site.get(f"/runs/{first['id']}/rows/3")["questions"]["team"]["miss"] == "label_noise"
    assert site.http.get(f"/datasets/{first['dataset_id']}").status_code == 200


def test_an_emptied_row_keeps_its_notes_and_its_pairing_until_the_last_copy_goes(site):
    rows = tickets(6)
    emptied, copy = site.run(rows), site.run(rows[:4])
    for at in (3, 5):
        note = {"question": "team", "kind": "label_noise", "note": f"About row {at}"}
        site.call("PUT", f"/runs/{emptied['id']}/rows/{at}/note", 200, json=note)
    erase(site, f"/datasets/{emptied['dataset_id']}/erasures")
    assert site.get(f"/runs/{copy['id']}/rows/3")["questions"]["team"]["note"] == "About row 3"
    assert set(states(site, copy)) < set(states(site, emptied))
    assert places_with("About row 5", *traces_of(rows[5]["state"])) == set()
    assert site.finish(site.post(f"/runs/{copy['id']}/repeat", {})["id"])["calls"] == 1  # to learn the version

    site.call("DELETE", f"/datasets/{copy['dataset_id']}", 204)
    site.work()
    assert places_with("About row 3", *traces_of(rows[3]["state"])) == set()
    assert site.get("/projects/desk/erasures")["total"] == 1


@pytest.mark.slow
def test_rows_that_an_earlier_release_erased_lose_their_hashes_and_no_row_crosses_a_seal(site, monkeypatch):
    run = site.run(rows := tickets(160))
    dataset = f"/datasets/{run['dataset_id']}"
    site.post(dataset + "/seal", {"share": 0.5})
    shown = [row["position"] for row in site.get(f"/runs/{run['id']}/rows", limit=200)["items"]]
    hidden = min(set(range(160)) - set(shown))
    looked = site.post("/projects/desk/erasures", {"text": f"ticket {hidden}", "dry_run": True}, 200)
    assert [(one["state"], one["after"]) for one in looked["examples"]] == [("[sealed]", "")]
    with monkeypatch.context() as earlier:
        earlier.setattr(stand_ins, "without_a_copy", lambda session, project, states: states[:0])
        erase(site, dataset + "/erasures")
    traces = [trace for row in rows for trace in traces_of(row["state"])]
    assert "dataset_rows.state_hash" in places_with(*traces)

    with transaction() as session:
        session.add(Erasure(project_id=1, kind=ErasureKind.LEFTOVERS, author="upgrade"))
    site.work()
    assert places_with(*traces) == set()
    assert [row["position"] for row in site.get(f"/runs/{run['id']}/rows", limit=200)["items"]] == shown


def test_rules_are_never_scored_on_erased_text(site):
    rows = tickets(30)
    rows[3]["meta"]["customer"] = NAME
    run = site.run(rows)
    earlier = site.post("/projects/desk/baselines", {"name": "Earlier", "questions": RULES})["id"]
    before = verdict(site, run, baseline_id=earlier)
    with transaction() as session:  # as if nobody had looked at the verdict yet
        session.execute(delete(RunArrays).where(RunArrays.name.startswith("baseline")))
    erase(site)
    between = site.post("/projects/desk/baselines", {"name": "Between", "questions": RULES})["id"]
    assert (before[0], verdict(site, run, baseline_id=between)[0]) == (30, 29)

    erase(site, f"/datasets/{run['dataset_id']}/erasures")
    later = site.post("/projects/desk/baselines", {"name": "Later", "questions": RULES})["id"]
    assert verdict(site, run, baseline_id=earlier) == before
    assert "that of most rows has been erased" in site.page(f"/runs/{run['id']}/verdict")
    site.get(f"/runs/{run['id']}/verdict", 409, baseline_id=later)
    assert "Ready to run" not in site.page(f"/datasets/{run['dataset_id']}")
