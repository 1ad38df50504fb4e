"""Sealed rows are in nothing that the server gives out or sends to Jev, until the seal is opened."""

import json
import re

import pytest

from tests.experiments.workbench.steps import ASKED, answer, first_run, reworded_run, rows
from tests.team import jsonl
from tests.whole.routes import address, routes_of


def numbers_in(text):
    return {int(number) for number in re.findall(r"(?:ticket |private-)(\d+)", text)}


def download(site, path):
    response = site.http.get("/api/v1" + path)
    assert response.status_code == 200, response.text
    return response


def seal_half(site, run):
    """Seal the run's dataset, and return the numbers of the sealed tickets, which are also their positions."""
    path = f"/datasets/{run['dataset_id']}"
    seal = site.post(path + "/seal", {"share": 0.5})
    hidden = set(range(run["rows"])) - numbers_in(download(site, path + "/rows.jsonl").text)
    assert len(hidden) == seal["rows"] > 0
    return hidden


@pytest.mark.slow
def test_no_page_or_route_gives_out_a_sealed_row(site):
    """It tries every route, so that a new one cannot forget the rule."""
    site.jev.answer = answer
    tickets = [row | {"meta": {"customer": f"private-{number}"}} for number, row in enumerate(rows(240))]
    first = site.run(tickets + tickets[:30], ASKED, model="jev-1.14.0")
    rival = reworded_run(site, first, "invoices")
    revision = site.publish(first, target_accuracy=0.8)
    check = site.post("/projects/desk/checks", {"run_id": rival["id"]})
    for position in range(0, 240, 15):
        note = {"question": "team", "kind": "model_error", "note": f"About ticket {position}"}
        site.call("PUT", f"/runs/{rival['id']}/rows/{position}/note", 200, json=note)
    queue = site.post("/projects/desk/queues", {"run_id": first["id"], "size": 20, "blind": False})
    path = f"/datasets/{first['dataset_id']}"
    for item in site.get(f"/queues/{queue['id']}/items")["items"]:
        site.call("PUT", f"/queue-items/{item['id']}", 200, json={"labels": tickets[item["position"] % 240]["labels"]})
    site.post(f"/queues/{queue['id']}/finish")
    site.post(path + "/seal", {"share": 0.5})
    hidden = set(range(240)) - numbers_in(download(site, path + "/rows.csv").text)

    ids = {"slug": "desk", "a": first["id"], "b": rival["id"], "position": min(hidden), "queue_id": queue["id"]}
    ids |= {"run_id": first["id"], "dataset_id": first["dataset_id"], "check_id": check["id"]}
    ids |= {"number": revision["revision"], "question_set_id": first["question_set_id"]}
    everything = [address(path, ids) for method, path, _ in routes_of(site.app) if method == "GET"]
    views = [
        "/datasets/{dataset_id}/rows?text=ticket",
        "/datasets/{dataset_id}/rows?show=repeated",
        "/datasets/{dataset_id}/rows?question=team&label=tech",
        "/runs/{run_id}/rows?row={position}&slice=meta.customer",
        "/runs/{run_id}/slices?by=meta.customer",
        "/api/v1/runs/{run_id}/report?slice=meta.customer",
        "/api/v1/compare/rows?a={a}&b={b}&question=urgent&change=both_right",
        "/api/v1/results?text=true&runs=all",
    ]
    seen = set()
    for one in everything + [view.format_map(ids) for view in views]:
        response = site.http.get(one)
        assert response.status_code < 500, one
        assert response.status_code == 200 or one in everything, (one, response.text)
        assert not numbers_in(response.text) & hidden, one
        seen |= numbers_in(response.text)
    assert seen == set(range(240)) - hidden


@pytest.mark.slow
def test_a_run_from_before_the_seal_is_scored_without_the_sealed_rows_until_they_are_opened(site):
    first = first_run(site, 150)
    run, dataset = f"/runs/{first['id']}", f"/datasets/{first['dataset_id']}"
    before = site.get(run + "/report")
    hidden = seal_half(site, first)
    shown = sorted(set(range(150)) - hidden)
    team = site.get(run + "/report")["questions"]["team"]
    assert (team["n"], team["correct"]) == (len(shown), sum(number % 15 > 0 for number in shown))
    assert site.get(run + "/verdict")["cases"] == site.get(dataset + "/rows")["total"] == len(shown)
    assert [row["position"] for row in site.get(dataset + "/rows", offset=10, limit=5)["items"]] == shown[10:15]
    assert {json.loads(line)["row"] for line in download(site, run + "/cache.jsonl").text.splitlines()} == set(shown)
    assert "without-sealed-rows" in download(site, dataset + "/rows.csv").headers["content-disposition"]
    change = {"question": "team", "label": "(none of these)", "reason": "Reread"}
    site.post(f"{run}/rows/{min(hidden)}/label", change, 409)
    site.post(dataset + "/corrections", change | {"position": min(hidden)}, 409)
    site.call("DELETE", f"{dataset}/rows/{min(hidden)}", 409)

    cancelled = site.post(dataset + "/openings", {"run_id": first["id"]})
    assert site.get(dataset + "/rows")["total"] == len(shown)
    site.post(f"/runs/{cancelled['run_id']}/cancel", expect=200)
    assert site.get(dataset + "/seal")["hidden"]
    site.finish(site.post(dataset + "/openings", {"run_id": first["id"]})["run_id"])
    assert site.get(run + "/report") == before
    assert numbers_in(download(site, dataset + "/rows.jsonl").text) == set(range(150))


def test_rescoring_and_merging_under_a_seal_keep_every_row_and_list_no_sealed_label(site):
    first = first_run(site, 150)
    dataset, hidden = f"/datasets/{first['dataset_id']}", seal_half(site, first)
    changed = [{"state": f"ticket {number}", "labels": {"team": "tech"}} for number in range(0, 150, 15)]
    merged = site.upload(dataset + "/labels", jsonl(changed))
    assert merged["changed"] == 10
    assert {change["position"] for change in merged["changes"]} == set(range(0, 150, 15)) - hidden
    site.post(
        dataset + "/corrections", {"position": min(set(range(150)) - hidden), "question": "urgent", "label": None}
    )
    rescored = site.finish(site.post(f"/runs/{first['id']}/rescore")["id"])
    assert site.get(f"/runs/{rescored['id']}/report")["rows"] == 150 - len(hidden)
    site.call("DELETE", dataset + "/seal", 204)
    assert site.get(f"/runs/{rescored['id']}/report")["questions"]["team"]["correct"] == 150


def test_monitors_and_queues_pass_over_sealed_rows(site):
    first = first_run(site, 150)
    site.publish(first, target_accuracy=0.8)
    hidden, calls = seal_half(site, first), len(site.jev.calls)
    new = {"name": "Weekly", "dataset_id": first["dataset_id"], "cron": "0 6 * * 1", "rows": "all"}
    site.finish(site.post(f"/monitors/{site.post('/projects/desk/monitors', new)['id']}/run")["run_id"])
    assert numbers_in(str([call.state for call in site.jev.calls[calls:]])) == set(range(150)) - hidden
    site.post("/projects/desk/queues", {"run_id": first["id"], "size": 151 - len(hidden)}, 422)
