import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from clusterflow.clustering.scores.dispersion import dispersion


@pytest.mark.parametrize(("n_features", "offset"), [(1, 0), (8, 0), (19, 1e8)])
def test_scores_match_scikit_learn_with_empty_clusters_and_offsets(n_features, offset):
    rng = np.random.default_rng(0)
    labels = rng.choice(np.arange(0, 40, 2), 20_000)
    X = rng.normal(size=(len(labels), n_features)) + labels[:, None]
    clusters = dispersion(X + offset, labels)
    assert clusters.within_ss + clusters.between_ss == pytest.approx(X.var(axis=0).sum() * len(X))
    assert clusters.calinski_harabasz() == pytest.approx(metrics.calinski_harabasz_score(X, labels))
    assert clusters.davies_bouldin() == pytest.approx(metrics.davies_bouldin_score(X, labels))


def test_bic_is_the_penalised_likelihood_of_round_gaussians():
    X, labels = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 3
    residuals = X - np.array([X[labels == cluster].mean(axis=0) for cluster in range(3)])[labels]
    log_likelihood = stats.norm(scale=residuals.std()).logpdf(residuals).sum() + 60 * np.log(1 / 3)
    assert dispersion(X, labels).bic() == pytest.approx(2 * log_likelihood - (6 + 2 + 1) * np.log(60))


def test_copies_have_no_spread_at_all():
    clusters = dispersion(np.repeat([[0.1, 14.62], [0.7, 1e8]], 7, axis=0), np.repeat([0, 1], 7))
    assert clusters.within_ss == 0
    assert np.isnan([clusters.calinski_harabasz(), clusters.bic()]).all()
