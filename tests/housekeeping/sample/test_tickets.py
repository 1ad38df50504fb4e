import json
from functools import cache

import numpy as np
import pytest

from app.housekeeping.sample.tickets import BASELINE, QUESTIONS, REWORDED_QUESTIONS, tickets
from jevboard.evals import drift
from jevboard.evals.baselines import Predictor, Rules
from jevboard.evals.compare import compare_runs
from jevboard.evals.house_rule import judge
from jevboard.evals.questions import labels_of
from jevboard.evals.report import question_report
from jevboard.formats.config import parse_config
from jevboard.jev.demo import DEMO_VERSIONS, DemoModel
from tests.evals.runs import answered, published

ASKED = parse_config(QUESTIONS).questions
FIRST, SECOND = map(DemoModel, DEMO_VERSIONS)


@cache
def run():
    return answered(tickets(600, 0), ASKED, FIRST)


def test_a_seed_gives_the_same_tickets_and_another_gives_others():
    assert tickets(20, 3) == tickets(20, 3) != tickets(20, 4)


def test_tickets_are_varied_and_marked_synthetic():
    rows = tickets(600, 0)
    states = [json.dumps(row["state"]) for row in rows]
    assert 580 <= len(set(states)) < 600
    assert 10 <= sum(len(state) > 500 for state in states) <= 60
    assert 30 <= sum(len(row["labels"]) < 3 for row in rows) <= 90
    assert all(row["meta"]["synthetic"] is True for row in rows)
    assert not any("{" in text for row in rows for text in row["state"].values())


@pytest.mark.parametrize("qid", ASKED)
def test_the_demo_model_is_good_but_neither_perfect_nor_calibrated(qid):
    report = question_report(run(), qid)
    assert 0.75 <= report.accuracy <= 0.9
    assert 0.02 < report.ece < 0.15


def test_the_second_version_drifts_while_sounding_surer():
    later = answered(tickets(300, 5), ASKED, SECOND)
    check = drift.check(published(run(), target_accuracy=0.9), later)
    assert check.status == "failed"
    assert {gate.name for gate in check.gates if gate.status == "drifted"} >= {"sentiment", "urgent", "_row"}
    assert later.gated("_row").sample.confidence.mean() > run().gated("_row").sample.confidence.mean()


def test_the_rewording_helps_one_question_and_hurts_another():
    reworded = answered(tickets(600, 0), ASKED | parse_config(REWORDED_QUESTIONS).questions, FIRST)
    verdicts = {qid: result.verdict for qid, result in compare_runs(run(), reworded).items()}
    assert verdicts == {"team": "better", "urgent": "worse", "sentiment": "noise"}


def test_the_demo_model_beats_a_baseline_that_is_no_straw_man():
    predict = Predictor(Rules.model_validate(BASELINE))
    answers = [predict(row["state"]) for row in tickets(600, 0)]
    predictions = {qid: np.array([labels_of(ASKED[qid]).index(answer[qid]) for answer in answers]) for qid in ASKED}
    verdict = judge(run(), predictions)
    assert (verdict.verdict, verdict.p_value < 0.01) == ("pass", True)
    assert all(tally.baseline_correct > 0.65 * tally.cases for tally in verdict.questions.values())
