import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from clusterflow.clustering.neighbours.codes import build_panels
from clusterflow.clustering.neighbours.scan import nearest_points

# Each makes 8-bit codes of little use in another way.
DISTORTIONS = {
    "none": lambda X, rng: X,
    "one large feature": lambda X, rng: X * np.where(np.arange(X.shape[1]), 1, 1e5),
    "far tight groups": lambda X, rng: X + 1e4 * rng.normal(size=(3, X.shape[1]))[rng.integers(3, size=len(X))],
    "lengths of every size": lambda X, rng: X * 10.0 ** rng.integers(-30, 30, (len(X), 1)),
    "huge": lambda X, rng: X * 1e140,
    "tiny": lambda X, rng: X * 1e-140,
    "lattice": lambda X, rng: np.round(X / 2),
}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(list(DISTORTIONS)), st.integers(1, 70), st.integers(1, 200), st.integers(1, 80), st.integers(0))
def test_the_nearest_points_are_those_of_brute_force(distortion, width, n_points, k, seed):
    rng, k = np.random.default_rng(seed), min(k, n_points)
    X, points = np.split(DISTORTIONS[distortion](rng.normal(size=(70 + n_points, width)), rng), [70])
    found = nearest_points(X, build_panels(points, X.dtype, rng.permutation(n_points)), k)
    squares = cdist(X, points, "sqeuclidean")
    np.testing.assert_allclose(found.squares, np.sort(squares)[:, :k], rtol=1e-12)
    np.testing.assert_allclose(np.take_along_axis(squares, found.indices, 1), found.squares, rtol=1e-12)
    if distortion == "lattice":
        assert (found.indices == np.argsort(squares, kind="stable")[:, :k]).all()


@pytest.mark.parametrize("width", [17, 384])
def test_float32_rows_among_thousands_of_points(width):
    X, points = np.split(np.random.default_rng(0).normal(size=(2500, width)).astype(np.float32) + 3, [100])
    found = nearest_points(X, build_panels(points, X.dtype), 5)
    np.testing.assert_allclose(found.squares, np.sort(cdist(X, points, "sqeuclidean"))[:, :5], rtol=1e-5)


def test_a_row_too_long_for_float32_still_finds_its_nearest_point():
    points = np.random.default_rng(0).normal(size=(100, 32)) * 1e-30
    X = np.vstack([points[:3] * 1e12, np.full(32, 1e30)])
    found = nearest_points(X, build_panels(points, X.dtype))
    np.testing.assert_allclose(found.squares[:, 0], cdist(X, points, "sqeuclidean").min(axis=1), rtol=1e-13)


def test_byte_products_are_the_same_without_special_instructions():
    program = """if True:
        import numba, numpy as np
        from clusterflow.clustering.jit import vectors as v
        from clusterflow.clustering.neighbours.packed import add_byte_products, byte_total

        @numba.njit
        def multiply(a, b, out):
            v.store(out, 0, byte_total(add_byte_products(v.splat(a, 0), v.load(a, 0), v.load(b, 0))))

        a, b = np.random.default_rng(0).integers(256, size=(2, 64), dtype=np.uint8)
        a[:4], b[:4], out = 255, 128, np.empty(16, np.float32)
        multiply(a.view(np.float32), b.view(np.float32), out)
        assert (out == (a.astype(int) * b.view(np.int8)).reshape(16, 4).sum(axis=1)).all()
    """
    subprocess.run([sys.executable, "-P", "-c", program], check=True, env=os.environ | {"NUMBA_CPU_NAME": "generic"})
