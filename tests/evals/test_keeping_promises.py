"""Checks, the running alarm and health, under a gate for each group and a limit on misses."""

from dataclasses import replace

import numpy as np
import pytest

from jevboard.evals import drift, running
from jevboard.evals.applying import decide
from jevboard.evals.evidence import WRONG, Batch, acted_on, mark_all, promised_gates
from jevboard.evals.groups import Grouping
from jevboard.evals.health import judge
from jevboard.evals.health_facts import Facts
from tests.evals.batches import batch, day
from tests.evals.promised import file_with
from tests.evals.runs import QUESTIONS, generated, in_languages, outcomes_of

FILE = file_with({"en": 0.6, "de": 0.9})
LIMITED = file_with({"en": 0.6, "de": 0.9}, limit=0.02)
EN, DE, SALES = "language = en", "language = de", "team catches sales"
GOOD = [("billing", 0.95, 392, 8), ("billing", 0.1, 50, 50)]


def run_of(**languages):
    records = in_languages(**languages)
    groups = Grouping.of(each["meta"]["language"] for each in records)
    return replace(outcomes_of(records), meta={"language": groups})


def statuses(check):
    return {gate.name: gate.status for gate in check.gates}


@pytest.mark.parametrize("rule", ["exact", "classic", "running"])
def test_a_group_that_falls_fails_the_check_though_the_average_is_above_the_target(rule):
    rows = run_of(en=[("billing", 0.7, 1960, 40)], de=[("billing", 0.95, 75, 25), ("billing", 0.7, 0, 25)])

    check = drift.check(FILE, rows, rule)

    assert statuses(check) == {EN: "holds", DE: "drifted"}
    assert [(gate.now.n, gate.covered, gate.now.wrong) for gate in check.gates] == [(2000, 2000, 40), (125, 100, 25)]
    assert check.reasons[0].startswith("The gate for language = de")


@pytest.mark.parametrize("rule", ["exact", "running"])
def test_a_miss_is_a_true_answer_that_was_acted_on_as_another_and_escalated_rows_count_too(rule):
    # Wrong answers of tech are truly sales. Those at 0.7 act in English, and escalate in German and in French.
    sales = [("sales", 0.95, 100, 0), ("tech", 0.7, 0, 30)]
    rows = run_of(fr=sales, de=GOOD * 3 + sales, en=GOOD * 3 + sales)

    check = drift.check(LIMITED, rows, rule)

    assert (check.gates[2].covered, check.gates[2].now.wrong, check.gates[2].status) == (390, 30, "drifted")
    assert "misses of team = sales" in check.reasons[-1]
    assert "30 of these 390 such rows (7.7%) were handled as something else" in check.reasons[-1]


def test_a_promise_with_too_few_rows_keeps_a_check_from_passing():
    check = drift.check(FILE, run_of(en=GOOD, de=[("billing", 0.95, 12, 0)], fr=GOOD))

    assert (check.status, statuses(check)) == ("inconclusive", {EN: "holds", DE: "too few rows"})
    assert "Too few count for language = de (12)" in check.reasons[0]
    assert check.warnings == ["500 of 1,012 labeled rows have a missing or unknown language, and so escalate."]


def test_rows_without_the_field_prove_no_limit_although_none_is_missed():
    check = drift.check(LIMITED, outcomes_of(in_languages(en=[("sales", 1.0, 400, 0)])))

    assert (check.status, set(statuses(check).values())) == ("inconclusive", {"no data"})
    assert check.warnings == ["The gates go by language, which none of these rows has."]


def test_a_run_is_acted_on_exactly_where_its_replies_would_be():
    records = generated(0, 300)
    file = file_with({"billing": 0.6, "tech": 0.8}, by="team", questions=QUESTIONS)
    file["policy"] |= {"gated": ["team", "urgent"], "escalate": {"urgent": [True]}}
    replies = [{"answers": {each["id"]: each["answer"] for each in records if each["row"] == at}} for at in range(300)]

    acted = acted_on(file, outcomes_of(records))

    assert acted.tolist() == [decide(file, reply).act for reply in replies]
    covered = [marks != ord("-") for marks in mark_all(file, outcomes_of(records)).values()]
    assert sum(covered).tolist() == acted.tolist()
    assert all(each.any() for each in covered)


def test_groups_share_the_leading_gates_part_of_the_alarm():
    assert running.levels_for(FILE, {EN, DE}) == {EN: 40, DE: 40}
    assert running.levels_for(LIMITED, {EN, DE, SALES}) == {EN: 50, DE: 50, SALES: 100}


@pytest.mark.slow
def test_ten_groups_at_their_floor_raise_a_false_alarm_in_at_most_one_year_in_twenty():
    file, chance = file_with(dict.fromkeys("abcdefghij", 0.5)), np.random.default_rng(0)

    def week(number):
        group, wrong = chance.integers(10, size=100), chance.random(100) < 0.1
        marks = np.where(wrong, WRONG, ord("0"))
        own = {gate.name: np.where(group == at, marks, ord("-")) for at, gate in enumerate(promised_gates(file))}
        return Batch(np.full(100, number), own, np.ones(100, bool))

    years = [running.weigh(file, [week(number) for number in range(52)]).values() for _ in range(60)]

    assert sum(any(alarm.drifted or alarm.recovered for alarm in year) for year in years) <= 3


def health(*batches, **facts):
    return judge(Facts(day(50), promised_gates(LIMITED), batches, **facts))


PROVING = [batch("0" * 200, 40, gate) for gate in (EN, DE, SALES)]


def test_health_is_green_only_when_every_promise_is_proven():
    assert health(*PROVING).status == "holds"
    for lacking in range(3):
        found = health(*PROVING[:lacking], *PROVING[lacking + 1 :])
        assert (found.status, found.promise.gate) == ("unproven", (EN, DE, SALES)[lacking])
        assert "2 of the 3 promises are proven." in found.summary


def test_health_names_the_worst_promise():
    weak = health(PROVING[0], batch("0" * 70 + "1" * 30, 40, DE), PROVING[2])
    missing = health(*PROVING[:2], batch("0" * 90 + "1" * 10, 40, SALES))
    old = health(batch("0" * 2000, 0, EN), *PROVING[1:])
    fallen = health(PROVING[0], alarm_open=True, fallen={EN})

    assert (weak.status, weak.verdict) == (
        "likely below",
        "The promise of 90% right for language = de is probably not kept.",
    )
    assert missing.summary.startswith(
        "The promise of at most 2% missed for team = sales is probably not kept. Audits of 100 rows from 13 December "
        "found 10.0% missed, or between 5.5% and 16.4% allowing for chance."
    )
    assert (old.status, old.promise.gate) == ("stale", EN)
    assert (fallen.status, fallen.promise.gate) == ("failing", EN)


def test_an_audit_weighs_in_each_group_as_much_as_that_groups_decisions():
    first = batch("0" * 100, 40, DE, stands_for=50.0, weights={DE: 1.0})
    second = batch("01" * 50, 41, DE, stands_for=50.0, weights={DE: 3.0})

    assert health(first, second).evidence.accuracy == pytest.approx(1 - 150 / 400)
