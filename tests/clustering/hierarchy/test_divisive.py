import numpy as np
import pytest
from reference import expected, matrix, same_partition
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.cluster import BisectingKMeans
from sklearn.datasets import make_blobs

from clusterflow.clustering import Divisive, thread_limit
from clusterflow.errors import InputError


def diameters(D, rows):
    """DIANA as its authors describe it: the diameter of every cluster that it splits."""
    if len(rows) < 2:
        return []
    rest = list(rows)
    splinter = [rest.pop(D[np.ix_(rest, rest)].sum(1).argmax())]
    while len(rest) > 1:
        preference = D[np.ix_(rest, rest)].sum(1) / (len(rest) - 1) - D[np.ix_(rest, splinter)].mean(1)
        if preference.max() <= 0:
            break
        splinter.append(rest.pop(preference.argmax()))
    return [D[np.ix_(rows, rows)].max(), *diameters(D, rest), *diameters(D, splinter)]


def within_ss(X, labels):
    return sum(X[labels == label].var(axis=0).sum() * np.sum(labels == label) for label in np.unique(labels))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_diana_gives_the_heights_and_cuts_of_r(metric):
    answer = expected("diana_usarrests")[metric]
    model = Divisive(metric=metric).fit(matrix("usarrests", scaled=True))
    np.testing.assert_allclose(model.distances_, answer["heights"], rtol=1e-12)
    assert all(same_partition(model.cut(int(k)), labels) for k, labels in answer["labels_by_k"].items())


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine"])
@pytest.mark.parametrize("shape", [(150, 3), (60, 80)])
def test_diana_equals_its_definition_on_rows_and_on_their_distances(metric, shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[0] *= 1e15  # an outlier whose distances would swamp any running total
    X[1] = X[2]
    D = cdist(X, X, metric)
    definition = np.sort(diameters(D, range(len(X))))
    np.testing.assert_allclose(Divisive(metric=metric).fit(X).distances_, definition, rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(Divisive(metric="precomputed").fit(D).distances_, definition, rtol=1e-9, atol=1e-14)


def test_bisecting_cuts_are_as_tight_as_those_of_scikit_learn():
    X, _ = make_blobs(6000, 4, centers=7, random_state=0)
    model = Divisive(7, splitter="bisecting").fit(X)
    theirs = BisectingKMeans(7, n_init=5, random_state=0).fit(X)
    assert within_ss(X, model.labels_) <= 1.002 * theirs.inertia_
    assert model.distances_[-1] == pytest.approx(np.sqrt(2 * within_ss(X, np.zeros(len(X)))))


@pytest.mark.parametrize("splitter", ["diana", "bisecting"])
@pytest.mark.parametrize(
    "X",
    [np.eye(40), np.argwhere(np.ones((9, 9))).repeat(3, axis=0), 1 + np.arange(20)[:, None] * 2.0**-52, [[0], [1]]],
    ids=["equidistant", "lattice", "adjacent floats", "two rows"],
)
def test_degenerate_tables_give_a_whole_tree(splitter, X):
    Z = Divisive(splitter=splitter).fit(X).linkage_matrix_
    assert hierarchy.is_valid_linkage(Z) and (np.diff(Z[:, 2]) >= 0).all()
    assert Z[-1, 3] == len(X)
    assert np.count_nonzero(Z[:, 2]) == len(np.unique(X, axis=0)) - 1


@pytest.mark.parametrize("splitter", ["diana", "bisecting"])
def test_neither_row_order_nor_threads_change_the_tree(splitter):
    rng = np.random.default_rng(1)
    X, order = rng.normal(size=(5000, 3)).round(1), rng.permutation(5000)
    with thread_limit(1):
        first = Divisive(splitter=splitter).fit(X)
    with thread_limit(4):
        second = Divisive(splitter=splitter).fit(X[order])
    assert np.array_equal(first.distances_, second.distances_)
    height = first.distances_[-30]
    assert same_partition(first.cut(height=height)[order], second.cut(height=height))


def test_the_default_splitter_suits_the_size_of_the_table():
    X = np.random.default_rng(0).random((12_000, 2))
    assert [Divisive().fit(rows).splitter_ for rows in (X[:100], X)] == ["diana", "bisecting"]


def test_what_a_splitter_cannot_do_is_refused():
    X = np.random.default_rng(0).random((150_000, 2))
    with pytest.raises(InputError, match=r"bisecting.*--sample N"):
        Divisive(splitter="diana").fit(X)
    with pytest.raises(InputError, match="euclidean or cosine"):
        Divisive(splitter="bisecting", metric="manhattan").fit(X[:9])
    with pytest.raises(InputError, match='Did you mean "diana"'):
        Divisive(splitter="dianna").fit(X[:9])
