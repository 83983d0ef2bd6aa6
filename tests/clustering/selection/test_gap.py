import numpy as np
import pytest

from clusterflow.clustering.kmeans.path import KMeansPath
from clusterflow.clustering.selection.gap import box_variances, gap_statistic


@pytest.mark.parametrize(("n_rows", "sides"), [(50, [3, 2, 1, 0.5]), (1000, [1, 1]), (300, [1] * 16)])
def test_the_reference_matches_k_means_on_simulated_boxes(n_rows, sides):
    paths = [KMeansPath(np.random.default_rng(seed).random((n_rows, len(sides))) * sides) for seed in range(10)]
    for k in (1, 2, 3, 6, 10):
        gaps, errors = np.transpose([gap_statistic(np.square(sides) / 12, n_rows, k, p[k].within_ss) for p in paths])
        assert abs(gaps.mean()) < 0.1
        assert errors[0] / 3 < gaps.std() < errors[0] * 3


@pytest.mark.parametrize("n_features", [2, 600])
def test_the_box_follows_the_principal_axes(n_features):
    rng = np.random.default_rng(0)
    rows = (rng.random((500, 2)) * [12, 3]) @ np.linalg.qr(rng.normal(size=(n_features, 2)))[0].T
    np.testing.assert_allclose(np.sort(box_variances(rows))[-2:], [9 / 12, 144 / 12], rtol=0.12)
