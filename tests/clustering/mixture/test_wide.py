"""Diagonal mixtures on many features, whose covariances are never spelled out as matrices."""

from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest

import clusterflow
from clusterflow.clustering.core.method import Affine
from clusterflow.clustering.mixture.method import MixtureMethod
from clusterflow.clustering.rules.gaussian import GaussianScore


@pytest.mark.parametrize("matrix", [[[0, 2, 0], [3, 0, 0]], [[1, 2], [3, 1]]], ids=["adds a feature", "turns"])
def test_variances_score_and_move_as_their_matrices_do(matrix):
    rng, matrix = np.random.default_rng(0), np.array(matrix, float)
    compact = GaussianScore(np.array([0.3, 0.7]), rng.normal(size=(2, 2)), rng.uniform(1, 3, (2, 2)))
    whole = replace(compact, covariances=compact.components.matrices())
    X, affine = rng.normal(size=(50, matrix.shape[1])), Affine(matrix, np.ones(matrix.shape[1]))
    np.testing.assert_allclose(compact.moved(affine).evaluate(X)[1], whole.moved(affine).evaluate(X)[1])


def test_full_covariances_past_the_memory_limit_are_refused():
    with pytest.raises(clusterflow.InputError, match=r"3,000 features needs about 5\.6 GB"):
        MixtureMethod(k=3, covariance="full", memory_limit=10**9).sweep(np.eye(9, 3000), 9)


def test_a_wide_diagonal_component_grows_to_the_least_size():
    X = np.random.default_rng(0).normal(size=(200, 130)) + 2 * (np.arange(200) < 60)[:, None]
    result = clusterflow.run(X, algorithm="gmm", covariance="diag", k=2, scale="zscore", min_size=70)
    assert min(result.record["sizes"]) >= 70


def test_a_wide_mixture_is_stored_as_variances_and_continues_and_exports(tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(200, 130)) + 2 * (np.arange(200) % 2)[:, None]).with_row_index("id")
    job = {"key": "id", "algorithm": "gmm", "covariance": "diag", "k": 2, "scale": "zscore", "out": tmp_path}
    clusterflow.run(rows[:190], **job)
    labels = clusterflow.run(rows, **job).labels.sort("id")["cluster"].to_list()
    [segment] = clusterflow.load_model(tmp_path).segments.values()
    assert segment.rule.covariances.shape == (2, 130)
    assert labels == labels[:2] * 100
    scored = duckdb.sql(clusterflow.to_sql(tmp_path, "rows", "duckdb")).pl()
    assert scored.sort("id")["cluster"].to_list() == labels


def test_a_job_hands_its_memory_limit_to_the_mixture():
    X = np.random.default_rng(0).normal(size=(50, 200))
    with pytest.raises(clusterflow.InputError, match="--covariance full on 200 features"):
        clusterflow.run(X, algorithm="gmm", covariance="full", k=2, scale="zscore", memory_limit="10MB")
