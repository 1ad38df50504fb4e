import pytest
from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.wordings import Ranking
from app.publishing.leaderboard import figures, tasks
from app.runs.asking.remembered import stamps_of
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


@pytest.mark.slow
def test_remembered_figures_follow_labels_seals_erasures_and_the_goal(site):
    first = first_run(site)
    site.publish(first, target_accuracy=0.98, resamples=50)
    better, dataset = reworded_run(site, first), f"/datasets/{first['dataset_id']}"

    def shown(*names):
        (entry,) = (one for one in board(site, first)["items"] if one["question_set_id"] == better["question_set_id"])
        return [entry[name] for name in names]

    assert shown("rows", "accuracy", "fixes", "breaks") == [300, 298 / 300, 20, 2]
    change = {"question": "team", "label": "billing", "reason": "Reread."}
    site.finish(site.post(f"/runs/{better['id']}/rows/1/label", change)["id"])
    assert shown("accuracy", "acted") == [299 / 300, 300]
    site.publish(first, target_accuracy=0.999, resamples=50, force=True)
    assert shown("acted") == [150]  # the rows at 0.9
    site.publish(first, target_accuracy=0.97, certify=0.999, resamples=50, force=True, thresholds={"team": 0.9})
    assert board(site, first, target_accuracy=0.999)["items"][0]["acted"] == 0
    open_rows = site.post(f"{dataset}/seal", {"share": 0.5})["open_rows"]
    assert shown("rows") == [open_rows]
    site.call("DELETE", f"{dataset}/seal", 204)
    assert shown("rows") == [300]

    with transaction() as session:
        before = stamps_of(session, [1])
    site.post("/projects/desk/erasures", {"text": "ticket 15"})
    site.work()
    with transaction() as session:
        assert stamps_of(session, [1]) != before


@pytest.mark.slow
def test_the_worker_ranks_many_wordings_ahead_of_the_request_and_follows_changes(site, monkeypatch):
    monkeypatch.setattr(figures, "remembered", lambda _, work_out: work_out())  # as in a process that has just started
    monkeypatch.setattr(tasks, "FEW_WORDINGS", 1)
    first = first_run(site)
    assert tasks.outdated_rankings() == []
    changes = [
        lambda: reworded_run(site, first),
        lambda: site.publish(first, target_accuracy=0.98, resamples=50),
        lambda: site.post(f"/datasets/{first['dataset_id']}/seal", {"share": 0.5}),
    ]
    seen = []
    for change in changes:
        change()
        before_the_worker = board(site, first)
        site.work()
        with monkeypatch.context() as patched:
            patched.delattr(figures, "standing_under")
            assert board(site, first) == before_the_worker not in seen
        seen.append(before_the_worker)
    assert board(site, first, target_accuracy=0.9)["items"] != seen[-1]["items"]

    tasks.give_up(first["dataset_id"])
    assert (tasks.outdated_rankings(), board(site, first)) == ([], seen[-1])
    site.call("DELETE", f"/datasets/{first['dataset_id']}/seal", 204)
    site.work()
    with transaction() as session:
        assert [len(lines) for lines in session.scalars(select(Ranking.lines))] == [2]


@pytest.mark.slow
def test_a_later_page_of_the_leaderboard_still_names_the_leader(site):
    first = first_run(site)
    better = reworded_run(site, first)

    page = site.page("/projects/desk/leaderboard", offset=1)

    assert (f"Run {first['id']}<" in page, f"Run {better['id']}<" in page) == (True, False)
    assert "leads: it handles 300 of 300 rows" in page


@pytest.mark.slow
def test_wordings_are_ranked_under_the_live_promises(site):
    first = first_run(site)
    goal = {"target_accuracy": 0.98, "by": "team", "gated": ["team"]}
    [gate, *_] = site.post(f"/runs/{first['id']}/recommendations", goal, 200)["gates"]
    site.publish(first, force=True, **goal)

    [entry] = board(site, first)["items"]

    assert (entry["by"], entry["acted"]) == ("team", gate["in_sample"]["covered"])
    assert entry["acted"] != 140  # which is what one gate handles
    assert board(site, first, question="urgent")["items"][0]["by"] is None
    assert "team by group" in site.page("/projects/desk/leaderboard")
