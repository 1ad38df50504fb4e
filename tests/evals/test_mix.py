import numpy as np
import pytest

from jevboard.evals.contract import gates_in
from jevboard.evals.mix import gate_coverages, question_mix
from jevboard.evals.outcomes import Column, Outcomes
from jevboard.evals.samples import RunSetup

QUESTIONS = {
    "team": {"type": "choice", "criteria": {"billing": None, "tech": None, "sales": None}},
    "mood": {"type": "score", "criteria": ["low", "high"]},
    "urgent": {"type": "noul"},
}
CELLS = {  # gold, predicted, value
    "team": ([0, -1, -1, -1, -1], [0, 1, 1, 1, -1], [0.3, 0.7, 0.8, 1.0, np.nan]),
    "mood": ([-1] * 5, [0, 0, -1, 1, 1], [0.9, 0.5, np.nan, 0.95, 0.9]),
    "urgent": ([-1] * 5, [1, 0, 1, 0, 1], [0.7, 0.3, 0.95, 0.0, 0.5]),
}
OUTCOMES = Outcomes(
    RunSetup("jev-latest", [], QUESTIONS, unlabeled=True),
    *[np.arange(5)] * 3,
    {qid: Column(QUESTIONS[qid], *map(np.array, cells), np.zeros(5)) for qid, cells in CELLS.items()},
)


def test_a_question_is_counted_on_every_answered_row():
    mix = question_mix(OUTCOMES, "team")
    assert (mix.answered, mix.unanswered, mix.unlabeled, mix.median_confidence) == (4, 1, 3, 0.75)
    assert [tuple(vars(one).values()) for one in mix.answers] == [
        ("billing", 1, 0.25, 0.3),
        ("tech", 3, 0.75, pytest.approx(2.5 / 3)),
        ("sales", 0, 0.0, None),
    ]
    assert [one.count for one in mix.confidences] == [0, 0, 0, 1, 0, 0, 0, 1, 1, 1]
    covered = {line.cut: line.covered for line in mix.coverage}
    assert [covered[cut] for cut in (0.0, 0.7, 0.8, 0.85)] == [4, 3, 2, 1]


def test_the_composite_takes_the_least_confidence_and_a_noul_its_distance_from_a_half():
    assert [one.count for one in question_mix(OUTCOMES, "_row").confidences] == [0, 0, 0, 1, 0, 1, 0, 0, 0, 1]
    assert [one.count for one in question_mix(OUTCOMES, "urgent").confidences] == [1, 0, 0, 0, 2, 0, 0, 0, 0, 2]


def test_a_files_gates_are_applied_where_the_run_has_their_questions():
    gate = {"accuracy": 0.9, "coverage": 0.6, "n": 100}
    document = {
        "questions": {
            "team": gate | {"type": "choice", "threshold": 0.8},
            "mood": gate | {"type": "choice", "threshold": 0.1},
            "other": gate | {"type": "noul", "threshold": 0.1},
        },
        "composite": gate | {"questions": ["mood", "team"], "threshold": 0.5},
        "yesAt": {"urgent": [{"target": 0.9, "threshold": 0.7, "precision": 0.9, "flagged": 0.2, "n": 100}]},
    }
    found = gate_coverages(OUTCOMES, gates_in(document))
    assert [(one.type, one.covered, one.answered, one.published) for one in found] == [
        ("choice", 2, 4, 0.6),
        ("composite", 2, 3, 0.6),
        ("yes", 2, 5, 0.2),
    ]
