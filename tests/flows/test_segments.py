import polars as pl
import pytest
from tables import blobs, by_key, published

import clusterflow

NORTH = blobs((300, 200, 100)).drop("blob").with_columns(region=pl.lit("north"))
SOUTH = blobs((150, 100), 1, 1000).drop("blob").with_columns(pl.col("x") * 50, region=pl.lit("a/b"))
ROWS = pl.concat([NORTH, SOUTH, blobs((1,), 2, 2000).drop("blob").with_columns(region=pl.lit(None, pl.String))])


def test_each_segment_gets_the_clusters_that_it_would_get_alone(tmp_path):
    result = clusterflow.run(ROWS.reverse(), key="id", per="region", out=tmp_path)
    alone = by_key(clusterflow.run(NORTH, key="id").labels) | by_key(clusterflow.run(SOUTH, key="id").labels)
    assert by_key(published(tmp_path)) == alone | {2000: -2}
    assert result.labels["id"].equals(ROWS["id"].reverse())
    assert result.clusters["region", "cluster", "size"].rows() == [
        *[("a/b", 0, 150), ("a/b", 1, 100)],
        *[("north", 0, 300), ("north", 1, 200), ("north", 2, 100)],
    ]
    assert any("Not labelled" in note for note in result.record["notes"])


def test_segments_continue_and_predict(tmp_path):
    options = {"key": "id", "per": "region", "algorithm": "fuzzy-cmeans", "out": tmp_path}
    before = clusterflow.run(ROWS, **options)
    grown = pl.concat(
        [ROWS, blobs((0, 200), 3, 3000).drop("blob").with_columns(pl.col("x") * 50, region=pl.lit("a/b"))]
    )
    after = clusterflow.run(grown, **options)
    assert after.record["churn"] == 0
    assert by_key(before.labels).items() <= by_key(after.labels).items()
    assert after.labels.filter(region="a/b")["cluster_p2"].unique().to_list() == [0]
    unseen = pl.concat([grown, NORTH[:1].with_columns(id=pl.lit(9999, pl.Int64), region=pl.lit("west"))])
    for predicted in (after.model.predict(unseen), clusterflow.predict(unseen, model=tmp_path).labels):
        assert by_key(predicted) == by_key(after.labels) | {9999: -2}


NUMBERED = pl.concat([NORTH.with_columns(region=1), SOUTH.with_columns(region=2)])


def test_a_segment_keeps_its_ids_through_a_night_away_and_a_change_of_type(tmp_path):
    options = {"key": "id", "per": "region", "out": tmp_path}
    before = clusterflow.run(NUMBERED, **options)
    clusterflow.run(NUMBERED.filter(region=1), **options)
    grown = pl.concat([NUMBERED, blobs((0, 200), 3, 3000).drop("blob").with_columns(pl.col("x") * 50, region=2)])
    after = clusterflow.run(grown.cast({"region": pl.Float64}), **options)
    assert by_key(before.labels).items() <= by_key(after.labels).items()


@pytest.mark.parametrize("broken", [["x"], ["x", "y"]])
def test_a_feature_that_breaks_in_one_segment_is_held(broken, tmp_path):
    clusterflow.run(NUMBERED, key="id", per="region", out=tmp_path)
    rows = NUMBERED.with_columns(pl.when(region=1).then(pl.col(broken)))
    with pytest.raises(clusterflow.GateError, match='"x" is all null where region is 2'):
        clusterflow.run(rows, key="id", per="region", out=tmp_path)


def test_predicting_only_unknown_segments_is_an_error():
    model = clusterflow.run(NUMBERED.with_columns(pl.col("region").cast(pl.String).cast(pl.Binary)), per="region").model
    with pytest.raises(clusterflow.InputError, match='No value of "region"'):
        model.predict(NUMBERED)


@pytest.mark.parametrize("n_shops", [40, 90], ids=["coded names", "too many names to code"])
def test_many_small_segments_are_labelled_as_each_ones_model_says(n_shops, tmp_path):
    rows = blobs((1500, 1200, 900)).drop("blob").with_columns(shop=pl.col("id") % n_shops)
    blank = pl.col("id") % 97 == 0
    rows = rows.with_columns(pl.when(~blank).then(pl.col("x", "y")), shop=pl.when(pl.col("id") > 0).then("shop"))
    result = clusterflow.run(rows, key="id", per="shop", k=3, out=tmp_path)
    expected = result.model.predict(rows).select("id", "cluster", "cluster_status", "cluster_name")
    assert set(expected["cluster"]) == {-2, 0, 1, 2}
    for labels in (result.labels, published(tmp_path)):
        assert labels.select(expected.columns).cast({"cluster": pl.Int32}).schema == expected.schema
        assert labels.select(expected.columns).rows() == expected.rows()
