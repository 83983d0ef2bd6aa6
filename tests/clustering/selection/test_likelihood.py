import numpy as np
import pytest
from scipy import stats

from clusterflow.clustering.selection.likelihood import gaussian_fit, skewness_and_kurtosis

N_ROWS = 40_000
WHOLE = np.zeros(N_ROWS, int)


@pytest.mark.parametrize(("draw", "gain"), [("normal", -np.log(4 - 8 / np.pi) / 2), ("uniform", 0)])
def test_halving_a_long_cloud_gains_nothing(draw, gain):
    rows = getattr(np.random.default_rng(0), draw)(size=(N_ROWS, 2))
    rows -= rows.mean(axis=0)
    halves, sheared = (rows[:, 0] > 0).astype(int), rows @ [[5, 5], [0, 1]]
    whole, halved = (gaussian_fit(sheared, labels, np.zeros((2, 2)), N_ROWS) for labels in (WHOLE, halves))
    assert halved - whole == pytest.approx(gain, abs=0.01)


def test_moments_are_those_within_the_clusters():
    rng = np.random.default_rng(0)
    noise, labels = rng.gamma(9, size=N_ROWS), rng.integers(2, size=N_ROWS)
    rows = np.column_stack([noise * (1 + labels) + 100 * labels, labels])  # the second is constant in each cluster
    expected = stats.skew(noise), stats.kurtosis(noise, fisher=False)
    assert skewness_and_kurtosis(rows, labels) == pytest.approx(expected, rel=0.01)
