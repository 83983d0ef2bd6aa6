import datetime
import decimal
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reference import csv_path, expected, same_partition
from tables import ALGORITHMS, blobs, by_key, published

import clusterflow


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_finds_plain_blobs_and_its_saved_model_agrees(algorithm, tmp_path):
    rows = blobs()
    result = clusterflow.run(rows, key="id", algorithm=algorithm, out=tmp_path)
    labels = published(tmp_path)
    clustered = labels.filter(pl.col("cluster") >= 0)
    assert clustered.height > 0.9 * rows.height
    assert set(clustered.select("cluster", "blob").rows()) == {(0, "b0"), (1, "b1"), (2, "b2")}
    assert labels["cluster_confidence"].is_between(0, 1).all()
    assert result.clusters["size"].to_list() == result.record["sizes"]
    assert result.clusters["x"].to_list() == pytest.approx([0, 20, 40], abs=0.3)
    assert by_key(clusterflow.load_model(tmp_path).predict(rows)) == by_key(labels) == by_key(result.labels)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_row_order_changes_no_cluster_or_fold(algorithm):
    rows = pl.DataFrame(
        {"id": list("abcdefgh"), "x": [0.0] * 5 + [3.0] * 2 + [9.0], "y": [1.0] * 5 + [4.0] * 2 + [0.0]}
    )
    found = {
        tuple(clusterflow.run(shuffled, key="id", algorithm=algorithm).labels.sort("id")["cluster", "fold"].rows())
        for shuffled in (rows.sample(fraction=1, shuffle=True, seed=seed) for seed in range(20))
    }
    assert len(found) == 1


def test_thread_count_changes_no_bit():
    X = np.random.default_rng(0).normal(size=(12_000, 100))
    one, four = (clusterflow.run(X, k=5, threads=threads).labels for threads in (1, 4))
    assert one.equals(four)


def test_labels_come_back_in_the_frames_order_even_from_an_unchanged_run(tmp_path):
    rows = blobs().sample(fraction=1, shuffle=True, seed=0)
    first, second = (clusterflow.run(rows, key="id", out=tmp_path) for _ in range(2))
    assert second.unchanged
    assert first.labels.select(rows.columns).equals(rows)
    assert second.labels.equals(first.labels)


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, lambda rows: duckdb.from_arrow(rows)]
)
def test_frames_of_other_libraries_give_the_same_labels(convert):
    rows = blobs()
    result = clusterflow.run(convert(rows), key="id")
    assert by_key(result.labels) == by_key(clusterflow.run(rows, key="id").labels)
    assert by_key(result.model.predict(convert(rows))) == by_key(result.labels)


def test_four_readers_get_one_row_per_key_after_k_falls(tmp_path):
    rows = blobs()
    for k in (6, 4):
        clusterflow.run(rows, key="id", k=k, out=tmp_path)
    folder = tmp_path / "latest" / "labels"
    tables = [
        duckdb.sql(f"FROM read_parquet('{folder}/**/*.parquet', hive_partitioning=true)").pl(),
        pl.read_parquet(folder),
        pl.from_arrow(pq.read_table(folder)),
        pl.from_pandas(pd.read_parquet(folder).astype({"cluster": int})),
    ]
    for table in tables:
        assert table["id"].sort().equals(rows["id"])
        assert set(table["cluster"].cast(int)) == {0, 1, 2, 3}


def test_source_columns_keep_their_values_and_types(tmp_path):
    n = 12
    source = pa.table(
        {
            "key": pa.array([uuid.UUID(int=7919 * i % 13).bytes for i in range(n)], pa.uuid()),
            "x": pa.array([decimal.Decimal(i * i) / 4 for i in range(n)], pa.decimal128(12, 2)),
            "y": pa.array(np.arange(n) % 3, pa.uint8()),
            "when": pa.array([datetime.datetime(2020, 1, 1 + i) for i in range(n)], pa.timestamp("ms", "Asia/Tokyo")),
            'a"b': pa.array([None, "", "é"] * 4),
            "": pa.array([[("k", i)] for i in range(n)], pa.map_(pa.string(), pa.int8())),
            "wide": pa.array([decimal.Decimal(7)] * n, pa.decimal256(76, 38)),
            "^.*$": pa.array([{"a": [i]} for i in range(n)]),
            "x'); DROP TABLE t;--": pa.array(np.arange(n) % 5, pa.float32()),
        }
    )
    result = clusterflow.run(source, key="key", k=2, out=tmp_path)
    found = pa.concat_tables(result.run.labels(source.column_names))
    assert found.schema == source.schema
    assert sorted(found.to_pylist(), key=str) == sorted(source.to_pylist(), key=str)
    assert result.record["features"] == ["x", "y", "x'); DROP TABLE t;--"]


def test_ids_row_numbers_and_constants_are_left_out_and_named():
    rng = np.random.default_rng(0)
    side = np.repeat([0, 1], 100)
    rows = pl.DataFrame(
        {
            "n": np.arange(200),
            "storeId": rng.integers(9, size=200),
            "rate": np.full(200, 14.62),
            "signal": (side * 10 + rng.normal(size=200)) * 1e-12,
            "paid": rng.integers(2, size=200),
            "sparse": np.where(np.arange(200) % 9, np.nan, rng.normal(size=200)),
            "outcome": rng.normal(size=200),
        }
    )
    result = clusterflow.run(rows, k=2, target="outcome", exclude="paid")
    assert result.record["features"] == ["signal"]
    assert set(result.record["left_out"]) == {"n", "storeId", "rate", "sparse"}
    assert same_partition(result.labels["cluster"], side)
    assert result.labels["row_number"].to_list() == list(range(200))


def test_a_row_without_features_is_published_unlabelled():
    rows = pl.DataFrame({"id": [50, 7, 31, 2, 99], "x": [0, None, 100, 0.1, 100.1]}, strict=False)
    labels = clusterflow.run(rows, key="id", k=2).labels
    cluster = by_key(labels)
    assert cluster[50] == cluster[2] != cluster[31] == cluster[99]
    assert (cluster[7], by_key(labels, "cluster_status")[7]) == (-2, "missing features")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_imputed_rows_form_no_cluster_of_their_own(algorithm):
    X = np.random.default_rng(0).normal(size=(1000, 4))
    X[:100, :2] = np.nan
    labels = clusterflow.run(X, algorithm=algorithm).labels
    assert labels["cluster_status"][:100].unique().to_list() == ["imputed"]
    shares = (
        labels.filter(pl.col("cluster") >= 0).group_by("cluster").agg((pl.col("cluster_status") == "imputed").mean())
    )
    assert (shares["cluster_status"] < 0.5).all()


def test_skipping_leaves_incomplete_rows_unlabelled():
    rows = blobs().with_columns(x=pl.when(pl.col("id") >= 10).then("x"))
    labels = clusterflow.run(rows, key="id", missing="skip", algorithm="gmm", k=3).labels
    assert labels.filter(cluster=-2)["id"].to_list() == list(range(10))
    assert labels["cluster_p0"].null_count() == 10


@pytest.mark.parametrize("scale", ["zscore", "none"])
def test_a_huge_offset_or_float32_changes_nothing(scale):
    rows = blobs()
    plain = clusterflow.run(rows, key="id", scale=scale)
    for changed in (rows.with_columns(pl.col("x", "y") + 1e8), rows.cast({pl.Float64: pl.Float32})):
        result = clusterflow.run(changed, key="id", scale=scale)
        assert by_key(result.labels) == by_key(plain.labels)
        assert result.record["metrics"]["within_ss"] == pytest.approx(plain.record["metrics"]["within_ss"], rel=1e-5)


def test_starting_centres_are_in_original_units():
    result = clusterflow.run(blobs(), key="id", init=[[0, 0], [30, 17]], max_iter=1)
    assert result.record["sizes"] == [300, 300]


def test_a_label_name_keeps_the_sources_own_columns():
    rows = blobs().with_columns(cluster=pl.lit("mine"), fold=pl.lit("also mine"))
    labels = clusterflow.run(rows, key="id", label_name="segment").labels
    assert labels.select(rows.columns).equals(rows)
    assert {"segment", "segment_status", "segment_fold"} <= set(labels.columns)


def test_keeping_keys_and_partitioning_by_fold(tmp_path):
    clusterflow.run(blobs(), key="id", keep="keys", partition_by="fold", out=tmp_path)
    assert sorted(path.name for path in (tmp_path / "latest" / "labels").iterdir()) == [f"fold={i}" for i in range(5)]
    assert {name for name in published(tmp_path).columns if not name.startswith("cluster")} == {"id", "fold"}


def test_dbscan_publishes_rs_partition_and_core_flags():
    answer = expected("dbscan_multishapes")
    options = {"algorithm": "dbscan", "scale": "none", "min_samples": 5, "exclude": "shape"}
    labels = clusterflow.run(csv_path("multishapes"), eps=0.15, **options).labels
    assert same_partition(labels["cluster"], answer["labels"])
    assert (labels["cluster_status"] == "core").to_list() == answer["is_core"]
    assert clusterflow.run(csv_path("multishapes"), **options).record["k"] == 5


def test_a_mixture_publishes_mclusts_fit_and_its_memberships():
    result = clusterflow.run(csv_path("iris"), algorithm="gmm", k=3, scale="none")
    assert (result.record["params"]["covariance"], result.record["sizes"]) == ("VEV", [55, 50, 45])
    assert result.record["metrics"]["log_likelihood"] == pytest.approx(-186.07, abs=0.01)
    memberships = result.labels["cluster_p0", "cluster_p1", "cluster_p2"].to_numpy()
    assert memberships.sum(1) == pytest.approx(1)
    assert memberships.argmax(1).tolist() == result.labels["cluster"].to_list()


@pytest.mark.parametrize(("linkage", "top"), [("single", 1.4), ("complete", 6), ("average", 3.075)])
def test_a_triangle_of_distances_in_a_csv(linkage, top, tmp_path):
    (tmp_path / "d.csv").write_text(",D,B,A,C\nD,0,6,2,0.7\nB,,0,0.3,2.9\nA,,,0,1.4\nC,,,,0\n")
    options = {"algorithm": "agglomerative", "metric": "precomputed", "linkage": linkage, "k": 2, "folds": 0}
    result = clusterflow.run(tmp_path / "d.csv", out=tmp_path / "o", **options)
    assert same_partition(result.labels["cluster"], [0, 1, 1, 0])
    assert result.run.read_table("linkage.parquet")["height"].to_pylist() == pytest.approx([0.3, 0.7, top])


def test_a_saved_tree_is_cut_again_without_a_refit(tmp_path):
    options = {"key": "id", "algorithm": "agglomerative"}
    clusterflow.run(blobs(), k=3, out=tmp_path, **options)
    recut = clusterflow.run(blobs(), k=5, out=tmp_path, **options)
    assert any("no refit" in note for note in recut.record["notes"])
    assert same_partition(recut.labels["cluster"], clusterflow.run(blobs(), k=5, **options).labels["cluster"])


@pytest.mark.parametrize("algorithm", ["kmeans", "dbscan", "agglomerative"])
def test_a_fit_on_a_sample_labels_every_row(algorithm):
    labels = clusterflow.run(blobs((3000, 2000, 1000)), key="id", algorithm=algorithm, sample=500).labels
    clustered = labels.filter(pl.col("cluster") >= 0)
    assert clustered.height > 5400
    assert same_partition(clustered["cluster"], clustered["blob"])
