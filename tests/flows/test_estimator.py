import doctest
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import same_partition
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clusterflow import AutoClustering, InputError

RNG = np.random.default_rng(0)
TRUTH = RNG.choice(3, 300, p=[0.5, 0.3, 0.2])
FRAME = pd.DataFrame(
    {
        "customer_id": [f"c{i}" for i in RNG.permutation(300)],
        "plan": pd.Categorical(np.array(["free", "team", "pro"])[TRUTH]),
        "age": RNG.normal(np.array([30, 30, 60])[TRUTH], 2),
        "income": RNG.normal(np.array([3e4, 9e4, 6e4])[TRUTH], 3e3),
        "cluster": TRUTH == 1,
    },
    index=RNG.permutation(300) + 1000,
)
FRAME.iloc[:4, 2] = np.nan  # ages near the typical one, which is what a null is given


def test_a_mixed_frame_is_clustered_in_row_order():
    model = AutoClustering().fit(FRAME)
    np.testing.assert_array_equal(model.labels_, TRUTH)
    assert (model.n_clusters_, model.n_features_in_, model.clusters_.height) == (3, 5, 3)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(FRAME.drop(columns="customer_id").iloc[::-1, ::-1]), TRUTH[::-1])
    np.testing.assert_array_equal(copy.predict(FRAME.to_numpy()[5:]), TRUTH[5:])
    with pytest.raises(InputError, match="income"):
        copy.predict(FRAME.drop(columns="income"))


def test_it_works_inside_scikit_learn():
    search = GridSearchCV(AutoClustering(algorithm="kmeans"), {"n_clusters": [2, 3]}, cv=2, error_score="raise")
    assert search.fit(FRAME).best_params_ == {"n_clusters": 3}
    pipeline = clone(make_pipeline(StandardScaler(), AutoClustering(3, random_state=1)))
    assert same_partition(pipeline.fit_predict(FRAME[["age", "income"]][5:]), TRUTH[5:])


def test_sample_weight_is_the_row_weight():
    rows = np.repeat([0.0, 4, 10], 20)[:, None] + RNG.normal(0, 0.1, (60, 1))
    model = AutoClustering(2, algorithm="kmeans", options={"scale": "none"})
    assert same_partition(model.fit_predict(rows), np.repeat([0, 0, 1], 20))
    assert same_partition(model.fit_predict(rows, sample_weight=np.repeat([50, 50, 1], 20)), np.repeat([0, 1, 1], 20))


def test_misuse_is_refused():
    with pytest.raises(NotFittedError):
        AutoClustering().predict(FRAME)
    with pytest.raises(InputError, match='sets "per" itself'):
        AutoClustering(options={"per": "plan"}).fit(FRAME)


def test_the_docstrings_example_is_true():
    names = {"AutoClustering": AutoClustering, "pl": pl}
    example = doctest.DocTestParser().get_doctest(AutoClustering.__doc__, names, "AutoClustering", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)
