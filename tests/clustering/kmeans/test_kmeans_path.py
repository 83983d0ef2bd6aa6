import numpy as np
import pytest
from reference import matrix
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.datasets import make_blobs

from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.kmeans.moves import merged
from clusterflow.clustering.kmeans.path import KMeansPath


@pytest.mark.parametrize("seed", range(10))
def test_the_within_sum_of_squares_never_rises(seed):
    X = np.random.default_rng(seed).lognormal(size=(500, 3))
    path = KMeansPath(X, seed=seed)
    points = [path[k] for k in range(1, 21)]
    within = [np.square(X - point.centres[point.labels]).sum() for point in points]
    np.testing.assert_allclose([point.within_ss for point in points], within)
    assert np.all(np.diff(within) < 0)


def test_a_solution_does_not_depend_on_how_far_the_path_goes():
    X = np.random.default_rng(0).standard_normal((50_000, 3))
    short, long = KMeansPath(X), KMeansPath(X)
    long[7]
    np.testing.assert_array_equal(short[4].centres, long[4].centres)
    np.testing.assert_array_equal(short[4].labels, long[4].labels)


def test_it_passes_through_the_optimum_of_usarrests():
    for seed in range(20):
        assert KMeansPath(matrix("usarrests", scaled=True), seed=seed)[4].within_ss == pytest.approx(56.40317)


@pytest.mark.parametrize("metric", [Metric(), Metric.named("manhattan"), Metric.named("minkowski", 1.5)])
def test_it_finds_every_cluster_at_the_true_k(metric):
    X, truth = make_blobs(600, centers=12.0 * np.column_stack(np.divmod(np.arange(20), 5)), random_state=0)
    assert len(set(zip(KMeansPath(X, metric)[20].labels, truth, strict=True))) == 20


def test_clusters_past_the_distinct_rows_are_empty():
    point = KMeansPath(np.array([[0.1], [0.1], [0.1], [0.7]]))[6]
    assert (len(point.centres), len(set(point.labels)), point.within_ss) == (6, 2, pytest.approx(0))


def test_merging_centres_follows_wards_tree():
    centres = np.random.default_rng(0).standard_normal((40, 3))
    groups = fcluster(ward(centres), 6, "maxclust")
    means = [centres[groups == group].mean(axis=0) for group in range(1, 7)]
    np.testing.assert_allclose(np.sort(merged(centres, np.ones(40), 6), axis=0), np.sort(means, axis=0))
