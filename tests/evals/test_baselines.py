import numpy as np
import pytest
from pydantic import ValidationError

from jevboard.errors import InputError
from jevboard.evals.baselines import Predictor, Rules
from jevboard.evals.house_rule import CasesRight, judge, most_common
from tests.evals.runs import outcomes_of, record, team_run

TECH, SALES = 1, 2


def predict(state, **questions):
    return Predictor(Rules(questions=questions))(state)


@pytest.mark.parametrize(
    ("state", "queue"),
    [
        ("The app CRASHED, refund me", "billing"),
        ({"thread": [{"text": "it crashes"}], "count": 3}, "tech"),
        ({"refund": "hello"}, "general"),
        ("c++ (beta)", "tech"),
        ("STRASSE", "tech"),
    ],
)
def test_the_first_rule_with_a_hit_in_the_text_values_wins(state, queue):
    rules = [{"any": ["refund"], "then": "billing"}, {"any": ["Crash", "c++ (", "Straße"], "then": "tech"}]
    assert predict(state, queue={"rules": rules, "default": "general"}) == {"queue": queue}


@pytest.mark.parametrize(
    ("state", "level"), [("hello", "Low"), ("ASAP", "Normal"), ("asap asap", "High"), ("today " * 9, "High")]
)
def test_a_count_indexes_the_levels_and_stops_at_the_last(state, level):
    assert predict(state, q={"count": ["asap", "today"], "levels": ["Low", "Normal", "High"]}) == {"q": level}


@pytest.mark.parametrize(("state", "hit"), [("a bug.", True), ("debugger", False), ("now!", True)])
def test_whole_words_respects_word_edges_where_a_keyword_has_them(state, hit):
    rules = {"rules": [{"any": ["bug", "!"], "then": True}], "default": False, "whole_words": True}
    assert predict(state, q=rules) == {"q": hit}


@pytest.mark.parametrize("yes", [True, "yes", "True"])
def test_a_rule_can_depend_on_a_later_question_however_a_yes_is_spelled(yes):
    questions = {
        "priority": {"rules": [{"when": {"angry": yes}, "then": "High"}]},
        "angry": {"rules": [{"any": ["!"], "then": True}], "default": False},
    }
    assert [predict(state, **questions)["priority"] for state in ("Now!", "Later")] == ["High", None]


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ({}, "give either"),
        ({"count": ["a"]}, "go together"),
        ({"count": ["a"], "levels": ["x"], "default": "x"}, "give either"),
        ({"rules": [{"then": "x"}]}, "needs keywords"),
        ({"rules": [{"any": [""], "then": "x"}]}, "at least 1 character"),
        ({"rules": [{"when": {"other": 1}, "then": "x"}]}, "does not answer"),
        ({"rules": [{"when": {"q": 1}, "then": "x"}]}, "circle"),
    ],
)
def test_rules_that_make_no_sense_are_refused(rules, reason):
    with pytest.raises(ValidationError, match=reason):
        Rules(questions={"q": rules})


@pytest.mark.parametrize(
    ("baseline", "correct", "verdict"),
    [
        ([TECH, SALES, TECH], 1, "pass"),
        ([SALES, TECH, SALES], 2, "tie"),
        ([TECH, TECH, SALES], 3, "too_easy"),
    ],
)
def test_three_cases_reach_a_verdict(baseline, correct, verdict):
    result = judge(team_run((0.9, 2, 1)), {"team": np.array(baseline)})
    assert (result.jev_correct, result.baseline_correct, result.verdict) == (2, correct, verdict)


def test_three_cases_are_lost_to_the_most_common_label():
    run = team_run((0.9, 1, 2))
    result = judge(run, most_common(run))
    assert (result.verdict, result.jev_only, result.baseline_only, result.p_value) == ("lost", 1, 2, 1)


def test_full_marks_for_both_is_still_too_easy():
    assert judge(team_run((0.9, 1, 0)), {"team": np.array([TECH])}).verdict == "too_easy"


def test_a_case_needs_every_labeled_question_right_and_unanswered_is_wrong():
    records = [record(row, "team", {"choice": "tech", "confidence": 1}, "tech") for row in range(3)]
    records += [record(0, "urgent", {"noul": 0.1}, True), record(1, "urgent", None, False)]
    result = judge(outcomes_of(records), {"team": np.full(3, TECH)})
    assert (result.cases, result.jev_correct, result.baseline_correct) == (3, 1, 1)
    assert result.questions == {"team": CasesRight(3, 3, 3), "urgent": CasesRight(2, 0, 0)}


def test_no_cases_cannot_be_judged():
    with pytest.raises(InputError, match="no labeled rows"):
        judge(team_run((0.9, 1, 0)).take(np.arange(0)), {})
