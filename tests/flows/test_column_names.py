import numpy as np
import polars as pl
import pytest

import clusterflow

NAME = "^a$"  # to Polars, a pattern
X = np.random.default_rng(0).normal(size=(2, 80))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (X[1], {}),
        (np.arange(80) % 7, {}),
        (["u", "v"] * 40, {}),
        (["u", "v"] * 40, {"features": ["x", NAME]}),
        (["u", "v"] * 40, {"target": NAME}),
        (["u", "v"] * 40, {"partition_by": NAME}),
    ],
)
def test_a_name_that_looks_like_a_pattern_is_only_a_name(tmp_path, values, options):
    rows = pl.DataFrame({"id": range(80), "x": X[0], NAME: values})
    for night in (rows[1:], rows):
        labels = clusterflow.run(night, key="id", algorithm="kmeans", k=2, out=tmp_path, **options).labels
    assert labels.sort("id")[NAME].to_list() == list(values)
