import datetime

import numpy as np
import polars as pl
import pytest
from reference import same_partition
from tables import blobs, by_key

import clusterflow

X = np.random.default_rng(0).lognormal(size=(200, 3)) * [1, 100, 1e4]


def scaled(rows, **options):
    result = clusterflow.run(rows, k=2, **options)
    return result.model.segments[None].transform.apply(result.labels).X


@pytest.mark.parametrize(
    ("scale", "obvious"),
    [
        ("zscore", (X - X.mean(0)) / X.std(0, ddof=1)),
        ("range", (X - X.min(0)) / np.ptp(X, axis=0)),
        ("robust", (X - np.median(X, 0)) / np.subtract(*np.percentile(X, [75, 25], 0))),
        ("none", X),
    ],
)
def test_scalings_and_weights(scale, obvious):
    assert scaled(X, scale=scale, weight={"x1": 3}) == pytest.approx(obvious * [1, 3, 1])


def test_nulls_and_nans_become_the_median():
    rows = pl.DataFrame({"a": [1.0, None, 2.0, 10.0, float("nan"), 3.0], "b": [0.5, 1, 2, 4, 8, 16]}, strict=False)
    assert scaled(rows, scale="none")[:, 0].tolist() == [1, 2.5, 2, 10, 2.5, 3]


def test_the_log_keeps_order_through_zero_and_bends_small_values_too():
    values = np.array([-1000.0, -10, 0, 1, 10, 1000])
    assert scaled(values[:, None], scale="none", log="x0")[:, 0] == pytest.approx(
        np.sign(values) * np.log1p(abs(values))
    )
    assert scaled(values[:, None] * 1e-6, log="x0") == pytest.approx(scaled(values[:, None], log="x0"))


def test_components_are_the_principal_ones():
    z = (X - X.mean(0)) / X.std(0, ddof=1)
    left, singular, _ = np.linalg.svd(z, full_matrices=False)
    assert abs(scaled(X, pca=2, scale="zscore")) == pytest.approx(abs(left * singular)[:, :2])
    assert scaled(np.column_stack([X[:, 0], 2 * X[:, 0], X[:, 1]]), pca=0.95).shape[1] == 2


def test_dates_booleans_and_durations_are_profiled_in_their_own_units():
    late = np.arange(40) >= 30
    rows = pl.DataFrame(
        {
            "day": [datetime.date(2024 if is_late else 2020, 1, 1 + i % 2 * 2) for i, is_late in enumerate(late)],
            "wait": [datetime.timedelta(hours=9 if is_late else 1) for is_late in late],
            "member": late,
        }
    )
    clusters = clusterflow.run(rows, features=rows.columns, k=2).clusters
    assert clusters["day", "wait", "member"].row(1) == (datetime.date(2024, 1, 2), datetime.timedelta(hours=9), 1)
    assert set(clusters["description"][1].split(", ")) == {"late day", "long wait", "member"}


def test_a_category_does_not_drown_the_numbers_and_takes_unseen_levels():
    rows = blobs().with_columns(colour=pl.Series(np.random.default_rng(0).choice(list("abcdefghij"), 600)))
    result = clusterflow.run(rows, key="id", features=["x", "y", "colour"], k=3)
    assert same_partition(result.labels["cluster"], rows["blob"])
    unseen = rows.with_columns(colour=pl.when(pl.col("id") % 2 == 0).then(pl.lit("new")))
    assert by_key(result.model.predict(unseen)) == by_key(result.labels)


@pytest.mark.parametrize("kind", [pl.List(pl.Float64), pl.Array(pl.Float32, 2)])
def test_an_embedding_is_one_feature(kind):
    rows = blobs(centres=[(30, 0), (0, 30), (-30, -30)])
    lists = rows.select("id", e=pl.when(pl.col("id") > 0).then(pl.concat_list("x", "y")).cast(kind))
    result = clusterflow.run(lists, key="id", metric="cosine")
    assert (result.record["features"], result.labels["cluster"][0]) == (["e"], -2)
    assert same_partition(result.labels["cluster"][1:], rows["blob"][1:])


def test_lists_of_unequal_length_are_refused():
    with pytest.raises(clusterflow.InputError, match="one length"):
        clusterflow.run(pl.DataFrame({"e": [[1.0, 2.0], [3.0]]}), features="e")


@pytest.mark.parametrize(
    "options", [{"scale": "zscore"}, {"scale": "zscore", "pca": 3}, {"scale": "range", "log": "x1"}]
)
def test_earlier_units_map_onto_todays(options):
    earlier, today = (clusterflow.run(rows, k=2, **options).model.segments[None].transform for rows in (X, 3 + X * 2))
    frame = pl.DataFrame(X, ["x0", "x1", "x2"], orient="row")
    assert today.from_earlier(earlier)(earlier.apply(frame).X) == pytest.approx(today.apply(frame).X)
