from itertools import groupby

import numpy as np
import pytest

from jevboard.evals import candidates
from jevboard.evals.applying import decide
from jevboard.evals.contract import gates_in
from jevboard.evals.outcomes import NONE
from jevboard.evals.questions import NONE_OF_THESE
from tests.evals.runs import generated, outcomes_of, published, said, team_run, urgent_records

FILE = {
    "model": "jev-latest",
    "questions": {"team": {"type": "choice", "threshold": 0.9, "accuracy": 0.99, "coverage": 0.5, "n": 2000}},
}


@pytest.mark.parametrize(("coverage", "rows"), [(0.01, 50), (0.54, 50), (0.56, 60), (0.7, 60), (0.8, 95), (1, 95)])
def test_the_loosest_gate_is_the_tie_nearest_to_the_coverage_and_never_takes_an_unanswered_row(coverage, rows):
    run = team_run((0.9, 50, 0), (0.8, 10, 0), (0.5, 35, 0), (None, 5, 0))
    assert np.flatnonzero(candidates.reach_of(FILE, run, run, coverage)).tolist() == list(range(rows))


def test_answers_that_always_escalate_count_as_escalated_but_are_labeled_for_readers_that_ignore_that():
    run = outcomes_of(said(("tech", 0.9, 50, 0), ("sales", 0.9, 20, 0), ("tech", 0.8, 5, 0), ("tech", 0.5, 25, 0)))
    file = FILE | {"policy": {"escalate": {"team": ["sales"]}}}
    assert candidates.usual_coverage(file, run) == 0.55
    assert candidates.reach_of(file, run, run, 0.55).sum() == 75


def test_a_file_of_yes_cut_points_goes_by_the_rows_that_it_flags():
    run = outcomes_of(urgent_records((0.99, 60, 0), (0.7, 5, 10), (0.01, 0, 225)))
    file = published(run, yes_precision=[0.95], guard="none")
    assert (candidates.usual_coverage(file, run), candidates.handling_of(file, run).accuracy) == (0.25, 1)
    assert candidates.reach_of(file, run, run, 0.25).sum() == 75


@pytest.mark.parametrize("seed", range(3))
def test_the_reach_reads_no_label_and_holds_all_that_the_clients_act_on_or_flag(seed):
    run = outcomes_of(records := generated(seed))
    file = published(run, target_accuracy=0.8, yes_precision=[0.9], guard="none")
    replies = ({each["id"]: each["answer"] for each in own} for _, own in groupby(records, lambda each: each["row"]))
    decisions = [decide(file, {"answers": answers}) for answers in replies]
    assert {gate.type for gate in gates_in(file)} >= {"composite", "yes"}
    assert candidates.acted_on(file, run).tolist() == [each.act for each in decisions]

    reach = candidates.reach_of(file, run, run, coverage := candidates.usual_coverage(file, run))
    blind = run.relabeled(np.full_like(run.gold, NONE))
    assert (candidates.reach_of(file, blind, blind, coverage) == reach).all()
    assert reach[[each.act or each.questions["urgent"].yes_at is not None for each in decisions]].all()


@pytest.mark.parametrize(("wrong", "confidence", "room"), [(0, 0.89, True), (12, 0.89, False), (0, 0.5, False)])
def test_there_is_room_where_the_errors_found_and_those_to_be_expected_would_pass(wrong, confidence, room):
    # The floor is 98.2%. Of 1,100 rows, 11 may be wrong: the unlabeled hundred bring 11 at 0.89, and 50 at 0.5.
    run = team_run((0.9, 1000 - wrong, wrong), (confidence, 100, 0), (0.1, 900, 0))
    run = run.relabeled(np.where(candidates.acted_on(FILE, run), run.gold, NONE))
    assert candidates.has_room(FILE, run, candidates.reach_of(FILE, run, run, 0.55)) == room


def choice(**options):
    return {"type": "choice", "criteria": options}


@pytest.mark.parametrize(
    ("new", "standing"),
    [
        (choice(b="reworded", a="A"), ["b", "a", NONE_OF_THESE]),
        (choice(a="A"), ["a", NONE_OF_THESE]),
        (choice(a="A", b="narrower", c="C"), ["a"]),
        ({"type": "score", "criteria": ["a", "b"]}, []),
    ],
)
def test_a_label_stands_unless_its_option_changed_with_the_set(new, standing):
    old = choice(a="A", b="B")
    assert candidates.labels_that_stand(old, old, new) == standing


def test_the_parts_of_the_risk_never_add_up_to_the_whole():
    assert sum(1 / candidates.shares_of_risk(number) for number in range(1, 1001)) == pytest.approx(1000 / 1001)
