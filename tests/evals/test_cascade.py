"""Ten rows, worked by hand. Jev costs $0.001 a row and the fallback $0.02.

| confidence | 0.9 0.9 0.9 0.9 | 0.7 0.7 0.7 | 0.5 0.5 0.5 |
| Jev        |  +   +   +   +  |  +   +   -  |  +   -   -  |
| fallback   |  +   +   +   -  |  +   +   +  |  +   +   -  |
"""

from dataclasses import replace

import numpy as np
import pytest

from jevboard.evals.cascade import Cascade
from jevboard.evals.intervals import wilson
from jevboard.evals.samples import NEVER, WRONG, Sample

CONFIDENCE = [0.9] * 4 + [0.7] * 3 + [0.5] * 3
JEV, FALLBACK = (np.array([mark == "+" for mark in marks]) for marks in ("++++++-+--", "+++-+++++-"))
SAMPLE = Sample("choice", np.array(CONFIDENCE), np.where(JEV, 0, WRONG), np.ones(10, bool), np.ones(10, int))


def figures(system):
    return system.threshold, *(round(value, 9) for value in (system.coverage, system.accuracy, system.cost))


def test_a_fallbacks_own_answers_count_on_the_rows_that_are_escalated():
    cascade = Cascade(SAMPLE, FALLBACK, 0.001, 0.02)
    # At 0.9: 4 right + 5 of the 6 escalated, for $1 + 0.6 × $20. At 0.7: 6 + 2 of 3, for $1 + 0.3 × $20.
    assert [figures(cascade.at(gate)) for gate in range(3)] == [
        (0.9, 0.4, 0.9, 13),
        (0.7, 0.7, 0.8, 7),
        (0.5, 1, 0.7, 1),
    ]
    assert (figures(cascade.jev_alone), figures(cascade.fallback_alone)) == ((None, 1, 0.7, 1), (None, 0, 0.8, 20))
    assert [cascade.cheapest(target) for target in (0.7, 0.8, 0.81, 0.9, 0.91)] == [2, 1, 0, 0, None]
    assert (cascade.most_accurate, cascade.at(0).accuracy_range) == (0, wilson(9, 10))


def test_a_stated_accuracy_is_taken_to_hold_on_any_rows():
    cascade = Cascade(SAMPLE, 0.9, 0.001, 0.02)
    # 4 + 0.9 × 6, 6 + 0.9 × 3, and 7.
    assert [cascade.at(gate).accuracy for gate in range(3)] == pytest.approx([0.94, 0.87, 0.7])
    assert cascade.at(0).accuracy_range == pytest.approx((0.4 * wilson(4, 4)[0] + 0.54, 0.94))
    assert cascade.fallback_alone.accuracy_range == (0.9, 0.9)
    assert [cascade.cheapest(target) for target in (0.87, 0.94, 0.95)] == [1, 0, None]


def test_an_answer_that_always_escalates_goes_to_the_fallback_at_every_gate():
    listed = replace(SAMPLE, confidence=np.where(np.arange(10) == 6, NEVER, CONFIDENCE))
    cascade = Cascade(listed, FALLBACK, 0.001, 0.02)
    assert figures(cascade.at(2)) == (0.5, 0.9, 0.8, 3)
    assert cascade.jev_alone.accuracy == 0.7


def test_unanswered_rows_go_to_the_fallback_at_every_gate():
    cascade = Cascade(replace(SAMPLE, unscored=10), np.append(FALLBACK, np.arange(10) < 9), 0.001, 0.02)
    # At 0.5: Jev's 7 right, and 9 of the 10 unanswered, for $1 + 0.5 × $20.
    assert figures(cascade.at(2)) == (0.5, 0.5, 0.8, 11)
    assert figures(cascade.jev_alone) == (None, 0.5, 0.35, 1)
