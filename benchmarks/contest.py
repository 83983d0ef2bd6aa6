"""One workload, timed for clusterflow and for its peers on the same input."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_HALF_WIDTH = {2: 8, 3: 6, 4: 4, 8: 2.5, 16: 1.5, 128: 0.5}
_LONG_SECONDS = 20


class Contest(NamedTuple):
    """Calls that do the same work through public interfaces. Each returns what `quality` compares."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    quality: Callable[[Any, Any], tuple[bool, str]]  # (ours, the fastest peer's) to (as good?, in a few words)


class Workload(NamedTuple):
    name: str
    floor: float  # the least acceptable ratio of the fastest peer's time to ours
    goal: float
    prepare: Callable[[np.dtype, int], Contest]  # (dtype, seed); imports the peers and makes the input
    dtypes: tuple[str, ...] = ("float64", "float32")


class Timed(NamedTuple):
    """Returned by a call that times itself, as one that starts R does."""

    seconds: float
    result: Any


def blobs(
    n_rows: int, n_features: int, k: int = 10, dtype: Any = np.float64, seed: int = 0, draw: int = 0
) -> np.ndarray:
    """Overlapping Gaussian blobs of unequal size and spread, z-scored. Each `draw` is other rows of the same blobs."""
    rng = np.random.default_rng(seed)
    half_width = np.interp(n_features, list(_HALF_WIDTH), list(_HALF_WIDTH.values()))
    centres = rng.uniform(-half_width, half_width, (k, n_features))
    spreads = rng.uniform(0.5, 1.5, (k, n_features))
    weights = rng.dirichlet(np.full(k, 5.0))
    rng = np.random.default_rng([seed, draw]) if draw else rng
    labels = rng.choice(k, n_rows, p=weights)
    X = rng.standard_normal((n_rows, n_features)) * spreads[labels] + centres[labels]
    return ((X - X.mean(0)) / X.std(0, ddof=1)).astype(dtype)


def embeddings(n_rows: int, n_features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Unit-length float32 rows, and which of 300 topics with Zipf(1.3) sizes each is on.

    Centres and noise both have the deviation j^−0.6 on axis j, and the axes are turned at random.
    """
    rng, spreads = np.random.default_rng(seed), np.arange(1, n_features + 1, dtype=np.float32) ** -0.6
    shares = np.arange(1, 301) ** -1.3
    labels = rng.choice(300, n_rows, p=shares / shares.sum())
    X = rng.standard_normal((300, n_features), np.float32)[labels] + rng.standard_normal(
        (n_rows, n_features), np.float32
    )
    X = X @ (spreads[:, None] * np.linalg.qr(rng.standard_normal((n_features, n_features)))[0]).astype(np.float32)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, labels


def measure(call: Callable[[], Any], repeats: int = 3) -> Timed:
    """The median of `repeats` calls after one to warm up. A call that takes over 20 s is timed once, warm."""
    _once(call)
    runs = [_once(call)]
    if runs[0].seconds < _LONG_SECONDS:
        runs += [_once(call) for _ in range(repeats - 1)]
    return Timed(statistics.median(run.seconds for run in runs), runs[-1].result)


def _once(call: Callable[[], Any]) -> Timed:
    started = time.perf_counter()
    result = call()
    return result if isinstance(result, Timed) else Timed(time.perf_counter() - started, result)
