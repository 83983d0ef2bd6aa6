import numba
import numpy as np
import pytest

from clusterflow.clustering.jit import vectors as v
from clusterflow.clustering.jit.compiler import subroutine


@subroutine
def _clipped_square(x):
    return v.select((x > -1) & (x < 1), v.fma(x, x, 0), v.minimum(v.absolute(x), 2))


@numba.njit
def _apply(values, exps, logs, clipped, whole):
    total, positives = v.splat(values, 0), 0
    for start in range(0, values.size, v.lanes(values)):
        x = v.load(values, start)
        v.store(exps, start, v.exp(x))
        v.store(logs, start, v.log(v.sqrt(x * x)))
        v.store(clipped, start, _clipped_square(x))
        v.store(whole, start, v.load_as(whole, start, x) + v.lane_numbers(x))
        total += x / 2
        positives += v.bits(x > 0) & 1
    return v.lane_sum(total), positives


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vector_operations_match_numpy(dtype):
    values = np.random.default_rng(0).uniform(-80, 80, 4096).astype(dtype)
    values[:2048] /= 50
    values[0] = -1e4
    exps, logs, clipped = np.empty((3, 4096), dtype)
    whole = np.full(4096, 7, np.int32)
    total, positives = _apply(values, exps, logs, clipped, whole)
    tolerance = 8 * np.finfo(dtype).eps
    np.testing.assert_allclose(exps, np.exp(values), rtol=tolerance)
    np.testing.assert_allclose(logs, np.log(abs(values)), rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(clipped, np.where(abs(values) < 1, values**2, np.minimum(abs(values), 2)))
    assert whole.tolist() == (7 + np.arange(4096) % (64 // values.itemsize)).tolist()
    assert total == pytest.approx(values.sum(dtype=float) / 2, rel=1e-4)
    assert positives == (values[:: 64 // values.itemsize] > 0).sum()
