from hypothesis import given
from hypothesis import strategies as st

from app.publishing.gates.goal_form import fields_of, focus_from, goal_from
from jevboard.evals.goals import Goal

TARGETS = st.floats(1e-9, 1)


def test_an_escalation_of_1_is_one_percent():
    assert goal_from({"max_escalation": "1"}).max_escalation == 0.01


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
            "thresholds": st.dictionaries(st.sampled_from(["_row", "a yes@0.9"]), st.floats(0, 1)),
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


def test_a_mistaken_field_costs_no_other():
    focus, mistakes = focus_from(
        {"threshold": "82%", "volume": "50k", "wrong_cost": "50.000", "escalation_cost": "0,5"}
    )

    assert (focus.threshold, focus.volume, focus.wrong_cost, focus.escalation_cost) == (0.82, 50_000, None, 0.5)
    assert list(mistakes) == ["wrong_cost"]
