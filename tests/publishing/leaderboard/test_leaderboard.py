import pytest

from tests.databases import sqlite_only
from tests.experiments.workbench.steps import board, first_run, reworded_run


@pytest.mark.slow
def test_wordings_are_ranked_by_coverage_at_the_live_target_and_judged_against_the_live_one(site):
    first = first_run(site)
    assert [one["verdict"] for one in board(site, first)["items"]] == [None]
    site.publish(first, target_accuracy=0.98)
    better, same = reworded_run(site, first), reworded_run(site, first, "cash")
    again = site.finish(site.post(f"/runs/{better['id']}/repeat")["id"])

    ranked = board(site, first)
    assert (ranked["tries"], ranked["target_accuracy"], ranked["against"]) == (3, 0.98, first["id"])
    lines = [[one[key] for key in ("run_id", "verdict", "fixes", "breaks")] for one in ranked["items"]]
    assert lines == [[again["id"], "better", 20, 2], [first["id"], "live", None, None], [same["id"], "noise", 0, 0]]
    # The first wording is wrong on 20 rows, all at 0.7, and 140 rows are at 0.9.
    assert [one["accuracy"] for one in ranked["items"]] == [298 / 300, 280 / 300, 280 / 300]
    assert [one["coverage"] for one in ranked["items"]] == [1, 140 / 300, 140 / 300]
    assert (ranked["items"][0]["cost"], ranked["items"][0]["paid"]) == (pytest.approx(first["cost"]), 0)

    assert {one["coverage"] for one in board(site, first, target_accuracy=0.9)["items"]} == {1}
    assert [one["verdict"] for one in board(site, first, against=again["id"])["items"]] == [
        "reference",
        "worse",
        "worse",
    ]
    assert {one["verdict"] for one in board(site, first, question="urgent")["items"]} == {"live", "noise"}
    board(site, first, question="nothing", expect=404)


@sqlite_only
def test_a_set_is_named_annotated_and_shown_as_a_diff(site):
    old = site.questions({"a": {"kind": "noul", "instructions": "Is it late?"}, "b": {"kind": "noul"}})
    new = site.questions({"a": {"kind": "noul", "instructions": "Is it very late?"}, "c": {"kind": "noul"}})
    site.call("PATCH", f"/question-sets/{new}", 200, json={"note": "Stricter"})
    named = site.call("PATCH", f"/question-sets/{new}", 200, json={"name": "Very"})
    assert (named["name"], named["note"]) == ("Very", "Stricter")
    site.call("PATCH", f"/question-sets/{new}", 422, json={"questions": {}})

    diff = site.get(f"/question-sets/{new}/diff")
    assert (diff["against"], diff["added"], diff["removed"]) == (old, ["c"], ["b"])
    assert "Is it<ins> very</ins> late?" in site.page(f"/question-sets/{new}/diff")
    assert "<del> very</del>" in site.page(f"/question-sets/{old}/diff", against=new)
    site.get(f"/question-sets/{new}/diff", 404, against=site.questions(slug="other"))
