import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clusterflow.clustering.core.distinct import distinct_rows


@given(st.integers(0, 999), st.integers(1, 80), st.integers(1, 4), st.sampled_from([1, 3, 50]))
def test_distinct_rows_equal_those_of_numpy(seed, n_rows, n_features, levels):
    X = np.random.default_rng(seed).integers(0, levels, (n_rows, n_features)).astype(float)
    rows, inverse, counts = distinct_rows(X)
    theirs = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    assert all(map(np.array_equal, (X[rows], inverse, counts), theirs))
