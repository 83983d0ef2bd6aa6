import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import expected, matrix, same_partition
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform

from clusterflow.clustering import Agglomerative, thread_limit
from clusterflow.clustering.hierarchy import limits
from clusterflow.errors import InputError

ANY_METRIC = ["single", "complete", "average", "weighted"]
IN_SCIPY = [*ANY_METRIC, "ward", "centroid", "median"]
R_NAMES = {"weighted": "mcquitty", "ward": "ward.D2"}


@pytest.fixture(autouse=True)
def late_matrix(monkeypatch):
    """Send even these small tables through the rounds before the matrix."""
    monkeypatch.setattr(limits, "_SMALL_MATRIX", 4)


def tree(X, linkage, **options):
    return Agglomerative(linkage=linkage, **options).fit(X).linkage_matrix_


def assert_each_merge_is_the_cheapest(X, Z, linkage):
    """Replay Z by the recurrence of Lance and Williams. Where distances tie, any of the cheapest merges will do."""
    squared = linkage in ("ward", "centroid", "median")
    n = len(X)
    D, sizes, slots = cdist(X, X) ** (2 if squared else 1), np.ones(n), list(range(n))
    np.fill_diagonal(D, np.inf)
    for left, right, height, size in Z:
        a, b = slots[int(left)], slots[int(right)]
        assert height ** (2 if squared else 1) == pytest.approx(D[a, b], abs=1e-9)
        assert D[a, b] <= D.min() + 1e-9
        p = 0.5 if linkage in ("weighted", "median") else sizes[a] / size
        mean, ward = p * D[a] + (1 - p) * D[b], (sizes + sizes[a]) * D[a] + (sizes + sizes[b]) * D[b] - sizes * D[a, b]
        rules = {"single": D[[a, b]].min(0), "complete": D[[a, b]].max(0), "average": mean, "weighted": mean}
        rules["ward"] = rules["energy"] = ward / (sizes + size)
        D[a] = D[:, a] = rules.get(linkage, mean - p * (1 - p) * D[a, b])
        D[b] = D[:, b] = D[a, a] = np.inf
        sizes[a] += sizes[b]
        slots.append(a)


@pytest.mark.parametrize(
    ("metric", "linkage"),
    [("euclidean", name) for name in [*IN_SCIPY, "energy"]] + [("manhattan", name) for name in ANY_METRIC],
)
def test_usarrests_gives_the_heights_and_cuts_of_r(metric, linkage):
    answers = {**expected("hclust_usarrests")[metric], "energy": expected("energy_hclust_usarrests")}
    answer = answers[R_NAMES.get(linkage, linkage)]
    model = Agglomerative(4, linkage=linkage, metric=metric).fit(matrix("usarrests", scaled=True))
    np.testing.assert_allclose(model.distances_, answer["heights"], rtol=1e-12)
    assert same_partition(model.labels_, answer["labels_k4"])


@pytest.mark.parametrize("linkage", IN_SCIPY)
@pytest.mark.parametrize("shape", [(2, 1), (17, 1), (600, 2), (400, 9), (70, 100)])
def test_random_rows_and_their_distances_give_the_tree_of_scipy(linkage, shape):
    X = np.random.default_rng(0).lognormal(size=shape)
    theirs = hierarchy.linkage(X, linkage)
    np.testing.assert_allclose(tree(X, linkage), theirs, rtol=1e-9)
    np.testing.assert_allclose(tree(cdist(X, X), linkage, metric="precomputed"), theirs, rtol=1e-9)


@pytest.mark.parametrize("linkage", [*ANY_METRIC, "energy"])
@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "minkowski", "cosine"])
def test_other_metrics_give_the_tree_of_scipy(linkage, metric):
    X = np.random.default_rng(1).normal(size=(200, 10))
    distances = pdist(X, metric, **({"p": 3} if metric == "minkowski" else {}))
    if linkage == "energy":  # Ward's recurrence on distances that are not squared
        theirs = hierarchy.linkage(np.sqrt(distances), "ward") ** [1, 1, 2, 1]
    else:
        theirs = hierarchy.linkage(distances, linkage)
    ours = tree(X, linkage, metric=metric, p=3)
    np.testing.assert_allclose(hierarchy.cophenet(ours), hierarchy.cophenet(theirs), rtol=1e-9)


@given(st.sampled_from([*IN_SCIPY, "energy"]), st.integers(0, 999), st.integers(2, 90), st.integers(1, 3))
def test_ties_and_duplicates_never_lead_to_a_dearer_merge(linkage, seed, n_rows, n_features):
    X = np.random.default_rng(seed).integers(0, 6, (n_rows, n_features))
    assert_each_merge_is_the_cheapest(X, tree(X, linkage), linkage)


@pytest.mark.parametrize("linkage", IN_SCIPY[1:])
def test_a_lattice_and_a_chain_with_few_mutual_neighbours_merge_correctly(linkage):
    for X in (np.argwhere(np.ones((12, 12))), np.arange(150.0)[:, None] ** 1.3 / 100):
        assert_each_merge_is_the_cheapest(X, tree(X, linkage), linkage)


@pytest.mark.parametrize("linkage", [*IN_SCIPY[1:], "energy"])
def test_neither_row_order_nor_threads_change_a_cut(linkage):
    rng = np.random.default_rng(2)
    X, order = rng.integers(0, 9, (900, 3)), rng.permutation(900)
    with thread_limit(1):
        first = Agglomerative(7, linkage=linkage).fit(X)
    with thread_limit(4):
        second = Agglomerative(7, linkage=linkage).fit(X[order])
    assert np.array_equal(first.distances_, second.distances_)
    assert np.array_equal(first.labels_[order], second.labels_)


@pytest.mark.parametrize("linkage", ["ward", "average"])
def test_offsets_and_tiny_values_cost_no_precision(linkage):
    far = np.random.default_rng(3).normal(size=(200, 3)) + 1e8
    theirs = hierarchy.linkage(far - 1e8, linkage)
    np.testing.assert_allclose(tree(far, linkage), theirs, rtol=1e-11)
    np.testing.assert_allclose(tree((far - 1e8) * 1e-12, linkage), theirs * [1, 1, 1e-12, 1], rtol=1e-11)


@pytest.mark.parametrize(("linkage", "top"), [("single", 1.4), ("complete", 6), ("average", 3.075)])
def test_four_items_merge_as_they_do_by_hand(linkage, top):
    upper = np.triu(squareform([0.3, 1.4, 2, 2.9, 6, 0.7]))
    by_hand = [[0, 1, 0.3, 2], [2, 3, 0.7, 2], [4, 5, top, 4]]
    np.testing.assert_allclose(tree(upper, linkage, metric="precomputed"), by_hand)


@pytest.mark.parametrize("linkage", ["single", "ward", "energy"])
def test_identical_rows_count_once_towards_the_limits(linkage):
    X = np.repeat([[0.0, 0], [0, 1], [7, 7]], [60_000, 10_000, 30_000], axis=0)
    assert np.bincount(Agglomerative(3, linkage=linkage).fit_predict(X)).tolist() == [60_000, 30_000, 10_000]


@pytest.mark.parametrize(("linkage", "shape"), [("energy", (40_000, 2)), ("average", (300_000, 2))])
def test_too_large_a_matrix_is_refused_with_the_ways_out(linkage, shape):
    with pytest.raises(InputError, match=r"GB.*ward.*--sample N"):
        tree(np.random.default_rng(0).random(shape), linkage)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"linkage": "ward", "metric": "manhattan"}, "needs the euclidean metric"),
        ({"linkage": "median", "metric": "cosine"}, "needs the euclidean metric"),
        ({"linkage": "avarage"}, 'Did you mean "average"'),
        ({"linkage": "complete", "metric": "minkowski", "p": 500}, "overflow"),
    ],
)
def test_what_a_linkage_cannot_honour_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Agglomerative(**options).fit([[0, 1], [9, 5], [2, 2]])
