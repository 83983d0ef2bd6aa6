import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from clusterflow.clustering import DBSCAN, k_distances
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.neighbours import screen
from clusterflow.clustering.neighbours.spanning import borders, spanning_tree

KINDS = {
    "plain": lambda rng, X: X,
    "integers": lambda rng, X: np.round(X / 2),
    "copies": lambda rng, X: X[rng.integers(0, len(X) // 6 + 1, len(X))],
    "identical": lambda rng, X: np.ones_like(X),
    "offset": lambda rng, X: X + 1e8,
    "tiny": lambda rng, X: X * 1e-120,
    "far clusters": lambda rng, X: X + 10.0 ** rng.integers(1, 4) * rng.normal(size=X.shape)[np.arange(len(X)) % 2],
    "outliers": lambda rng, X: X * np.where(rng.random((len(X), 1)) < 0.1, 1e30, 1),
    "one axis": lambda rng, X: X * np.r_[1, np.full(X.shape[1] - 1, 1e-5)],
}
SHAPES = st.integers(2, 700), st.integers(24, 70), st.integers(1, 30)


def rows(kind, n_rows, n_features):
    rng = np.random.default_rng(n_rows)
    return KINDS[kind](rng, rng.normal(size=(n_rows, n_features)))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(*SHAPES)
def test_wide_k_distances_equal_a_sort_of_all_distances(kind, n_rows, n_features, k):
    X, k = rows(kind, n_rows, n_features), min(k, n_rows - 1)
    np.testing.assert_allclose(k_distances(X, k), np.sort(cdist(X, X))[:, k], rtol=1e-14)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(*SHAPES, st.floats(0, 1))
def test_the_screen_changes_no_bit_of_any_search(kind, n_rows, n_features, k, share):
    X, k = rows(kind, n_rows, n_features), min(k, n_rows - 1)
    eps = np.quantile(k_distances(X, k), share, method="lower") or 1.0  # some rows lie just at eps

    def searches():
        model, tree = DBSCAN(eps, min_samples=k + 1).fit(X), spanning_tree(X, Metric(), k)
        new = model.rule_.assign((X + X[::-1]) / 2)
        radius = borders(X, Metric(), tree.core_distances).radius
        return model.labels_, model.core_sample_indices_, new.labels, new.distance, tree.heights, radius

    screened = searches()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(screen, "_WIDE", np.inf)
        np.testing.assert_equal(screened, searches())


def test_wide_rows_with_no_core_row_are_all_noise():
    assert (DBSCAN(0.1, min_samples=3).fit_predict(rows("plain", 100, 40)) == -1).all()
