import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from clusterflow.clustering.selection.segmentation import feature_numbers, shuffled
from clusterflow.clustering.selection.stability import adjusted_rand, best_matches

PAIRS = st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 4)), min_size=1, max_size=30)


@given(PAIRS)
def test_the_adjusted_rand_index_is_scikit_learns(pairs):
    ours, theirs = np.transpose(pairs)
    assert adjusted_rand(ours, theirs) == pytest.approx(adjusted_rand_score(ours, theirs))


@given(PAIRS)
def test_each_cluster_gets_its_best_jaccard_index(pairs):
    ours, theirs = np.transpose(pairs)
    expected = [
        max(((ours == a) & (theirs == b)).sum() / ((ours == a) | (theirs == b)).sum() for b in range(5))
        if a in ours
        else np.nan
        for a in range(4)
    ]
    np.testing.assert_allclose(best_matches(ours, theirs, 4), expected)


def test_a_shuffle_keeps_each_category_whole_and_undoes_relations():
    rng = np.random.default_rng(0)
    levels = np.eye(3)[rng.integers(3, size=2000)]
    X = np.column_stack([levels[:, 0] + rng.normal(0, 0.1, 2000), 2 * levels, levels[:, ::-1], rng.random(2000) < 0.5])
    assert feature_numbers(X).tolist() == [0, 1, 1, 1, 2, 2, 2, 3]
    mixed = shuffled(X, rng)
    assert (mixed[:, 1:4].sum(axis=1) == 2).all()
    np.testing.assert_array_equal(np.sort(mixed, axis=0), np.sort(X, axis=0))
    assert abs(np.corrcoef(mixed[:, 0], mixed[:, 1])[0, 1]) < 0.1
