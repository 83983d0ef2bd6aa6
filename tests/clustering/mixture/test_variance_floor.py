import numpy as np
import pytest

from clusterflow.clustering.mixture.variance_floor import raise_to_floor, variance_floor

rng = np.random.default_rng(0)
NORMAL = rng.normal(size=2000)


def floor_of(column):
    return variance_floor(column[:, None])[0]


def test_the_floor_follows_each_features_unit_and_ignores_its_offset():
    X = np.c_[NORMAL, NORMAL.round()]
    np.testing.assert_allclose(variance_floor((X + 1e4) * [1e-12, 1e9]), variance_floor(X) * [1e-24, 1e18], rtol=1e-6)


@pytest.mark.parametrize("column", [NORMAL > 0, NORMAL > 2.5, (3 * NORMAL).round()], ids=["even", "rare", "integer"])
def test_a_whole_number_cannot_have_a_density_above_one(column):
    assert floor_of(column.astype(float)) == pytest.approx(1 / (2 * np.pi), rel=0.01)


def test_a_column_that_is_mostly_zero_has_a_floor_on_the_scale_of_its_other_values():
    assert 1e-3 < floor_of(np.maximum(NORMAL - 0.5, 0)) < 0.1


@pytest.mark.parametrize("far", [np.r_[1e9, np.zeros(1999)], np.arange(2000) % 4 * 1e6], ids=["outlier", "gaps"])
def test_outliers_and_gaps_do_not_inflate_the_floor(far):
    assert floor_of(NORMAL + far) < 1e-4


def test_a_remote_code_for_unknown_does_not_blur_the_real_values():
    assert floor_of(np.r_[NORMAL, np.full(200, 9999)]) < 0.5


def test_only_the_directions_below_the_floor_are_raised():
    flat = np.array([[[2.0, 2.0], [2.0, 2.0]]])
    np.testing.assert_allclose(np.linalg.eigvalsh(raise_to_floor(flat, np.full(2, 0.1))), [[0.1, 4]])
