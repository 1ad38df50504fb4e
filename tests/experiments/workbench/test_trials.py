import pytest

from app.experiments.workbench.wording import from_typed, reworded
from tests.experiments.workbench.steps import BETTER, MIX_UP, board, first_run


@pytest.mark.slow
def test_a_trial_and_the_full_run_pay_once_for_the_changed_question_alone(site):
    run = first_run(site)
    path = f"/runs/{run['id']}"
    assert MIX_UP | {"rows": 20} in site.get(path + "/workbench")["items"]
    bench = site.get(path + "/workbench/mix-up", **MIX_UP)
    assert bench["descriptions"] == {"billing": "money", "tech": "faults"}
    assert ([row["position"] % 15 for row in bench["rows"]], bench["trial_rows"]) == ([0] * 20, 120)

    trial = site.post(path + "/trials", BETTER)
    assert site.post(path + "/trials", BETTER, 200)["id"] == trial["id"]
    site.work()
    trial = site.get(f"/trials/{trial['id']}")
    broken = [call.state for call in site.jev.calls[300:] if call.state in ("ticket 1", "ticket 151")]
    assert [tuple(group.values()) for group in trial["result"]["groups"]] == [
        ("confused", 20, 20, 20, 0),
        ("neighbours", 180, 50, 0, len(broken)),
        ("others", 100, 50, 0, 0),
    ]
    assert sorted(row["state"] for row in trial["result"]["broken"]) == sorted(broken)
    assert (trial["result"]["net"], trial["calls"], trial["estimate"]["calls"]) == (
        round(20 - 3.6 * len(broken)),
        120,
        180,
    )

    full = site.post(f"/trials/{trial['id']}/run", {"name": "Refunds", "note": "Names them"})
    assert site.post(f"/trials/{trial['id']}/run", expect=200)["id"] == full["id"]
    assert site.finish(full["id"])["calls"] == 180
    assert [list(call.body["questions"]) for call in site.jev.calls[300:]] == [["team"]] * 300
    ranked = board(site, run)
    assert (ranked["tries"], ranked["total"], ranked["items"][0]["note"]) == (2, 2, "Names them")


@pytest.mark.slow
def test_a_trial_stands_for_nothing_but_itself(site):
    run = first_run(site, 150)
    trial = site.post(f"/runs/{run['id']}/trials", BETTER)
    site.work()
    assert [one["run_id"] for one in site.get("/results")["items"]] == [run["id"]]
    assert "picked" in str(site.publish({"id": trial["run_id"]}, expect=409))
    site.post(f"/runs/{trial['run_id']}/repeat", expect=409)
    site.post(f"/runs/{trial['run_id']}/trials", BETTER, 409)
    assert "Nothing is reworded" in site.post(f"/runs/{run['id']}/trials", MIX_UP, 422)["detail"]
    site.post(f"/runs/{run['id']}/trials", MIX_UP | {"descriptions": {"legal": "law"}}, 422)
    site.post(f"/runs/{run['id']}/trials", BETTER | {"gold": "tech"}, 404)

    untried = {"description.0": "refunds, edited since", "name": "Kept"}
    refused = site.http.post(f"/trials/{trial['id']}/run", data=untried)
    assert (refused.status_code, "refunds, edited since" in refused.text) == (409, True)
    site.call("DELETE", f"/runs/{trial['run_id']}", 204)
    assert (site.get(f"/runs/{run['id']}/trials")["total"], board(site, run)["tries"]) == (0, 2)


@pytest.mark.parametrize(
    ("typed", "before", "after"),
    [("a\r\nb", " a\nb\n", " a\nb\n"), (" ", "x", None), ('{"a": 2}', {"a": 1}, {"a": 2}), ("[1]", "x", "[1]")],
)
def test_a_field_keeps_what_was_left_alone_and_the_shape_of_what_was_not(typed, before, after):
    assert from_typed(typed, before) == after


def test_a_nouls_outcomes_are_described_as_yes_and_no():
    plain = {"type": "noul", "instructions": "Urgent?"}
    described = reworded("urgent", plain, None, {"yes": "today", "no": None})
    assert described == plain | {"criteria": {"true": "today"}}
    assert reworded("urgent", described, None, {"yes": None}) == plain


@pytest.mark.slow
def test_correcting_a_label_keeps_the_trials_and_scores_them_on_the_new_label(site):
    run = first_run(site, 150)
    trial = site.post(f"/runs/{run['id']}/trials", BETTER)
    site.work()
    rescored = site.post(f"/runs/{run['id']}/rows/0/label", {"question": "team", "label": "tech", "reason": "Reread"})
    assert [one["id"] for one in site.get(f"/runs/{rescored['id']}/trials")["items"]] == [trial["id"]]
    result = site.get(f"/trials/{trial['id']}")["result"]
    assert (result["groups"][0]["fixed"], 0 in [row["position"] for row in result["broken"]]) == (9, True)
    assert site.post(f"/trials/{trial['id']}/run")["dataset_version"] == 2
