import clusterflow
import polars as pl
from tables import blobs, by_key, published

NORTH = blobs((300, 200, 100)).with_columns(region=pl.lit("north"))
SOUTH = blobs((150, 100), 1, 1000).with_columns(pl.col("x") * 50, region=pl.lit("a/b"))
ROWS = pl.concat([NORTH, SOUTH, blobs((1,), 2, 2000).with_columns(region=pl.lit(None, pl.String))])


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
    grown = pl.concat([ROWS, blobs((0, 200), 3, 3000).with_columns(pl.col("x") * 50, region=pl.lit("a/b"))])
    after = clusterflow.run(grown, **options)
    assert after.record["churn"] == 0
    assert by_key(before.labels).items() <= by_key(after.labels).items()
    assert after.labels.filter(region="a/b")["cluster_p2"].unique().to_list() == [0]
    unseen = pl.concat([grown, NORTH[:1].with_columns(id=pl.lit(9999, pl.Int64), region=pl.lit("west"))])
    for predicted in (after.model.predict(unseen), clusterflow.predict(unseen, model=tmp_path).labels):
        assert by_key(predicted) == by_key(after.labels) | {9999: -2}
