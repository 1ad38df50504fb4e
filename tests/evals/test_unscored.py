"""Rows that no gate can be scored on: those that went unanswered, and those that an audit left unlabeled."""

from dataclasses import replace

import numpy as np
import pytest

from jevboard.evals.compare import Change, Pairing, compare_runs
from jevboard.evals.contract import gates_in
from jevboard.evals.escalating import gates_for
from jevboard.evals.goals import Goal
from jevboard.evals.outcomes import NONE
from jevboard.evals.report import question_report
from tests.evals.runs import gates_of, one_weak_option, outcomes_of, published, team_run, urgent_records

REJECTED = team_run((1.0, 569, 0), (0.5, 321, 321), (None, 289, 0))
GOALS = [
    {"target_accuracy": 0.95},
    {"target_accuracy": 0.95, "certify": 0.95},
    {"target_accuracy": 0.95, "thresholds": {"team": 0.9}},
    {"max_escalation": 0.65},
]


def audited(outcomes, acted):
    """The same rows, labeled only where the live gate acted."""
    source = replace(outcomes.source, unlabeled=True, acted_only=True)
    return replace(outcomes, source=source).relabeled(np.where(acted, outcomes.gold, NONE))


def audit_at(threshold, *groups):
    outcomes = team_run(*groups)
    return audited(outcomes, outcomes.columns["team"].confidence >= threshold)


@pytest.mark.parametrize("goal", GOALS)
def test_unanswered_rows_are_escalated_in_a_gate_and_in_its_file(goal):
    [gate] = gates_in(published(REJECTED, **goal))
    assert (gate.n, gate.rows, gate.covered, round(gate.handled, 3)) == (1211, 1500, 569, 0.379)
    assert gate.coverage == pytest.approx(0.379, abs=0.01)


def test_unanswered_rows_count_against_a_maximum_escalation():
    assert gates_of(REJECTED, max_escalation=0.6)["team"].threshold == 0.5
    refused = gates_of(REJECTED, max_escalation=0.1)["team"]
    assert refused.status == "unreachable"
    assert "at least 19.3% of the rows" in refused.reason


def test_a_reports_coverage_counts_unanswered_rows():
    curve = question_report(REJECTED, "team").curve
    assert [(point.covered, point.n) for point in curve] == [
        (569, 1500),
        (1211, 1500),
    ]


def test_a_comparison_counts_each_runs_own_unanswered_rows():
    gates = compare_runs(team_run((1.0, 100, 0)), team_run((1.0, 80, 0), (None, 20, 0)))["team"].gates
    assert [gate.coverage for gate in gates] == [1, 0.8]


def test_a_runs_coverage_counts_the_rows_that_only_the_other_left_unanswered():
    unsure, silent = team_run((1.0, 80, 0), (0.5, 0, 20)), team_run((1.0, 80, 0), (None, 20, 0))
    assert [gate.coverage for gate in compare_runs(unsure, silent)["team"].gates] == [0.8, 0.8]
    in_a, in_b = Pairing(team_run((1.0, 100, 0)), silent, "team", 0, 0.95).rows(Change.COVERED_A)
    assert (in_a.tolist(), in_b.tolist()) == (list(range(100)), [*range(80), *[-1] * 20])


@pytest.mark.parametrize("goal", [*GOALS[:3], {"max_escalation": 0.6}])
def test_no_gate_reaches_the_rows_that_an_audit_left_unlabeled(goal):
    run = audit_at(0.9, (1.0, 200, 0), (0.9, 200, 0), (0.8, 600, 0))
    [gate] = gates_in(published(run, **goal))
    assert (gate.threshold, gate.rows, gate.covered, gate.handled) == (0.9, 1000, 400, 0.4)


def test_a_gate_set_by_hand_may_not_cover_an_unlabeled_row():
    run = audit_at(0.9, (1.0, 200, 0), (0.8, 600, 0))
    gates = [gates_of(run, target_accuracy=0.9, thresholds={"team": at})["team"] for at in (0.81, 0.8)]
    assert [gate.status for gate in gates] == ["ok", "unreachable"]
    assert "must be above 0.8" in gates[1].reason
    assert [row.threshold for row in question_report(run, "team").risk_coverage] == [0.85, 0.9, 0.95]


def test_pooled_audits_stop_at_the_stricter_of_their_gates():
    outcomes = team_run((1.0, 200, 0), (0.8, 200, 0))
    gate = gates_of(audited(outcomes, np.arange(400) < 300), target_accuracy=0.9)["team"]
    assert (gate.threshold, gate.handled, gate.limit) == (1.0, 0.5, 0.8)


def test_a_yes_cut_point_stops_at_the_unlabeled_rows_and_claims_no_more_recall_than_is_known():
    outcomes = outcomes_of(urgent_records((0.95, 100, 0), (0.7, 100, 0), (0.05, 0, 200)))
    [cut] = gates_of(audited(outcomes, outcomes.columns["urgent"].confidence > 0.8), yes_precision=[0.3]).values()
    assert (cut.threshold, cut.handled) == (0.95, 0.25)
    assert cut.recall == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("escalate", [{"team": ["sales"]}, "auto"])
def test_options_that_the_live_gate_escalated_need_no_labels_while_they_still_escalate(escalate):
    outcomes = outcomes_of(one_weak_option())
    run = audited(outcomes, ~outcomes.listed({"team": ["sales"]}))
    [gate] = gates_for(run, Goal(target_accuracy=0.95, certify=0.95, escalate=escalate))
    assert (gate.threshold, gate.handled, gate.plain.status) == (1.0, 0.5, "refused")


def test_a_run_that_never_asked_the_unlabeled_rows_gives_no_gate():
    run = audit_at(0.9, (1.0, 200, 0), (0.8, 600, 0))
    assert not gates_of(replace(run, source=replace(run.source, unlabeled=False)), target_accuracy=0.9)["team"].usable
