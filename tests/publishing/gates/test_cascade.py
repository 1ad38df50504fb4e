import pytest

from tests.experiments.workbench.steps import first_run, rows
from tests.team import jsonl


def test_the_explorer_shows_the_whole_system_for_a_stated_or_an_uploaded_fallback(site):
    """Of 300 rows, 140 are right at 0.9; of the 160 at 0.7, 20 are wrong. Jev costs $0.0042 for 1,000 rows."""
    run = first_run(site)

    def whole(expect=200, **fallback):
        body = {"target_accuracy": 0.95, "gate": "team", "guard": "none", "fallback_cost": 0.03} | fallback
        found = site.post(f"/runs/{run['id']}/explorer", body, expect)
        return found.get("cascade") or found

    def figures(system):
        return pytest.approx((system["threshold"], system["accuracy"], system["cost"]))

    stated = whole(fallback_accuracy=0.95)
    assert figures(stated["cheapest"]) == (0.9, (140 + 152) / 300, 16.0042)
    assert (figures(stated["jev_alone"]), figures(stated["fallback_alone"])) == (
        (None, 280 / 300, 0.0042),
        (None, 0.95, 30),
    )
    assert whole(fallback_accuracy=0.95, system_target=0.9)["cheapest"]["threshold"] == 0.7

    # Rows 0 to 29 have no answer. 15 of them are odd, and row 0 is missed by Jev, so 16 are escalated at 0.9.
    theirs = site.upload("/projects/desk/baselines/import", jsonl(rows(270, 30)))["id"]
    measured = whole(fallback_baseline_id=theirs)
    assert (measured["cheapest"], figures(measured["most_accurate"])) == (None, (0.9, 284 / 300, 16.0042))
    assert "no answer on 30 rows" in measured["warnings"][0]
    whole(422, fallback_baseline_id=theirs, fallback_accuracy=0.9)
    whole(422, fallback_accuracy=0.9, fallback_cost=None)

    path, asked = f"/runs/{run['id']}/gates", {"target_accuracy": 95, "gate": "team", "fallback_cost": "0.03"}
    assert "97.3%" in site.page(path, **asked, fallback_accuracy=95).partition('id="cascade"')[2]
    assert "No gate makes the whole 95% accurate" in site.page(path, **asked, fallback_baseline_id=theirs)
    assert "There is no baseline 99" in site.page(path, **asked, fallback_baseline_id=99)
