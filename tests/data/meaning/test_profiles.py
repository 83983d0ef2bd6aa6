"""profiles.parquet, against Polars on the labels."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables import blobs
from topics import embedded, topics

import clusterflow
from clusterflow.errors import InputError
from clusterflow.tasks import explain

JOB = {"key": "id", "features": ["x", "y"], "k": 3, "algorithm": "kmeans", "folds": 0}


def shop(sizes=(300, 200, 100)):
    rows, rng = blobs(sizes), np.random.default_rng(0)
    return rows.with_columns(
        revenue=pl.when(pl.col("id") % 10 > 0).then(
            pl.Series(rng.lognormal(3, 1, rows.height)) * (1 + 9 * (pl.col("blob") == "b2"))
        ),
        plan=pl.when(pl.col("blob") == "b1").then(pl.lit("gold")).otherwise(rng.choice(["free", "gold"], rows.height)),
        churned=rng.random(rows.height) < 0.3,
        noise=rng.normal(size=rows.height),
    ).drop("blob")


def test_numbers_have_their_quartiles_and_share_of_the_total():
    result = clusterflow.run(shop(), **JOB)
    revenue, whole = pl.col("revenue"), result.labels["revenue"]
    expected = result.labels.group_by("cluster").agg(
        missing=revenue.is_null().mean(),
        mean=revenue.mean(),
        q1=revenue.quantile(0.25, "linear"),
        median=revenue.median(),
        q3=revenue.quantile(0.75, "linear"),
        overall_median=whole.median(),
        lift=revenue.mean() / whole.mean(),
        share_of_total=revenue.sum() / whole.sum(),
    )
    assert_frame_equal(result.profiles.filter(column="revenue")[expected.columns], expected.sort("cluster"))


def test_levels_have_their_shares_and_lift_and_the_telling_columns_come_first():
    result = clusterflow.run(shop(), target="churned", **JOB)
    gold = result.profiles.filter(column="plan", level="gold")
    is_gold = result.labels["plan"] == "gold"
    shares = [is_gold.filter(result.labels["cluster"] == cluster).mean() for cluster in range(3)]
    assert gold["share"].to_list() == pytest.approx(shares)
    assert gold["lift"].to_list() == pytest.approx(np.divide(shares, is_gold.mean()))
    ranks = dict(result.profiles.filter(cluster=2)["column", "rank"].rows())
    assert max(ranks["x"], ranks["y"]) < ranks["revenue"] < min(ranks["noise"], ranks["churned"])


def test_a_large_table_has_exact_sums_and_close_quartiles_however_it_is_cut(monkeypatch):
    rows = shop((12_000, 6000, 60))
    exact = clusterflow.run(rows, **JOB).profiles.sort("cluster", "column", "level")
    monkeypatch.setattr(explain, "_EXACT_ROWS", 1000)
    monkeypatch.setattr(explain, "_SAMPLE_ROWS", 6000)
    held, streamed = (clusterflow.run(rows, **JOB, memory_limit=limit) for limit in (None, "2MB"))
    assert_frame_equal(held.profiles, streamed.profiles)
    assert_frame_equal(held.clusters, streamed.clusters)
    sampled, sums = held.profiles.sort("cluster", "column", "level"), ["rows", "mean", "share", "share_of_total"]
    assert_frame_equal(sampled[sums], exact[sums])
    assert_frame_equal(
        sampled["median", "overall_median"], exact["median", "overall_median"], rel_tol=0.08, abs_tol=0.15
    )


def test_a_row_of_weight_three_counts_as_three_rows():
    rows = shop().with_columns(w=1 + pl.col("id") % 3)
    copies = rows[np.repeat(np.arange(rows.height), rows["w"])].drop("w").with_columns(id=pl.int_range(pl.len()))
    figures = [
        "cluster",
        "column",
        "level",
        "rows",
        "mean",
        "q1",
        "median",
        "overall_median",
        "share",
        "share_of_total",
    ]
    weighted, copied = clusterflow.run(rows, row_weight="w", **JOB), clusterflow.run(copies, **JOB)
    assert_frame_equal(weighted.profiles[figures], copied.profiles[figures], check_row_order=False)


def test_a_code_for_missing_is_no_number():
    rows = shop().with_columns(x=pl.when(pl.col("id") % 20 > 0).then("x").otherwise(-999))
    found = clusterflow.run(rows, null="x=-999", **JOB).profiles.filter(column="x")
    assert found["p05"].min() > -5
    assert found["overall_missing"].to_list() == pytest.approx([0.05] * 3)


def test_columns_are_read_for_describe_even_if_they_are_not_published():
    result = clusterflow.run(shop(), keep="keys", describe="plan", target="revenue", **JOB)
    assert set(result.profiles["column"]) == {"x", "y", "plan", "revenue"}
    assert "plan" not in result.labels.columns
    with pytest.raises(InputError, match=r'no column "plam" \(--describe\). Did you mean "plan"'):
        clusterflow.run(shop(), describe="plam", **JOB)


def test_texts_give_an_embeddings_clusters_their_terms_examples_and_names():
    X, topic = topics((60, 50, 40))
    subjects, asks = ("lost card", "exchange rate", "refund"), ("Please help with my", "What about the", "Help: a")
    texts = [f"{asks[row % 3]} {subjects[topic[row]]}, case {row}" for row in range(len(X))]
    rows, job = embedded(X).with_columns(text=pl.Series(texts)), {"key": "id", "k": 3, "algorithm": "kmeans"}
    result = clusterflow.run(rows, describe="text", **job)
    assert [name.split(",")[0] for name in result.clusters["name"]] == ["Lost card", "Exchange rate", "Refund"]
    examples = result.profiles.filter(kind="example")
    assert [subjects[cluster] in text for cluster, text in examples["cluster", "level"].rows()] == [True] * 9
    unasked = clusterflow.run(rows, **job)
    assert unasked.profiles.is_empty()
    assert unasked.clusters["description"].n_unique() == 3
    assert any("--describe" in note for note in unasked.record["notes"])
