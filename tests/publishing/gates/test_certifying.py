"""Which rows may certify a gate, and what a revision promises."""

import json

import pytest
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset
from tests.evals.runs import team_records
from tests.experiments.workbench.steps import ASKED, BETTER, answer, board, first_run, reworded_run, rows
from tests.publishing.revisions.files import P, file_of, import_file, imported, ladder, link, words
from tests.runs.queues.steps import Person, new_queue

CERTIFIED = {"target_accuracy": 0.9, "certify": 0.95, "guard": "none"}


def team_gate(site, run_id, **goal):
    gates = site.post(f"/runs/{run_id}/recommendations", CERTIFIED | goal, 200)["gates"]
    return next(gate for gate in gates if gate["name"] == "team")


@pytest.mark.slow
def test_a_sample_with_over_a_tenth_skipped_gives_best_estimates_and_no_certificate(site):
    ann = Person(site.http, new_queue(site, rows=60, size=60))
    for _ in range(7):
        ann.say(ann.next(), skip="Unclear")
    ann.label_all()
    sample = site.get(f"/runs/{site.post(f'{ann.path}/finish')['run_id']}")
    again = site.finish(site.post(f"/runs/{sample['id']}/repeat")["id"])
    lenient = {"target_accuracy": 0.3}

    for run in (sample, again):
        assert "skipped" in team_gate(site, run["id"], **lenient)["reason"]
        assert "cannot certify" in str(site.publish(run, expect=409, force=True, **CERTIFIED | lenient))
    page = site.page(f"/runs/{sample['id']}/gates", target_accuracy="30", certify="95")
    assert link(page, "Draw a blind sample").endswith("/queues/new")
    assert "It is not certified" in words(site.page(link(page, "Use the best estimate")))


@pytest.mark.slow
def test_wordings_that_were_tried_on_the_same_rows_share_the_chance_of_a_wrong_certificate(site):
    # No error in 140 rows has a chance of 0.97 ** 140 = 1.4%, which is within δ / 3 but not within half of that.
    target = {"target_accuracy": 0.97}
    run = first_run(site)
    assert team_gate(site, run["id"], **target)["certified"] == 0.95
    reworded_run(site, run, "cash")
    assert "2 wordings or models were tried" in team_gate(site, run["id"], **target)["reason"]
    assert team_gate(site, run["id"], target_accuracy=0.96)["certified"] == 0.95


@pytest.mark.slow
def test_a_wording_that_was_tuned_on_its_rows_mistakes_is_not_certified_on_them(site):
    first = first_run(site)
    trial = site.post(f"/runs/{first['id']}/trials", BETTER)
    site.finish(trial["run_id"])
    tuned = site.finish(site.post(f"/trials/{trial['id']}/run", {})["id"])
    assert "reworded on these" in team_gate(site, tuned["id"])["reason"]
    assert team_gate(site, first["id"])["certified"] == 0.95
    assert site.http.delete(f"/api/v1/runs/{trial['run_id']}").is_success
    assert "reworded on these" in team_gate(site, tuned["id"])["reason"]


def test_labels_that_were_changed_to_agree_with_the_model_do_not_help_to_certify(site):
    # One error in 60 rows has a chance of 1.4% at 90%, which is within δ / 3. Two errors have 5.3%.
    site.jev.answer = lambda state, questions: {"answers": {"team": {"choice": "tech", "confidence": 0.9}}}
    labeled = [{"state": f"ticket {n}", "labels": {"team": "billing" if n < 2 else "tech"}} for n in range(60)]
    run = site.run(labeled, {"team": ASKED["team"]})
    run = site.post(f"/runs/{run['id']}/rows/0/label", {"question": "team", "label": "tech", "reason": "Misread"})

    assert team_gate(site, run["id"])["status"] == "unreachable"
    assert team_gate(site, run["id"], certify=None)["accuracy"] == pytest.approx(59 / 60)
    assert team_gate(site, run["id"], target_accuracy=0.8)["accuracy"] == pytest.approx(58 / 60)
    for page in ("gates", "publish"):
        shown = words(site.page(f"/runs/{run['id']}/{page}", target_accuracy="80", certify="95", guard="none"))
        assert "1 label was changed to agree with the model. That proves nothing" in shown


@pytest.mark.slow
def test_a_run_of_acted_rows_says_why_its_curve_stops_and_whose_accuracy_it_gives(site):
    site.jev.answer = answer
    doubtful = {number for number in range(300) if number % 2 or number % 15 == 0}
    drawn = [{"state": row["state"]} if number in doubtful else row for number, row in enumerate(rows(300))]
    run = site.run(drawn, {"team": ASKED["team"]}, unlabeled=True)
    with transaction() as session:
        session.execute(update(Dataset).values(acted_only=True))
    path = f"/runs/{run['id']}"

    page = words(site.page(f"{path}/gates", target_accuracy="90", threshold="0.5"))

    assert "From a confidence of 0.90, the gate handles 140 of 300 rows (46.7%)" in page
    assert "The curve stops above 0.70" in page
    assert "0.50 would handle rows that have no label" in page
    assert "of 140 rows that the live gate handled" in words(site.page(path))
    assert site.get(f"{path}/report")["acted_only"]
    by_hand = {"target_accuracy": 0.9, "thresholds": {"team": 0.7}}
    assert "would handle rows that have no label" in str(site.publish(run, expect=409, force=True, **by_hand))


def test_new_gates_from_acted_rows_may_drop_the_gates_that_no_row_follows(site):
    site.jev.answer = lambda state, asked: {
        "answers": {
            qid: {"choice": "tech", "confidence": 0.5 if int(state.split()[1]) % 3 == index else 1}
            for index, qid in enumerate(sorted(asked))
        }
    }
    drawn = [
        {"state": f"ticket {at}", "labels": {"a": "tech", "b": "tech"} if at % 3 == 2 else {}} for at in range(180)
    ]
    run = site.run(drawn, {"a": ASKED["team"], "b": ASKED["team"]}, unlabeled=True)
    import_file(site, file_of("a", "b"))
    with transaction() as session:
        session.execute(update(Dataset).values(acted_only=True))
    assert [gate["name"] for gate in site.publish(run, **CERTIFIED)["gates"]] == ["_row"]


def test_a_row_that_was_labeled_after_the_run_and_never_asked_is_not_counted_as_escalated(site):
    site.jev.answer = answer
    run = site.run([*rows(90), {"state": "ticket 90", "labels": {"urgent": False}}], ASKED)
    change = {"position": 90, "question": "team", "label": "billing", "reason": "Read"}
    site.post(f"/datasets/{run['dataset_id']}/corrections", change)
    rescored = site.post(f"/runs/{run['id']}/rescore")
    assert (rescored["rows_unanswered"], team_gate(site, rescored["id"], certify=None)["in_sample"]["n"]) == (1, 90)


def test_a_hand_set_gate_outlives_a_corrected_label_but_is_not_carried_to_other_answers(site):
    run = first_run(site, 90)
    site.publish(run, target_accuracy=0.9, thresholds={"team": 0.8})
    corrected = site.post(f"/runs/{run['id']}/rows/1/label", {"question": "team", "label": "sales", "reason": "Read"})

    assert "team is set by hand to 0.8" in words(site.page(f"/runs/{corrected['id']}/gates"))
    assert "is left out" in words(site.page(f"/runs/{ladder(site)['id']}/gates"))


def test_the_leaderboard_gives_the_live_wording_the_coverage_of_its_file(site):
    run = first_run(site)
    [served] = site.publish(run, force=True, **CERTIFIED, escalate={"team": ["tech"]})["gates"]
    [entry] = board(site, run)["items"]
    assert (entry["acted"], entry["total"], entry["coverage"]) == (180, 300, served["handled"])


@pytest.mark.parametrize(
    ("goal", "floor", "said"),
    [
        ({"certify": 0.95}, 0.9, "It promises at least 90% on"),
        ({}, 0.9812, "promises only the low end of that range: at least 98.1%"),
        ({"thresholds": {"team": 0.4}}, 0.7511, "promises only the low end of that range: at least 75.1%"),
    ],
    ids=["certified", "no error", "by hand"],
)
def test_a_revision_says_what_it_promises(site, goal, floor, said):
    run = imported(site, team_records((1.0, 200, 0), (0.5, 40, 60)))
    assert site.publish(run, target_accuracy=0.9, **goal)["promise"] == {"team": pytest.approx(floor, abs=1e-3)}
    assert said in words(site.page(f"{P}/thresholds/1"))


def test_an_imported_file_promises_the_low_end_of_its_range_unless_it_covered_no_row(site):
    import_file(site, file_of("team"))
    empty = json.loads(file_of("team"))
    empty["questions"]["team"]["coverage"] = 0
    import_file(site, json.dumps(empty).encode())
    assert "promises only the low end of that range: at least 91%" in words(site.page(f"{P}/thresholds/1"))
    assert "measured on no row, so it promises nothing" in words(site.page(f"{P}/thresholds/2"))
