import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.gates.goal_form import fields_of, focus_from, goal_from
from jevboard.errors import InputError
from jevboard.evals.goals import Goal

TARGETS = st.floats(1e-9, 1)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("95", 0.95),
        ("95%", 0.95),
        (" 95 % ", 0.95),
        ("0.95", 0.95),
        ("97,3", 0.973),
        ("100", 1),
        ("1", 1),
        ("0.5%", 0.005),
    ],
)
def test_a_target_is_read_as_people_type_it(typed, meant):
    assert goal_from({"target_accuracy": typed}).target_accuracy == meant


def test_an_escalation_of_1_is_one_percent():
    assert goal_from({"max_escalation": "1"}).max_escalation == 0.01


@pytest.mark.parametrize("typed", ["0", "101", "-5", "high", "nan", "snan", "inf", "1e999999999", "%", "9\x005"])
def test_what_is_no_percentage_is_refused_by_name(typed):
    with pytest.raises(InputError, match="The target accuracy must be a percentage"):
        goal_from({"target_accuracy": typed})


def test_fields_that_the_chosen_aim_and_guard_hide_are_ignored():
    form = {"aim": "max_escalation", "target_accuracy": "oops", "max_escalation": "30", "certify": "95"}

    goal = goal_from(form | {"guard": "bootstrap", "holdout": "30", "yes_precision": "90 %, 0.7;80"})

    assert goal == Goal(max_escalation=0.3, yes_precision=[0.9, 0.7, 0.8])


@given(
    aim=st.fixed_dictionaries({"target_accuracy": TARGETS, "certify": st.none() | st.floats(0.5, 0.9999)})
    | st.fixed_dictionaries({"max_escalation": st.just(0.0) | TARGETS}),
    rest=st.fixed_dictionaries(
        {},
        optional={
            "yes_precision": st.lists(TARGETS, max_size=3),
            "targets": st.dictionaries(st.sampled_from(["team", "a.b", "target.x"]), TARGETS),
            "guard": st.sampled_from(["bootstrap", "holdout", "none"]),
            "holdout": st.sampled_from([0.01, 0.3, 0.25]),
            "resamples": st.integers(1, 2000),
            "tolerance": st.integers(0, 3),
            "seed": st.integers(-5, 5),
        },
    ),
)
def test_a_goal_survives_the_trip_through_a_url_to_the_last_bit(aim, rest):
    goal = Goal(**aim, **rest)

    assert goal_from(fields_of(goal)).stated() == goal.stated()


@pytest.mark.parametrize(
    ("typed", "meant"), [("50,000", 50000), ("1,200.50", 1200.5), ("$0.40", 0.4), ("0,40", 0.4), ("0,125", 0.125)]
)
def test_an_amount_is_read_as_people_type_it(typed, meant):
    assert focus_from({"wrong_cost": typed}).wrong_cost == meant
