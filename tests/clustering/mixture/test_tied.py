import numpy as np
import pytest

from clusterflow.clustering import GaussianMixture
from clusterflow.clustering.mixture import tied


@pytest.mark.parametrize(("dtype", "apart"), [(np.float64, 0.3), (np.float32, 0.3), (np.float64, 1e7)])
def test_the_shortcut_for_a_shared_covariance_gives_the_general_kernels_fit(monkeypatch, dtype, apart):
    rng = np.random.default_rng(0)
    means = 50 + apart * rng.normal(size=(3, 40))
    X = (means[rng.integers(3, size=1001)] + rng.normal(size=(1001, 40)) + rng.normal(size=(1001, 1))).astype(dtype)
    model = GaussianMixture(3, covariance_type="tied", means_init=means, max_iter=6, tol=0)
    history, covariance = model.fit(X).lower_bounds_, model.covariances_
    monkeypatch.setattr(tied, "LEAST_FEATURES", 99)
    tolerance = 1e-4 if dtype == np.float32 else 1e-8
    assert history == pytest.approx(model.fit(X).lower_bounds_, abs=tolerance)
    assert covariance == pytest.approx(model.covariances_, abs=tolerance)
