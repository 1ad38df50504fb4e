"""A removed row leaves a hole: no other row moves, and all that comes later passes over it."""

import pytest

from tests.data.datasets.steps import rows_of
from tests.data.datasets.test_corrections import assert_census_is_of_the_rows, correct
from tests.monitoring.monitors.watching import PICKED_ON, append, monitor, published, tick
from tests.runs.rescoring.test_rescoring import correct as relabel
from tests.runs.rescoring.test_rescoring import readings, stored_rows
from tests.team import jsonl, tickets


def remove(site, dataset_id, position, expect=200):
    return site.call("DELETE", f"/datasets/{dataset_id}/rows/{position}", expect)


def positions(site, path, **params):
    return [row["position"] for row in site.get(path + "/rows", **params)["items"]]


def test_the_other_rows_keep_their_positions_and_earlier_versions_keep_the_row(site):
    rows = tickets(6)
    rows[1] |= {"state": "x" * 125_000, "meta": {"only": "here"}}
    made = site.dataset(rows)
    path = f"/datasets/{made}"
    correct(site, made, 2, "team", "sales")
    assert [remove(site, made, position)["rows"] for position in (5, 1, 2)] == [5, 4, 3]
    assert_census_is_of_the_rows(site, made)
    assert site.get(path + "/summary")["near_budget"] == []
    assert "has been removed" in remove(site, made, 1, 404)["detail"]
    correct(site, made, 2, "team", "tech", 404)

    twin = rows[4] | {"labels": {"team": "sales"}}
    added = site.upload(path + "/rows", jsonl([twin, rows[1]]))
    assert "already had the text of 1 row" in str(added["warnings"])
    assert rows_of(site, made) == [rows[0], rows[3], rows[4], twin, rows[1]]
    assert rows_of(site, made, version=1) == rows
    assert [positions(site, path, limit=2, offset=offset) for offset in (0, 2, 4)] == [[0, 3], [4, 6], [7]]
    assert positions(site, path, show="conflicting") == [4, 6]
    summary = site.get(path + "/summary")
    assert summary["conflicts"] == [{"question": "team", "positions": [4, 6]}]
    assert (summary["rows"], summary["near_budget"]) == (5, [{"position": 7, "chars": 125_000}])
    assert_census_is_of_the_rows(site, made)


def test_the_page_goes_on_to_the_next_row_and_the_only_row_stays(site):
    made = site.dataset(tickets(3))
    path = f"/datasets/{made}/rows"
    assert site.http.post(path + "/1/remove").headers["location"] == path + "/2"
    assert f'href="{path}/0">Previous' in site.page(path + "/2")
    assert site.http.get(path + "/1").headers["location"] == path + "/1?version=1"
    assert site.http.post(path + "/2/remove").headers["location"] == path + "/0"
    assert "only row" in remove(site, made, 0, 409)["detail"]


def test_a_score_still_counts_from_0_without_its_last_0(site):
    made = site.dataset([{"state": str(level), "labels": {"mood": level}} for level in range(3)])
    site.call("PUT", f"/datasets/{made}/questions", 200, json={"question_set_id": site.questions()})
    remove(site, made, 0)
    assert [row["labels"]["mood"] for row in rows_of(site, made)] == ["middle", "high"]


@pytest.mark.slow
def test_a_rescore_reads_as_a_new_run_without_the_rows_and_the_old_run_stays(site):
    first = site.run(tickets(80), model=site.jev.version)
    made, before = first["dataset_id"], readings(site, first)
    rules = {"team": {"rules": [{"any": ["1"], "then": "tech"}], "default": "billing"}}
    baseline = site.post("/projects/desk/baselines", {"name": "Ones", "questions": rules})["id"]

    def seen(run):
        verdict = site.get(f"/runs/{run['id']}/verdict", baseline_id=baseline)
        return readings(site, run), verdict | {"run_id": None}

    seen(first)
    run = relabel(site, first, 40)
    for position in (0, 40, 79):
        remove(site, made, position)
    run = relabel(site, relabel(site, run, 41), 60, "mood")
    assert (run["status"], run["rows"], run["calls"], stored_rows()) == ("done", 77, 0, 80)
    assert sorted(positions(site, f"/runs/{run['id']}", limit=100)) == [*range(1, 40), *range(41, 79)]
    site.get(f"/runs/{run['id']}/rows/40", 404)

    new = {"dataset_id": made, "question_set_id": first["question_set_id"], "model": site.jev.version}
    estimate = site.post("/projects/desk/runs/estimate", new, 200)
    assert (estimate["rows"], estimate["cached"]) == (77, 77)
    asked = site.finish(site.post("/projects/desk/runs", new)["id"])
    assert seen(run) == seen(asked)
    assert readings(site, site.finish(site.post(f"/runs/{run['id']}/repeat")["id"])) == readings(site, asked)
    assert readings(site, first) == before


@pytest.mark.slow
def test_a_monitor_of_new_rows_asks_each_once_whatever_is_removed(site):
    made = published(site)["dataset_id"]
    watch = monitor(site, made, rows="new")
    remove(site, made, 3)
    for start in (PICKED_ON, PICKED_ON + 150):
        rows = tickets(150, start)
        append(site, made, rows)
        remove(site, made, start + 10)
        site.jev.calls.clear()
        assert tick(site, watch)
        assert {call.state for call in site.jev.calls} == {row["state"] for row in rows[:10] + rows[11:]}
        assert tick(site, watch) is None
