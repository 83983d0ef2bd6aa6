"""Names: distinct, steady from night to night, and present wherever an id is."""

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables import blobs, customers, next_day, published

import clusterflow
from clusterflow.data.model.to_sql import model_sql
from clusterflow.errors import InputError

JOB = {"key": "id", "exclude": "blob", "algorithm": "kmeans", "k": 3}
ODD = "O'Neil's \"<b>VIP</b>\" = {{ x }}, 1/2=half \\"


def names(result):
    return dict(result.clusters["cluster", "name"].rows())


def test_a_name_says_what_sets_its_cluster_apart():
    rows = blobs(centres=[(0, 0), (20, 0), (0, 20)]).rename({"x": "MonthlyIncome", "y": "days_idle"})
    found = names(clusterflow.run(rows, **JOB))
    assert set(found[0].lower().split(", ")) == {"low monthly income", "low days idle"}
    assert found[1].startswith("High monthly income")
    assert found[2].startswith("High days idle")


@pytest.mark.parametrize(
    "options",
    [{"k": 40}, {"k": 9, "features": "spend", "log": "spend", "scale": "zscore"}, {"k": 3, "per": "shop"}],
)
def test_no_two_names_or_descriptions_are_alike(options):
    rows = customers(1200).with_columns(shop=pl.col("id") % 4 if "per" in options else 1)
    clusters = clusterflow.run(rows, key="id", algorithm="kmeans", folds=0, **options).clusters
    for column in ("name", "description"):
        assert len({frozenset(text.lower().split(", ")) for text in clusters[column]}) == clusters.height


def test_names_stay_with_their_ids_and_a_new_cluster_gets_another(tmp_path):
    job = JOB | {"out": tmp_path, "k": "auto", "allow_drift": ["x", "y"]}
    first = names(clusterflow.run(blobs(), name={1: "Mine"}, **job))
    grown = next_day(blobs(), blobs((90,), first_id=600, centres=[(70, 60)]))
    second = names(clusterflow.run(grown, **job))
    assert first[1] == "Mine"
    assert second.items() > first.items()
    assert len(set(second.values())) == 4
    assert names(clusterflow.run(grown, name="1=", **job))[1] not in (*first.values(), second[3])


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "kmeans", "k": 5},
        {"algorithm": "gmm", "k": 3, "covariance": "full"},
        {"algorithm": "hdbscan"},
        {"algorithm": "agglomerative", "k": 6, "key": ()},
        {"algorithm": "kmeans", "k": 2, "per": "shop"},
    ],
)
def test_a_new_name_fits_nothing_and_moves_nobody(tmp_path, options):
    rows = customers(400).with_columns(shop=pl.col("id") % 2 if "per" in options else 1)
    job = {"key": "id", "exclude": "id", "out": tmp_path} | options
    before = clusterflow.run(rows, **job)
    after = clusterflow.run(rows, name={"1/0" if "per" in options else 0: ODD}, **job)
    assert not {"sweep", "fit"} & set(after.record["seconds"])
    same = pl.exclude("cluster_name", "cluster_previous")
    assert_frame_equal(after.labels.select(same), before.labels.select(same))
    assert_frame_equal(after.clusters.drop("name"), before.clusters.drop("name"))
    assert_frame_equal(after.sweep, before.sweep)
    assert [after.record[key] for key in ("algorithm", "metrics", "sweep")] == [
        before.record[key] for key in ("algorithm", "metrics", "sweep")
    ]
    assert (after.clusters["name"] != before.clusters["name"]).sum() == 1
    assert ODD in after.labels["cluster_name"]
    assert (after.run.folder / "linkage.parquet").exists() == (options["algorithm"] == "agglomerative")


@pytest.mark.parametrize("per", [None, "shop"])
def test_names_reach_the_labels_the_warehouse_predict_and_sql(tmp_path, per):
    rows, out, shop = blobs().with_columns(shop=pl.col("id") % 2 if per else 1), tmp_path / "out", tmp_path / "a.duckdb"
    name = f"{'1/' if per else ''}2={ODD}"
    result = clusterflow.run(
        rows, out=out, per=per, name=name, label_name="tier", write_to=shop, write_table="t", **JOB
    )
    expected = published(out)["tier_name"].to_list()
    by = ["tier", *filter(None, [per])]
    assert (
        rows.hstack(result.labels[["tier"]]).join(result.clusters, by, maintain_order="left")["name"].to_list()
        == expected
    )
    assert ODD in expected
    assert result.model.predict(rows)["tier_name"].to_list() == expected
    assert clusterflow.predict(rows, model=out).labels["tier_name"].to_list() == expected
    with duckdb.connect(shop) as database:
        database.register("people", rows.to_arrow())
        for relation in ("t", f"({model_sql(result.model, 'people')})"):
            assert [
                row[0] for row in database.sql(f"SELECT tier_name FROM {relation} ORDER BY id").fetchall()
            ] == expected


def test_columns_that_have_our_names_stop_nothing():
    rows = blobs().rename({"x": "name", "y": "rule"}).with_columns(Cluster_Name=pl.col("blob"))
    result = clusterflow.run(rows, features=["name", "rule"], **JOB)
    assert "cluster_name" not in result.labels.columns
    assert result.model.predict(rows)["Cluster_Name"].equals(rows["Cluster_Name"])
    assert result.clusters["name_centre"].round().to_list() == [0, 20, 40]
    assert result.clusters["rule_recall"].to_list() == [1, 1, 1]
    labelled = clusterflow.run(blobs(), label_name="name", **JOB)
    assert set(labelled.labels["name_name"]) == set(labelled.clusters["name_name"])
    assert clusterflow.run(blobs().with_columns(rule=1), per="rule", **JOB).clusters.columns[0] == "per_rule"


def test_noise_has_no_name_and_a_name_for_no_cluster_is_only_noted():
    result = clusterflow.run(blobs(), key="id", algorithm="dbscan", eps=0.03, name="99=Gone")
    assert result.labels["cluster_name"].is_null().equals(result.labels["cluster"] < 0)
    assert result.record["noise"]
    assert 'There is no cluster 99, so the name "Gone" is not used.' in result.record["notes"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "Loyal"}, "ID=TEXT"),
        ({"name": ["0=Loyal", "1=loyal"]}, "a different name"),
        ({"name": "north/0=Loyal"}, "Write --name 0=TEXT"),
        ({"name": "0=Loyal", "per": "blob"}, "Write --name VALUE/0=TEXT"),
    ],
)
def test_a_name_that_cannot_be_placed_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        clusterflow.run(blobs(), **JOB | options)
