import numpy as np
import pytest

from clusterflow.clustering.selection.knee import knee

X = np.arange(11.0)


def test_the_corner_of_a_falling_or_rising_curve_is_found():
    assert knee(X, np.maximum(100 - 30 * X, 13 - X)) == 3
    assert knee(X, np.maximum(X, 20 * X - 152)) == 8


@pytest.mark.parametrize("y", [5 - 0.3 * X, np.full(11, 14.62), 1e8 + 1e-8 * (X % 2), np.sqrt(X), X[:2], X[:0]])
def test_straight_flat_concave_and_short_curves_have_none(y):
    assert knee(X[: len(y)], y) is None
