import jev_eval
import numpy as np
import pytest
from jev_eval.metrics import yes_precision_recall

from jevboard.evals.report import question_report
from jevboard.evals.usage import near_budget, summarize_usage
from tests.evals.runs import RUNS, URGENT, outcomes_of, record, records_of, team_run


@pytest.mark.parametrize(
    ("name", "qid", "bins", "accuracy", "ece"),
    [
        ("banking77", None, 10, 0.782, 0.0962),
        ("clinc150", None, 10, 0.9337, 0.0168),
        ("clinc150", None, 15, 0.9337, 0.0190),
        ("sms-spam", None, 10, 0.986, 0.0621),
        ("support-tickets", "queue", 10, 0.89, 0.0747),
        ("support-tickets", "angry", 10, 0.9167, 0.0991),
        ("support-tickets", "priority", 10, 0.4467, 0.3219),
        ("support-tickets", "queue", 15, 0.89, 0.0807),
        ("support-tickets", "angry", 15, 0.9167, 0.0995),
        ("support-tickets", "priority", 15, 0.4467, 0.3337),
    ],
)
def test_the_confidence_basis_gives_the_recorded_figures(name, qid, bins, accuracy, ece):
    outcomes = outcomes_of(records_of(name))
    report = question_report(outcomes, qid or outcomes.gate_names[0], bins)
    assert (report.accuracy, report.ece) == pytest.approx((accuracy, ece), abs=5e-5)


@pytest.mark.parametrize(
    ("name", "qid", "bins", "ece", "within"),
    [
        ("banking77", None, 10, 0.0992, 5e-5),
        ("sms-spam", None, 10, 0.058, 5e-4),
        ("support-tickets", "queue", 15, 0.082, 0.002),
        ("support-tickets", "angry", 15, 0.079, 0.002),
    ],
)
def test_the_probability_basis_gives_the_authors_figures(name, qid, bins, ece, within):
    outcomes = outcomes_of(records_of(name))
    report = question_report(outcomes, qid or outcomes.gate_names[0], bins, "probability")
    assert report.ece == pytest.approx(ece, abs=within)


@pytest.mark.parametrize(
    ("name", "threshold", "coverage", "accuracy"),
    [
        ("banking77", 0.9, 0.668, 0.9012),
        ("clinc150", 0.9, 0.849, 0.976),
        ("sms-spam", 0.8, 0.806, 0.9975),
        ("sms-spam", 0.9, 0.654, 1),  # the authors' figure: jev-eval drops the row at p = 0.95
    ],
)
def test_the_table_gives_the_recorded_gates(name, threshold, coverage, accuracy):
    outcomes = outcomes_of(records_of(name))
    table = question_report(outcomes, outcomes.gate_names[0]).risk_coverage
    (row,) = (row for row in table if row.threshold == threshold)
    assert (row.coverage, row.accuracy) == pytest.approx((coverage, accuracy), abs=5e-4)


def test_the_probability_basis_is_absent_for_a_composite_and_without_probabilities():
    assert question_report(outcomes_of(records_of("generated")), "_row", basis="probability").ece is None
    assert question_report(team_run((0.9, 5, 5)), "team").calibration["probability"] is None


@pytest.mark.parametrize("name", RUNS)
def test_the_report_equals_jev_evals(name):
    outcomes, summary = outcomes_of(records_of(name)), jev_eval.report(records_of(name))
    reports = summary["questions"] | ({"_row": summary["composite"]} if summary["composite"] else {})
    assert list(reports) == outcomes.gate_names
    for qid, theirs in reports.items():
        ours = question_report(outcomes, qid)
        fields = ["n", "accuracy", "ece", "mce"] + ["unanswered"] * (qid != "_row")
        expected = {field: getattr(theirs, field) for field in fields} | theirs.extras
        assert {field: getattr(ours, field) for field in expected} == pytest.approx(expected)
        assert [b.count for b in ours.reliability] == [b.count for b in theirs.reliability]
        if ours.type != "noul":
            assert [row.covered for row in ours.risk_coverage] == [row.covered for row in theirs.risk_coverage]
            assert {(c.gold, c.predicted): c.count for c in ours.confusion or []} == theirs.confusion


def test_a_nouls_table_has_jev_evals_precision_and_recall():
    items = jev_eval.score_records(records_of("generated")).items["urgent"]
    for row in question_report(outcomes_of(records_of("generated")), "urgent").risk_coverage:
        assert (row.yes_precision, row.yes_recall) == pytest.approx(yes_precision_recall(items, row.threshold))


def test_the_report_warns_of_a_high_ece_and_of_few_rows():
    assert question_report(team_run((0.9, 162, 38)), "team").warnings == []
    assert "by 11 points" in question_report(team_run((0.9, 158, 42)), "team").warnings[0]
    assert "199 different" in question_report(team_run((0.9, 179, 20)), "team").warnings[0]


def test_usage_adds_up_metered_calls_and_known_latencies():
    tokens, seconds = np.array([1_500_000, -1, 500_000]), np.array([1.0, np.nan, 3.0])
    usage = summarize_usage(team_run((0.9, 3, 0)), tokens, seconds, 0, 0.042)
    assert (usage.calls, usage.input_tokens, usage.unmetered, usage.cost) == (3, 2_000_000, 1, 0.084)
    assert (usage.latency.mean, usage.latency.p95) == pytest.approx((2, 2.9))


def test_a_row_is_near_the_budget_only_by_the_questions_it_is_labeled_for():
    wordy, state = URGENT | {"instructions": "x" * 20_000}, "y" * 100_000
    records = [
        record(0, "urgent", None, True, state=state),
        record(1, "wordy", None, True, state=state, question=wordy),
    ]
    assert near_budget(outcomes_of(records)).tolist() == [False, True]
