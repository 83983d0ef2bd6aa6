import numpy as np
import pytest

from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.kmeans.path import KMeansPath
from clusterflow.clustering.selection.evidence import CERTAIN_DEPTH, LIKELY_DEPTH
from clusterflow.clustering.selection.measurements import SweptRows


def depths(X, k):
    return SweptRows(X, Metric(), 0, len(X)).measure(k, KMeansPath(X)[k].labels).depths


def test_a_valley_deepens_as_two_clusters_part():
    noise, side = np.random.default_rng(0).normal(size=(1000, 3)), np.repeat([[0, 0, 0], [1, 0, 0]], 500, axis=0)
    merged, touching, apart = (depths(noise + distance * side, 2)[0] for distance in (1.5, 4, 8))
    assert merged < LIKELY_DEPTH < CERTAIN_DEPTH < touching < apart


@pytest.mark.parametrize(
    "draw",
    [
        pytest.param(lambda rng: rng.random((20_000, 2)), id="cells narrow towards their boundaries"),
        pytest.param(lambda rng: rng.normal(size=(1500, 100)), id="a fit to wide noise opens gaps"),
        pytest.param(lambda rng: rng.integers(0, 4, (5000, 2)).astype(float), id="whole numbers"),
        pytest.param(lambda rng: rng.normal(size=(200, 2)).repeat(50, axis=0), id="repeated rows"),
    ],
)
def test_no_valley_is_found_in_one_cloud(draw):
    assert depths(draw(np.random.default_rng(0)), 12).max() < LIKELY_DEPTH


@pytest.mark.parametrize("n_levels", [3, 6, 12])
def test_the_levels_of_a_category_are_no_more_apart_than_those_of_a_flag(n_levels):
    X = np.eye(n_levels)[np.random.default_rng(0).integers(n_levels, size=6000)]
    assert depths(X, n_levels).max() < 1
