import jev_eval
import numpy as np
import pytest
from jev_eval.calibrate import calibration_document, recalibration
from scipy.stats import binomtest

from jevboard.errors import InputError
from jevboard.evals.calibration import bin_of, calibration
from jevboard.evals.intervals import wilson
from jevboard.evals.recalibration import calibration_file, recalibrate, recalibrations, remap
from tests.evals.runs import RUNS, outcomes_of, records_of, team_run

STATED = np.array([0.2, 0.4, 0.6, 0.8, 1.0, 1.0])
HAPPENED = np.array([False, True, False, True, True, False])


def test_ece_and_mce_match_a_case_worked_by_hand():
    result = calibration(STATED, HAPPENED, bins=2)
    assert [(b.count, b.mean_prob, b.rate) for b in result.reliability] == [
        (2, pytest.approx(0.3), 0.5),
        (4, pytest.approx(0.85), 0.5),
    ]
    assert (result.ece, result.mce) == pytest.approx(((2 * 0.2 + 4 * 0.35) / 6, 0.35))


def test_an_empty_bin_is_kept_without_figures():
    empty = calibration(STATED, HAPPENED).reliability[0]
    assert (empty.count, empty.mean_prob, empty.rate, empty.range) == (0, None, None, (0, 1))


@pytest.mark.parametrize("bins", [1, 7, 10, 15, 20, 50, 100])
def test_every_hundredth_falls_in_the_bin_that_whole_numbers_give(bins):
    stated = np.arange(101) / 100
    assert bin_of(stated, bins).tolist() == [min(k * bins // 100, bins - 1) for k in range(101)]
    assert bin_of(stated, bins, "probability").tolist() == [max((k * bins - 1) // 100, 0) for k in range(101)]


def test_no_bins_and_too_few_folds_are_refused():
    with pytest.raises(InputError, match="at least 1 bin"):
        calibration(STATED, HAPPENED, bins=0)
    for folds in (0, 1):
        with pytest.raises(InputError, match="at least 2 folds"):
            recalibrate(STATED, HAPPENED, noul=False, folds=folds)


@pytest.mark.parametrize(("hits", "n"), [(0, 1), (1, 1), (8, 10), (0, 50), (399, 400)])
def test_the_range_of_a_share_is_scipys_wilson_range(hits, n):
    assert wilson(hits, n) == pytest.approx(tuple(binomtest(hits, n).proportion_ci(method="wilson")))


def test_the_range_of_ece_holds_a_known_truth_about_95_times_in_100():
    random, held = np.random.default_rng(0), 0
    for _ in range(400):
        stated = random.uniform(0.5, 1, 500)
        low, high = calibration(stated, random.random(500) < stated - 0.15).ece_range
        held += low <= 0.15 <= high
    assert 368 <= held <= 394


def test_the_isotonic_fit_pools_what_is_out_of_order():
    fit = recalibrate(STATED, HAPPENED, noul=True)
    assert fit.steps == [(0.2, 0.2, 0), (0.4, 0.6, 0.5), (0.8, 1.0, pytest.approx(2 / 3))]
    assert fit.midpoint == 0.4
    assert remap(np.array(fit.steps), np.array([0, 0.21, 0.6, 0.61, 2])) == pytest.approx([0, 0.5, 0.5, 2 / 3, 2 / 3])


@pytest.mark.parametrize("name", RUNS)
def test_recalibration_and_its_file_equal_jev_evals(name):
    outcomes, scoring = outcomes_of(records_of(name)), jev_eval.score_records(records_of(name))
    theirs = [recalibration(qid, scoring.kinds[qid], items) for qid, items in sorted(scoring.items.items())]
    ours = recalibrations(outcomes)
    assert [fit.midpoint for fit in ours.values()] == [fit.midpoint for fit in theirs]
    assert calibration_file(outcomes.source, ours, "now") == calibration_document(theirs, scoring.model, "now")


def test_a_question_with_under_50_rows_is_not_recalibrated():
    assert [list(recalibrations(team_run((0.9, right, 9)))) for right in (40, 41)] == [[], ["team"]]
