import pytest

from jevboard.jev.demo import DEMO_ALIAS
from tests.experiments.workbench.steps import BETTER, MIX_UP, board, first_run, reworded_run, rows
from tests.team import jsonl


def preview(site, run_id, **goal):
    return site.post("/projects/desk/thresholds/preview", {"run_id": run_id, "target_accuracy": 0.85} | goal, 200)


def asked(site, since):
    return {call.state for call in site.jev.calls[since:]}


@pytest.mark.slow
def test_sealed_rows_are_never_asked_shown_or_scored_until_they_are_opened(site):
    first = first_run(site)
    path = f"/datasets/{first['dataset_id']}"
    seal = site.post(path + "/seal", {"share": 0.5})
    site.post(path + "/seal", expect=409)
    assert (seal["rows"] + seal["open_rows"], seal["scored_before"], 100 < seal["rows"] < 200) == (300, 1, True)

    site.post(f"/runs/{first['id']}/trials", BETTER)
    site.work()
    winner = reworded_run(site, first)
    open_states = asked(site, 300)
    assert winner["rows"] == len(open_states) == seal["open_rows"]
    assert {row["state"] for row in site.get(f"/runs/{first['id']}/workbench/mix-up", **MIX_UP)["rows"]} <= open_states
    assert [one["rows"] for one in board(site, first)["items"]] == [seal["open_rows"]] * 2
    row = site.get(f"/runs/{winner['id']}/rows", question="team")["items"][0]
    change = {"question": "team", "label": "(none of these)", "reason": "Reread"}
    winner = site.finish(site.post(f"/runs/{winner['id']}/rows/{row['position']}/label", change)["id"])
    assert winner["rows"] == seal["open_rows"]

    calls = len(site.jev.calls)
    opening = site.post(path + "/openings", {"run_id": winner["id"]})
    sealed = site.finish(opening["run_id"])
    assert (sealed["part"], sealed["calls"], asked(site, calls) & open_states) == ("sealed", seal["rows"], set())
    assert site.post(path + "/openings", {"run_id": winner["id"]}, 200) == opening
    assert board(site, first)["total"] == 2
    site.get(f"/runs/{sealed['id']}/workbench", 409)
    site.post(f"/runs/{sealed['id']}/repeat", expect=409)
    assert "keep its promise" in str(preview(site, winner["id"], certify=0.95)["cautions"])
    assert "keep its promise" not in str(preview(site, sealed["id"], certify=0.95)["cautions"])

    assert "Send force" in site.post(path + "/openings", {"run_id": first["id"]}, 409)["detail"]
    second = site.post(path + "/openings", {"run_id": first["id"], "force": True})
    site.finish(second["run_id"])
    site.call("DELETE", f"/runs/{second['run_id']}", 204)
    assert [one["run_id"] for one in site.get(path + "/openings")["items"]] == [None, sealed["id"]]
    assert "opened for 2 wordings" in str(site.publish(sealed, target_accuracy=0.85, certify=0.95)["warnings"])
    assert [entry["action"] for entry in site.get("/audit")["items"]].count("dataset.seal_opened") == 2


def test_a_seal_follows_the_state_into_added_rows_until_it_is_lifted(site):
    first = first_run(site, 120)
    path = f"/datasets/{first['dataset_id']}"
    assert "too few" in site.post(path + "/seal", {"share": 0.2}, 422)["detail"]
    seal = site.post(path + "/seal", {"share": 0.5})
    site.upload(path + "/rows", jsonl(rows(120)))
    assert site.get(path + "/seal")["rows"] == 2 * seal["rows"]
    new = {key: first[key] for key in ("dataset_id", "question_set_id")}
    assert site.post("/projects/desk/runs/estimate", new, 200)["rows"] == 2 * seal["open_rows"]

    site.call("DELETE", path + "/seal", 204)
    site.get(path + "/seal", 404)
    assert site.post("/projects/desk/runs", new)["rows"] == 240


@pytest.mark.slow
def test_publishing_says_how_many_wordings_saw_the_rows(site):
    first = first_run(site, 150)
    site.finish(site.post(f"/runs/{first['id']}/repeat", {"fresh": True})["id"])
    site.finish(site.post(f"/runs/{first['id']}/repeat", {"model": DEMO_ALIAS})["id"])
    mistyped = site.post(f"/runs/{first['id']}/repeat", {"model": "mistyped"})
    site.post(f"/runs/{mistyped['id']}/cancel", expect=200)
    assert preview(site, first["id"])["tries"] == 1

    rival = reworded_run(site, first)
    caches = [site.http.get(f"/api/v1/runs/{run['id']}/cache.jsonl").content for run in (first, rival)]
    site.call("DELETE", f"/runs/{rival['id']}", 204)
    assert preview(site, first["id"])["tries"] == 2
    assert "2 wordings or models have been tried" in site.page(f"/runs/{first['id']}/publish", target_accuracy=85)
    imported = [site.upload("/projects/desk/runs/import", cache)["id"] for cache in caches]
    assert preview(site, imported[0])["tries"] == 2
