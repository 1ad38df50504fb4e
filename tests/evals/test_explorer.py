from dataclasses import astuple

import numpy as np
import pytest

from jevboard.evals.costs import Prices, cheapest_gate, monthly_cost
from jevboard.evals.curves import Curve
from jevboard.evals.explorer import breakdown
from jevboard.evals.slices import by_values
from tests.evals.runs import team_run

RUN = team_run((0.9, 98, 2), (0.7, 40, 10), (0.4, 25, 25))
CURVE = Curve(RUN.gated("team").sample)


@pytest.mark.parametrize(
    ("threshold", "covered", "wrong"), [(1, 0, 0), (0.9, 100, 2), (0.71, 100, 2), (0.7, 150, 12), (0, 200, 37)]
)
def test_any_threshold_covers_the_rows_at_or_above_it(threshold, covered, wrong):
    point = CURVE.at(threshold)
    assert (point.covered, point.wrong, point.escalation) == (covered, wrong, 1 - covered / 200)


def test_a_month_costs_its_wrong_answers_and_its_escalations():
    prices = Prices(volume=10_000, wrong_answer=5, escalation=2)
    assert astuple(monthly_cost(CURVE, 1, prices)) == (0.7, 0.75, 600, 2500, 8000)
    assert astuple(monthly_cost(CURVE, -1, prices)) == (None, 0, 0, 10_000, 20_000)


@pytest.mark.parametrize(("wrong_answer", "gate"), [(1, 2), (2, 1), (3, 1), (10, 0), (50, -1), (100, -1)])
def test_the_cheapest_gate_is_the_stricter_of_equals(wrong_answer, gate):
    assert cheapest_gate(CURVE, Prices(1000, wrong_answer, 1)) == gate


def test_a_group_clearly_under_target_comes_first_and_one_with_no_covered_rows_is_left_out():
    groups = by_values(["email"] * 97 + ["fax"] * 3 + ["email"] * 30 + ["chat"] * 20 + ["post"] * 50)
    parts = breakdown(RUN.gated("team"), {"source": groups}, 0.7, 0, 0.75, np.arange(0))
    assert [(part.name, part.accuracy.hits, part.accuracy.n, part.under_target) for part in parts] == [
        ("chat", 10, 20, True),
        ("email", 127, 127, False),
        ("fax", 1, 3, False),
    ]
    by_size = breakdown(RUN.gated("team"), {"source": groups}, 0.7, 0, None, np.arange(0))
    assert [part.name for part in by_size] == ["email", "chat", "fax"]
