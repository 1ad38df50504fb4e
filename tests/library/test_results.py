"""Each function beside jev-eval's, on the same records."""

from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime

import jev_eval
import pytest
from jev_eval.thresholds import picker as their_picker
from jev_eval.yes import yes_field

import jevboard
from jevboard.formats.thresholds import read_thresholds, thresholds_bytes
from tests.evals.runs import MOOD, TEAM, generated, record, records_of, team_records, urgent_records

NOW = datetime(2026, 10, 4, 12, tzinfo=UTC)
# jev-eval leaves unanswered rows out of a coverage and we do not, so the two are compared on the others.
RECORDS = [record for record in generated(0) if record["answer"] is not None]
PROPERTIES = ("gap", "escalation", "cost", "usable")


def assert_same(ours, theirs, within=1e-9):
    """Every field, property, type of container and number of their result is in ours."""
    if is_dataclass(theirs):
        assert type(ours).__name__ == type(theirs).__name__
        for name in [*(f.name for f in fields(theirs)), *(name for name in PROPERTIES if hasattr(theirs, name))]:
            assert_same(getattr(ours, name), getattr(theirs, name), within)
        return
    assert type(ours) is type(theirs), (ours, theirs)
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same(ours[key], theirs[key], within)
    elif isinstance(theirs, list | tuple):
        for our, their in zip(ours, theirs, strict=True):
            assert_same(our, their, within)
    else:
        assert ours == (pytest.approx(theirs, abs=within) if isinstance(theirs, float) else theirs)


def both(call, within=1e-9):
    assert_same(call(jevboard), call(jev_eval), within)


def items(tool, qid="team"):
    return tool.score_records(RECORDS).items[qid]


CALLS = {
    "score_records": lambda t: t.score_records(generated(0), 1),
    "score_answer": lambda t: [t.score_answer(r["row"], r["question"], r["answer"], r["gold"]) for r in generated(0)],
    "composite": lambda t: t.composite(t.score_records(RECORDS, 1)),
    "report": lambda t: t.report(RECORDS, bins=8),
    "report with no answers": lambda t: t.report(team_records((None, 2, 0))),
    "report of nothing": lambda t: t.report([]),
    "slices": lambda t: [t.slice_report(RECORDS, spec, 4) for spec in ("length", "meta.source")],
    "compare": lambda t: t.compare(RECORDS, generated(1, start=50), 1),
    "compare with nothing": lambda t: t.compare(RECORDS, []),
    "bins": lambda t: [(b := t.bin_by_confidence(items(t, q), 4), t.ece(b), t.mce(b)) for q in ("mood", "urgent")],
    "risk_coverage": lambda t: [t.risk_coverage(items(t)), t.risk_coverage(items(t), [0.57, 1.5])],
    "selective_accuracy": lambda t: [t.selective_accuracy(items(t), gate) for gate in (0, 0.8, 2)],
    "no items": lambda t: [
        (t.risk_coverage([]), t.selective_accuracy([], 0.5), t.ece([]), t.mce([]), t.bin_by_confidence([], 2)),
        (t.isotonic([]), t.recommend_threshold([], target_accuracy=0.9), t.recalibration("q", "noul", [])),
    ],
    "recommend_threshold": lambda t: [
        t.recommend_threshold(t.score_records(generated(0, decimals=None)).items["team"], **goal)
        for goal in ({"target_accuracy": 0.93}, {"max_escalation": 0.25}, {"max_escalation": 0})
    ],
    "isotonic": lambda t: t.isotonic([(0.1, True), (0.2, False), (0.2, False), (0.7, True), (0.9, True)]),
    "recalibration": lambda t: t.recalibration("urgent", "noul", items(t, "urgent"), 8, 3),
    "calibration_document": lambda t: t.calibration_document([t.recalibration("team", "choice", items(t))], "m", "now"),
    "parse_inline": lambda t: [t.parse_inline(spec) for spec in ("a:noul", "b:choice(x, y)", "c:score(x,y,z)")],
}


@pytest.mark.parametrize("name", CALLS)
def test_a_result_has_jev_evals_shape_and_numbers(name):
    both(CALLS[name])


@pytest.mark.parametrize("name", ["sms-spam", "support-tickets"])
def test_usage_and_slices_agree_on_recorded_answers(name):
    both(lambda t: (t.usage(records_of(name)), t.slice_report(records_of(name), "length")))


def recommended(tool, guard, pick):
    scoring, options = tool.score_records(RECORDS, 1), tool.GuardOptions(guard, 40, 0.4, 7)
    recommendations = tool.recommend_all(scoring, pick, options)
    return recommendations, tool.thresholds_document(recommendations, scoring, options, now=NOW)


@pytest.mark.parametrize("guard", ["bootstrap", "holdout", "none"])
def test_a_callers_own_picker_is_guarded_to_jev_evals_numbers(guard):
    def with_own(tool):
        recs, document = recommended(tool, guard, lambda rows: tool.recommend_threshold(rows, max_escalation=0.3))
        return recs, {key: value for key, value in document.items() if key != "provenance"}

    both(with_own, within=1e-4)


@pytest.mark.parametrize("guard", ["holdout", "none"])
def test_our_picker_gives_jev_evals_gates_and_yes_cuts(guard):
    ours, theirs = (
        recommended(jevboard, guard, jevboard.picker(0.9)),
        recommended(jev_eval, guard, their_picker(0.9, None)),
    )
    assert_same(ours[0], theirs[0], 1e-4)
    cuts = (
        t.yes_cuts(t.score_records(RECORDS), [0.7, 0.9], t.GuardOptions(guard, 0, 0.4, 7)) for t in (jevboard, jev_eval)
    )
    for our, their in zip(*cuts, strict=True):
        assert_same(our, their, 1e-4)
        assert our.recall == pytest.approx(min(their.recall, 1))


def test_our_pickers_bootstrap_agrees_with_the_row_by_row_one():
    scoring, options = jevboard.score_records(RECORDS), jevboard.GuardOptions(resamples=200)
    pick = jevboard.picker(max_escalation=0.3)
    fast, slow = (jevboard.recommend_all(scoring, own, options)[1] for own in (pick, lambda rows: pick(rows)))
    assert fast.point.threshold == slow.point.threshold
    assert fast.interval.oob_accuracy == pytest.approx(slow.interval.oob_accuracy, abs=0.01)


def test_yes_cuts_go_into_a_valid_document_as_they_are_or_as_jev_evals_field():
    scoring, options = jevboard.score_records(RECORDS), jevboard.GuardOptions("none", 0, 0, 0)
    cuts = jevboard.yes_cuts(scoring, [0.9], options)
    direct, ready = (jevboard.thresholds_document([], scoring, options, given) for given in (cuts, yes_field(cuts)))
    assert direct["yesAt"] == ready["yesAt"] != {}
    assert all(read_thresholds(thresholds_bytes(document)) == document for document in (direct, ready))


def test_check_gives_jev_evals_results_on_either_tools_document():
    for tool, pick in ((jevboard, jevboard.picker(0.85)), (jev_eval, their_picker(0.85, None))):
        document = recommended(tool, "none", pick)[1]
        later = generated(1, worse=0.15, start=400)
        both(lambda t, document=document, later=later: t.check(document, t.score_records(later, 1)))
        assert "drifted" in {gate.status for gate in jevboard.check(document, jevboard.score_records(later, 1))}


def test_items_that_the_caller_filtered_are_the_ones_that_are_used():
    scoring = jevboard.score_records(RECORDS)
    document = recommended(jevboard, "none", jevboard.picker(max_escalation=0))[1]
    fewer = replace(scoring, items={qid: own[:60] for qid, own in scoring.items.items()})
    assert jevboard.recommend_all(fewer, jevboard.picker(0.5), jevboard.GuardOptions())[0].n == 60
    assert jevboard.check(document, fewer)[0].covered == 60


@pytest.mark.parametrize("pick", [jevboard.picker(0.9), lambda rows: jevboard.picker(0.9)(rows)])
def test_one_state_repeated_is_too_few_rows_for_a_gate(pick):
    same = [record(row, "team", {"choice": "tech", "confidence": 1}, "tech", state="one") for row in range(200)]
    assert jevboard.recommend_all(jevboard.score_records(same), pick, jevboard.GuardOptions())[0].status == "refused"


@pytest.mark.parametrize("escalate", [None, {"team": ["sales"]}, "own picker"])
def test_unanswered_rows_count_as_escalated(escalate):
    scoring, pick = jevboard.score_records(team_records((1.0, 150, 0), (None, 50, 0))), jevboard.picker(0.9)
    if escalate == "own picker":
        pick, escalate = lambda rows: jevboard.picker(0.9)(rows), None
    [gate] = jevboard.recommend_all(scoring, pick, jevboard.GuardOptions("none"), escalate=escalate)
    assert (gate.point.coverage, gate.point.covered, gate.in_sample.coverage) == (0.75, 150, 0.75)


def test_a_noul_threshold_selects_both_sides_of_its_tie():
    scored = jevboard.score_records(urgent_records((0.95, 5, 0), (0.05, 0, 5), (0.6, 0, 10))).items["urgent"]
    point = jevboard.recommend_threshold(scored, target_accuracy=1)
    assert jevboard.selective_accuracy(scored, point.threshold) == (1, 0.5) == (point.accuracy, point.coverage)


def test_a_certified_picker_says_so_in_the_document():
    gates = recommended(jevboard, "none", jevboard.picker(0.8, certify=0.9))[1]["provenance"]["gates"]
    assert gates["team"]["certified"] == 0.9


def test_records_that_a_program_made_need_no_hashes_and_joined_runs_keep_their_rows():
    bare = {"model": "m", "row": 0, "id": "q", "question": TEAM, "answer": {"choice": "tech", "confidence": 1}}
    assert jevboard.report([bare | {"gold": "tech"}])["questions"]["q"].accuracy == 1
    once, twice = (jevboard.composite(jevboard.score_records(RECORDS * times)) for times in (1, 2))
    assert len(twice) == 2 * len(once)


def test_an_answer_outside_the_scale_is_not_scored():
    assert jevboard.score_answer(0, MOOD, {"score": 9, "confidence": 1}, "low") is None


@pytest.mark.parametrize(
    "call",
    [
        lambda: jevboard.recommend_threshold([]),
        lambda: jevboard.recommend_threshold([], target_accuracy=0.9, max_escalation=0.1),
        lambda: jevboard.recommend_threshold([], target_accuracy=95),
        lambda: jevboard.picker(max_escalation=0.2, certify=0.95),
        lambda: recommended(jevboard, "jackknife", jevboard.picker(0.9)),
        lambda: jevboard.slice_report(RECORDS, "colour"),
        lambda: jevboard.bin_by_confidence([], 0),
        lambda: jevboard.check({"version": 2}, jevboard.score_records(RECORDS)),
        lambda: jevboard.parse_inline("team:choice(a)"),
    ],
)
def test_a_wrong_argument_is_a_value_error(call):
    with pytest.raises(jevboard.InputError) as raised:
        call()
    assert isinstance(raised.value, ValueError)
