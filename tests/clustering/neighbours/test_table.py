import numpy as np
import pytest

from clusterflow.clustering.neighbours.table import symmetric_distances
from clusterflow.errors import InputError

# Items 1 and 4 coincide, so a true zero lies off the diagonal.
FULL = np.array([[0, 0.3, 1.4, 0], [0.3, 0, 2.9, 6], [1.4, 2.9, 0, 0.7], [0, 6, 0.7, 0]])


@pytest.mark.parametrize("triangle", [np.tril, np.triu])
@pytest.mark.parametrize("blank", [0, np.nan])
def test_either_triangle_is_enough(triangle, blank):
    kept = triangle(~np.eye(4, dtype=bool))
    np.testing.assert_array_equal(symmetric_distances(np.where(kept, FULL, blank)), FULL)


def test_rounding_between_the_triangles_is_forgiven():
    table = symmetric_distances(FULL + 1e-9 * np.triu(FULL))
    np.testing.assert_array_equal(table, table.T)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0, 1, 2]], r"shape \(1, 3\)"),
        ([[0, "far"], [1, 0]], "not a dense table of numbers"),
        ([[0, -1], [-1, 0]], r"row 1, column 2 \(-1\) is negative"),
        ([[0, np.inf], [np.inf, 0]], "not finite"),
        ([[1, 0.5], [0.5, 1]], "not similarities"),
        ([[0, 1], [2, 0]], "differs from its mirror image"),
        ([[0, np.nan], [np.nan, 0]], "missing from both triangles"),
        ([[0, 0, 0], [1, 0, 0], [np.nan, 2, 0]], r"row 3, column 1 \(nan\) is missing"),
    ],
)
def test_a_faulty_table_is_refused_with_the_place(table, message):
    with pytest.raises(InputError, match=message):
        symmetric_distances(table)
