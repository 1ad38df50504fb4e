import math

import pytest

from jevboard.evals.scoring import Scorer, Unusable
from tests.evals.runs import MOOD, TEAM, URGENT, outcomes_of, record, urgent_records

LEGEND = {"low": 0, "fair": 10, "good": 20, "high": 100}


@pytest.mark.parametrize(
    ("question", "answer", "reading"),
    [
        (TEAM, {"choice": "tech", "confidence": 0.7, "probabilities": {"tech": 0.8, "sales": 0.19}}, (1, 0.7, 0.8)),
        (TEAM, {"probabilities": {"tech": 0.3, "sales": 0.7}}, (2, 0.7, 0.7)),
        (TEAM, {"choice": "billing", "confidence": 0}, (0, 0, math.nan)),
        (TEAM, {"choice": "tech", "confidence": 1, "probabilities": {"tech": 1, "sales": 0}}, (1, 1, 1)),
        (MOOD, {"score": 1.4, "confidence": 0.5, "probabilities": {"1": 0.6, "2": 0.4}}, (1, 0.5, 0.6)),
        (MOOD, {"score": 0.5, "confidence": 0.5}, (0, 0.5, math.nan)),
        (MOOD, {"score": 1.5, "confidence": 0.5}, (2, 0.5, math.nan)),
        (MOOD, {"score": 2.5, "confidence": 0.5}, (2, 0.5, math.nan)),
        (MOOD, {"score": 3.02, "confidence": 0.5}, (3, 0.5, math.nan)),
        (MOOD, {"probabilities": {"0": 0.45, "1": 0.0, "2": 0.54}}, (1, 0.54, 0.0)),
        (MOOD, {"score": 55, "confidence": 0.5, "legend": LEGEND}, (2, 0.5, math.nan)),
        (MOOD, {"score": 3, "confidence": 0.5, "legend": {"0": "low", "3": "high"}}, (3, 0.5, math.nan)),
        (URGENT, {"noul": 0.5}, (1, 0.5, 0.5)),
        (URGENT, {"noul": 0.49}, (0, 0.49, 0.51)),
    ],
)
def test_an_answer_reads_as_the_scoring_table_says(question, answer, reading):
    assert Scorer(question).read(answer) == pytest.approx(reading, nan_ok=True)


def test_a_near_tie_is_graded_on_the_choice_not_the_top_probability():
    answer = {"choice": "tech", "confidence": 0.25, "probabilities": {"tech": 0.49, "sales": 0.5}}
    assert Scorer(TEAM).read(answer) == (1, 0.25, 0.49)


@pytest.mark.parametrize(
    ("question", "answer", "reason"),
    [
        (TEAM, None, "no answer"),
        (TEAM, ["tech"], "no answer"),
        (TEAM, {"confidence": 0.9}, "no choice"),
        (TEAM, {"choice": "tech"}, "no confidence"),
        (TEAM, {"choice": "Tech", "confidence": 0.9}, "'Tech' is not one of the options"),
        (TEAM, {"choice": ["tech"], "confidence": 0.9}, "not one of the options"),
        (TEAM, {"choice": "tech", "confidence": 90}, "outside 0 to 1"),
        (TEAM, {"choice": "tech", "confidence": "0.9"}, "not a finite number"),
        (TEAM, {"choice": "tech", "confidence": 10**400}, "not a finite number"),
        (TEAM, {"probabilities": {"tech": math.nan}}, "not a finite number"),
        (MOOD, {"confidence": 0.9}, "no score"),
        (MOOD, {"score": 4, "confidence": 0.9}, "outside the scale, 0 to 3"),
        (MOOD, {"score": -1, "confidence": 0.9}, "outside the scale"),
        (MOOD, {"score": math.inf, "confidence": 0.9}, "not a finite number"),
        (URGENT, {}, "no noul"),
        (URGENT, {"noul": True}, "not a finite number"),
        (URGENT, {"noul": -0.01}, "outside 0 to 1"),
    ],
)
def test_an_unusable_answer_gives_its_reason(question, answer, reason):
    with pytest.raises(Unusable, match=reason):
        Scorer(question).read(answer)


def test_a_nouls_confidence_is_its_distance_from_a_half():
    sample = outcomes_of(urgent_records((0.5, 1, 0), (0.125, 1, 0), (1.0, 1, 0))).gated("urgent").sample
    assert (sample.confidence.tolist(), sample.correct().tolist()) == ([0, 0.75, 1], [True, False, True])


def test_the_composite_is_as_sure_as_the_least_and_as_wrong_as_the_worst():
    rows = [("tech", 0.9, 1, 0.6), ("tech", 0.5, 2, 0.8), ("sales", 0.7, 1, 0.9), ("tech", 0.9, None, 0.9)]
    records = []
    for row, (choice, sure, score, also_sure) in enumerate(rows):
        records.append(record(row, "team", {"choice": choice, "confidence": sure}, "tech"))
        records.append(record(row, "mood", {"score": score, "confidence": also_sure}, "fair"))
        records.append(record(row, "urgent", {"noul": 0.5}, False))
    sample = outcomes_of(records).gated("_row").sample
    assert sample.confidence.tolist() == [0.6, 0.5, 0.7]
    assert sample.correct().tolist() == [True, False, False]
    assert sample.correct(tolerance=1).tolist() == sample.correct(tolerance=1000).tolist() == [True, True, False]
