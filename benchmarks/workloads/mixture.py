"""Twenty iterations of EM with full covariances, from the same start."""

import warnings
from typing import Any

import numpy as np

from ..contest import Contest, Workload, blobs

_K = 8


def _full_covariances(dtype: np.dtype, seed: int) -> Contest:
    from gmmx import GaussianMixtureSKLearn
    from sklearn import mixture
    from sklearn.exceptions import ConvergenceWarning

    from clusterflow.clustering import GaussianMixture

    warnings.simplefilter("ignore", ConvergenceWarning)
    X = blobs(300_000, 8, _K, dtype, seed)
    start = {
        "weights_init": np.full(_K, 1 / _K, dtype),
        "means_init": X[:_K],
        "precisions_init": np.tile(np.eye(X.shape[1], dtype=dtype), (_K, 1, 1)),
    }

    def fit(estimator: Any, **extra: Any) -> Any:
        return lambda: estimator(_K, covariance_type="full", max_iter=20, tol=0, **start, **extra).fit(X)

    def gmmx() -> Any:
        fitted = fit(GaussianMixtureSKLearn)()
        np.asarray(fitted.means_)  # its fit returns before JAX has done the work
        return fitted

    def quality(ours: Any, theirs: Any) -> tuple[bool, str]:
        mine, other = ours.score(X), float(np.mean(theirs.score(X)))
        return mine >= other - 1e-4, f"log-likelihood per row {mine:.5f} against {other:.5f}"

    # scikit-learn runs its own initialisation even when it is given a start, so it gets the cheapest.
    peers = {
        "gmmx": fit(GaussianMixtureSKLearn),
        "scikit-learn": fit(mixture.GaussianMixture, init_params="random_from_data"),
    }
    if dtype == np.float32:  # gmmx takes nothing else
        peers["gmmx"] = gmmx
    return Contest(fit(GaussianMixture), peers, quality)


WORKLOADS = [Workload("Mixture, full, 20 iterations, 300k × 8, K 8", 20, 50, _full_covariances)]
