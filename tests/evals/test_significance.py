"""The sums that stand in for SciPy's, to keep it out of the short commands, give SciPy's results."""

import numpy as np
import pytest
from scipy.optimize import isotonic_regression
from scipy.special import betaincinv
from scipy.stats import binom

from jevboard.evals.recalibration import fit_steps, remap
from jevboard.evals.significance import POWER, binomial_rise, detectable_drop


@pytest.mark.parametrize("n", [0, 1, 7, 400, 3_000_000])
@pytest.mark.parametrize("share", [0, 1e-6, 0.1, 0.5, 0.999, 1])
def test_the_binomial_tail_is_scipys(n, share):
    spread = (n * share * (1 - share)) ** 0.5
    for hits in {0, n, *(int(np.clip(n * share + z * spread + 1, 0, n)) for z in (-5, -1, 0, 2, 20))}:
        assert binomial_rise(hits, n, share) == pytest.approx(binom.sf(hits - 1, n, share), rel=1e-8, abs=1e-290)


@pytest.mark.parametrize(("errors", "covered"), [(1, 30), (25, 300), (30, 30), (5200, 100_000)])
def test_the_detectable_drop_is_the_beta_quantile(errors, covered):
    drop = detectable_drop(0.95, covered, lambda seen: seen >= errors)
    assert drop == pytest.approx(betaincinv(errors, covered - errors + 1, POWER) - 0.05, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_the_isotonic_fit_is_scipys(seed):
    random = np.random.default_rng(seed)
    values = np.sort(random.random(10 ** (seed % 4 + 1)))
    rows = random.integers(1, 20, len(values))
    hits = random.binomial(rows, values if seed % 2 else np.sin(3 * values))
    expected = isotonic_regression(hits / rows, weights=rows).x
    assert remap(fit_steps(values, rows, hits), values) == pytest.approx(expected)
