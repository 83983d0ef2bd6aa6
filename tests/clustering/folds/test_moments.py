import numpy as np

from clusterflow.clustering.folds.moments import fold_moments


def test_moments_are_those_of_the_finite_training_rows_however_they_are_cut():
    rng = np.random.default_rng(0)
    values, folds = 1e8 + rng.normal(size=500), rng.integers(-1, 3, 500, np.int32)
    values[[0, 1, 77]] = np.nan, np.inf, -np.inf
    reference, counts, sums, squares = moments = fold_moments([values], folds, 3)
    for fold in range(3):
        deviations = values[(folds == fold) & np.isfinite(values)] - reference[fold]
        expected = len(deviations), deviations.sum(), np.square(deviations).sum()
        np.testing.assert_allclose([counts[fold], sums[fold], squares[fold]], expected)
    np.testing.assert_array_equal(fold_moments(np.split(values, [1, 130]), folds, 3), moments)
