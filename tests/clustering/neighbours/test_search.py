import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import expected, matrix
from scipy.spatial.distance import cdist

from clusterflow.clustering import k_distances
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.neighbours.distance import strict_bound
from clusterflow.clustering.neighbours.limits import check_rows
from clusterflow.clustering.neighbours.search import count_within
from clusterflow.clustering.neighbours.tree import build_tree
from clusterflow.errors import InputError

METRICS = [("euclidean", {}), ("cityblock", {}), ("chebyshev", {}), ("minkowski", {"p": 3}), ("cosine", {})]


@pytest.mark.parametrize(("metric", "options"), METRICS)
@settings(max_examples=20)
@given(st.integers(2, 200), st.integers(1, 20), st.integers(1, 40), st.booleans())
def test_k_distances_equal_a_sort_of_all_distances(metric, options, n_rows, n_features, k, tied):
    rng, k = np.random.default_rng(n_rows), min(k, n_rows - 1)
    X = rng.integers(1, 4, (n_rows, n_features)) if tied else rng.normal(size=(n_rows, n_features))
    obvious = np.sort(cdist(X, X, metric, **options))[:, k]
    np.testing.assert_allclose(k_distances(X, k, metric, **options), obvious, atol=1e-12)


def test_k_distances_equal_rs_on_multishapes():
    curve = np.sort(k_distances(matrix("multishapes"), 4))
    np.testing.assert_allclose(curve, expected("knndist_multishapes")["k4_sorted"])


@pytest.mark.parametrize(("dtype", "scale", "offset"), [("f8", 1, 1e8), ("f8", 1e-12, 0), ("f4", 1e-12, 0)])
def test_k_distances_survive_offsets_and_tiny_values(dtype, scale, offset):
    X = np.asfortranarray(np.random.default_rng(0).normal(offset, scale, (500, 3)), dtype)
    np.testing.assert_allclose(k_distances(X, 3), np.sort(cdist(X, X))[:, 3], rtol=1e-5)


def test_a_tree_of_several_subtrees_finds_the_same_neighbours_as_sorting():
    x = np.random.default_rng(0).lognormal(size=70_001)
    gaps = np.diff(np.sort(x), prepend=-np.inf, append=np.inf)
    np.testing.assert_allclose(k_distances(x[:, None], 1)[np.argsort(x)], np.minimum(gaps[:-1], gaps[1:]))


def test_k_distances_come_from_one_triangle_of_a_table():
    X = matrix("usarrests")
    np.testing.assert_allclose(k_distances(np.tril(cdist(X, X)), 3, "precomputed"), k_distances(X, 3))


@pytest.mark.parametrize("k", [0, 5, 1.5])
def test_an_impossible_k_is_refused(k):
    with pytest.raises(InputError, match=f"k is {k}.* whole number"):
        k_distances(np.eye(5), k)


def test_a_power_that_overflows_is_refused():
    with pytest.raises(InputError, match="chebyshev"):
        k_distances(1e6 * np.eye(5), 1, "minkowski", 200)


@given(st.integers(1, 300), st.sampled_from([0.0, 1.0, 2.0, 5.0, 50.0]))
def test_weighted_counts_include_rows_at_the_radius(n_rows, radius):
    rng = np.random.default_rng(n_rows)
    X, weights = rng.integers(0, 9, (n_rows, 2)).astype(float), rng.integers(1, 5, n_rows).astype(float)
    tree = build_tree(X, Metric())
    counts = count_within(tree, strict_bound(radius, Metric()), tree.by_position(weights, 0))
    np.testing.assert_array_equal(tree.by_row(counts), (cdist(X, X) <= radius) @ weights)


def test_the_limit_depends_on_features_as_well_as_rows():
    rng = np.random.default_rng(0)
    check_rows(np.broadcast_to(0.0, (50_000_000, 2)), Metric(), passes=6, k=5)
    check_rows(np.broadcast_to(0.0, (200_000, 300)), Metric(), passes=6, k=5, screened=True)
    with pytest.raises(InputError, match=r"--sample \d+ .* --pca"):
        check_rows(rng.normal(size=(5000, 64)), Metric(), passes=1e5, k=5, screened=True)


def test_wide_rows_are_refused_only_if_they_fill_their_dimensions():
    rng = np.random.default_rng(0)
    check_rows(rng.normal(size=(20_000, 1)) * np.ones(30), Metric(), passes=3000, k=5)
    with pytest.raises(InputError, match="20,000 rows of 30 features"):
        check_rows(rng.normal(size=(20_000, 30)), Metric(), passes=3000, k=5)
