from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from scipy.stats import binomtest

from jevboard.evals.contract import gates_in
from jevboard.evals.health import RULES, judge
from jevboard.evals.health_facts import Facts, HealthStatus
from tests.evals.batches import batch, day
from tests.evals.runs import published, team_run

[GATE] = gates_in(published(team_run((1.0, 985, 15), (0.5, 50, 50)), target_accuracy=0.95, certify=0.95, guard="none"))


def rows(right, wrong):
    """Marks with the wrong rows spread evenly."""
    marks = np.zeros(right + wrong, int)
    marks[np.linspace(0, len(marks), wrong, endpoint=False).astype(int)] = 1
    return "".join(map(str, marks))


def health(*batches, on=7, **facts):
    return judge(Facts(day(on), facts.pop("gates", [GATE]), batches, **facts))


PROVING = batch(rows(294, 6))


def test_the_sentence_gives_the_promise_the_evidence_and_what_to_do():
    assert health(batch(rows(482, 18))).summary == (
        "The promise of 95% right is not yet proven. "
        "Audits of 500 rows from 3 November found 96.4% right, or between 94.7% and 97.7% allowing for chance. "
        "Draw an audit and label it: about 200 more labels would likely prove it."
    )
    assert health(PROVING, logged=False).summary == (
        "The promise of 95% right is kept. "
        "Checks of 300 rows from 3 November found 98.0% right, or between 96.0% and 99.2% allowing for chance. "
        "Production is not seen, since no decision is logged."
    )


def test_the_bounds_are_scipys_one_sided_exact_ones():
    evidence = health(batch(rows(482, 18))).evidence
    assert evidence.low == pytest.approx(binomtest(482, 500, alternative="greater").proportion_ci().low)
    assert evidence.high == pytest.approx(binomtest(482, 500, alternative="less").proportion_ci().high)


def test_the_labels_that_it_asks_for_do_prove_it():
    more = health(batch(rows(482, 18))).labels_to_prove
    assert health(batch(rows(482, 18)), batch(rows(more - 7, 7), 1)).status == "holds"


def test_an_audit_weighs_as_much_as_the_decisions_that_it_was_drawn_from():
    evidence = health(batch(rows(90, 10), stands_for=9), batch(rows(100, 0), 1)).evidence
    assert (evidence.accuracy, evidence.n) == (pytest.approx(0.91), 200)
    assert evidence.effective_n == pytest.approx(1000**2 / (100 * 81 + 100))


@pytest.mark.parametrize(
    ("batches", "facts", "status"),
    [
        ([PROVING], {}, "holds"),
        ([batch(rows(59, 0))], {}, "holds"),
        ([batch(rows(58, 0))], {}, "unproven"),
        ([batch(rows(1203, 97))], {}, "likely below"),
        ([batch(rows(92, 8))], {}, "unproven"),
        ([batch(rows(1990, 10)), batch(rows(94, 6), 1)], {}, "unproven"),  # the newest 100 are under it
        ([batch(rows(94, 6), -1), batch(rows(1990, 10))], {}, "holds"),
        ([], {"checked": False}, "not checked"),
        ([], {}, "unproven"),
        ([PROVING], {"on": 35}, "holds"),
        ([PROVING], {"on": 36}, "stale"),
        ([PROVING], {"on": 59, "period": timedelta(days=30)}, "holds"),
        ([PROVING], {"on": 91, "period": timedelta(days=91), "newest_evidence": day(0)}, "unproven"),
        ([PROVING], {"on": 120, "newest_evidence": day(0)}, "stale"),
        ([PROVING], {"on": 120, "traffic_stopped": True}, "no traffic"),
        ([PROVING], {"inconclusive": True}, "inconclusive"),
        ([PROVING], {"audit_overdue": True, "traffic_stopped": True}, "audit overdue"),
        ([batch(rows(80, 20))], {"audit_overdue": True}, "likely below"),
        ([batch(rows(80, 20))], {"traffic_shifted": True}, "traffic shifted"),
        ([PROVING], {"monitor_down": True, "traffic_shifted": True}, "monitor down"),
        ([PROVING], {"paused": True, "monitor_down": True}, "paused"),
        ([PROVING], {"alarm_open": True, "paused": True}, "failing"),
        ([PROVING], {"alarm_open": True, "monitor_down": True}, "failing"),
    ],
)
def test_the_status_is_that_of_the_first_rule_that_applies(batches, facts, status):
    assert health(*batches, **facts).status == status


def test_the_rules_are_in_the_order_of_the_statuses():
    assert list(dict.fromkeys(rule.status for rule in RULES)) == list(HealthStatus)[:-1]


def test_only_the_new_versions_own_rows_clear_a_change_of_model():
    old, unnamed = replace(PROVING, versions=("jev-1.14.0",)), PROVING
    moved = {"version": "typesafe/jev-1.16", "new_version": True}
    assert health(old, unnamed, batch("0" * 5, versions=("jev-1.16.0",)), **moved).status == "model changed"
    assert health(old, batch("0" * 60, versions=("jev-1.16.0",)), **moved).status == "holds"


def test_a_repeated_state_proves_nothing_and_still_counts_against_green():
    def repeats(marks):
        return replace(batch(marks, 1), counted=np.zeros(len(marks), bool))

    assert health(repeats("0" * 300)).status == "unproven"
    found = health(repeats("1" * 30), batch("0" * 300, 2))
    assert (found.status, found.evidence.n, found.evidence.accuracy) == ("likely below", 300, pytest.approx(300 / 330))


def test_the_weakest_of_several_gates_decides_and_is_named():
    other = replace(GATE, name="spam")
    found = health(PROVING, batch(rows(80, 20), gate="spam"), gates=[GATE, other])
    assert (found.status, found.verdict) == ("likely below", "The promise of 95% right for spam is probably not kept.")


def test_a_gate_that_was_measured_on_no_row_promises_nothing():
    found = health(PROVING, gates=[replace(GATE, certified=None, covered=0)])
    assert (found.status, found.promise) == ("unproven", None)
