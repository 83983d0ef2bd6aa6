import pickle

import numpy as np
import polars as pl
import pytest
from reference import same_partition
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from clusterflow import clustering
from clusterflow.clustering.core.inputs import as_matrix
from clusterflow.errors import InputError

X, TRUTH = make_blobs(150, centers=[[0, 0], [14, 0], [0, 16]], random_state=0)
# These compare weighted rows with copies in another order, which numbers the clusters otherwise, as in scikit-learn.
SHUFFLED = {f"check_sample_weight_equivalence_on_{kind}_data": "row order" for kind in ("dense", "sparse")}
# Each clusterer, its main parameter, a poor value for the scaled blobs and a good one.
CASES = [
    (clustering.KMeans(3), "n_clusters", 1, 3),
    (clustering.SoftKMeans(3), "n_clusters", 2, 3),
    (clustering.FuzzyCMeans(3), "n_clusters", 2, 3),
    (clustering.GaussianMixture(3, n_init=1), "n_components", 1, 3),
    (clustering.DBSCAN(), "eps", 0.01, 0.5),
    (clustering.HDBSCAN(), "min_cluster_size", 60, 10),
    (clustering.GraphClustering(3), "n_clusters", 2, 3),
    (clustering.QualityThreshold(), "threshold", 9.0, 1.0),
    (clustering.Agglomerative(), "n_clusters", 2, 3),
    (clustering.Divisive(), "n_clusters", 7, 3),
]


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(("estimator", "name", "poor", "good"), CASES, ids=[type(case[0]).__name__ for case in CASES])
def test_every_clusterer_works_inside_scikit_learn(estimator, name, poor, good):
    check_estimator(estimator, expected_failed_checks=SHUFFLED)
    pipeline = make_pipeline(StandardScaler(), clone(estimator))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__{name}": [poor, good]}, cv=2, error_score="raise")
    assert same_partition(pickle.loads(pickle.dumps(search.fit(X))).predict(X), TRUTH)


def test_the_not_fitted_error_is_ours_and_scikit_learns_and_crosses_processes():
    with pytest.raises(NotFittedError) as caught:
        clustering.KMeans().predict(X)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, InputError) and isinstance(copy, NotFittedError) and "Call fit" in str(copy)


def test_columns_in_another_order_are_refused():
    frame = pl.DataFrame(X, ["a", "b"], orient="row")
    model = clustering.KMeans(3).fit(frame)
    assert model.feature_names_in_.tolist() == ["a", "b"] and np.array_equal(model.predict(X), model.labels_)
    with pytest.raises(InputError, match="in that order"):
        model.predict(frame.select("b", "a"))
    assert not hasattr(model.fit(X), "feature_names_in_")


@pytest.mark.parametrize("scale", [1e-25, 1e17, 1e25])
@pytest.mark.parametrize("estimator", [case[0] for case in CASES[:4]], ids=repr)
def test_float32_that_cannot_be_squared_is_promoted(estimator, scale):
    rows = (X * scale).astype(np.float32)
    model = clone(estimator).fit(rows)
    assert same_partition(model.labels_, TRUTH) and model.predict(rows[:1]) == model.labels_[0]


def test_ordinary_float32_is_not_copied():
    assert as_matrix(rows := X.astype(np.float32)) is rows
