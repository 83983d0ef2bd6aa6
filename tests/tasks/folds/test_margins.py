import numpy as np
import polars as pl
import pytest
from nights import changed, held, is_whole, orders
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances
from tables import published

import clusterflow
from clusterflow import PublishedFolds
from clusterflow.clustering.core.metrics import Metric
from clusterflow.errors import InputError
from clusterflow.tasks.folds.space import Space

PLANE = Space(["x", "y"], pl.DataFrame.to_numpy, Metric())


def scattered(n_rows=600):
    return orders(n_rows).with_columns(x=np.random.default_rng(1).random(n_rows))


def with_sets(rows, radius):
    points = rows["x", "y"].to_numpy()
    return rows.with_columns(near=connected_components(cdist(points, points) <= radius)[1])


@pytest.mark.parametrize("group", [(), "pair"])
def test_near_rows_share_a_fold_and_a_side_night_after_night(night, group):
    frame = scattered().with_columns(pair=pl.when(pl.col("id") % 10 < 2).then(pl.col("id") // 10))
    options = {"space": PLANE, "near": 0.02, "group": group, "test_share": 0.2, "repeats": 2}
    first = night(frame[:400], **options)
    assert is_whole(with_sets(first, 0.02), "near") and np.ptp(night.record["sizes"]) <= 2
    second = with_sets(night(frame, **options), 0.02)
    assert is_whole(second, "near") and is_whole(second.with_columns(fold="fold_1"), "near")
    assert not group or is_whole(second.drop_nulls("pair"), "pair")
    assert held(first) <= held(second) and changed(first, second) == night.record["moved"] < 40
    sizes = second["near"].value_counts().filter(pl.col("count") > 1)["count"]
    assert night.record["near_rows"] == {
        "radius": 0.02,
        "sets": len(sizes),
        "rows": sizes.sum(),
        "largest": sizes.max(),
    }


def test_a_radius_that_chains_the_table_is_refused(night):
    with pytest.raises(InputError, match="--near chains 600 rows"):
        night(scattered(), space=PLANE, near=0.2)


@pytest.mark.parametrize("command", [clusterflow.run, clusterflow.folds])
def test_near_duplicate_texts_are_reported_and_none_is_split_with_near(command, tmp_path):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(5, 48))[np.arange(600) % 5] + rng.normal(size=(600, 48))
    vectors = np.vstack([vectors, vectors[:156] + 0.25 * rng.normal(size=(156, 48))])
    frame = pl.DataFrame({"id": range(756), "embedding": vectors})

    def split_pairs(result):
        folds = result.labels["fold"].to_numpy()
        return np.count_nonzero(folds[:156] != folds[600:])

    plain = clusterflow.run(frame, key="id", k=5, algorithm="kmeans")
    audit = plain.record["folds"]["audit"]
    assert audit["twins"]["across"] == 2 * split_pairs(plain) > 200 and audit["findings"][0]["flags"] == "--near auto"
    options = {"k": 5, "algorithm": "kmeans"} if command is clusterflow.run else {}
    tied = command(frame, key="id", near="auto", out=tmp_path, **options)
    assert split_pairs(tied) == 0 and tied.record["folds"]["audit"]["findings"] == []


def test_the_buffer_is_in_metres_for_coordinates_and_published_folds_obey_it(tmp_path):
    rng = np.random.default_rng(0)
    degrees = rng.uniform([59.9, 179.8], [60.1, 180.2], (500, 2))
    frame = pl.DataFrame({"id": range(500), "lat": degrees[:, 0], "lon": (degrees[:, 1] + 180) % 360 - 180})
    frame = frame.with_columns(rooms=rng.normal(size=500), block=(pl.col("lat") * 40).floor())
    clusterflow.folds(frame, key="id", group="block", buffer=900, folds=3, test_share=0.2, out=tmp_path)
    near = 6_371_008.8 * haversine_distances(np.radians(degrees)) <= 900
    cv, usable = PublishedFolds(tmp_path), ~published(tmp_path)["holdout"].to_numpy()
    for train, test in [*cv.split(frame), cv.holdout(frame)]:
        assert train.tolist() == np.flatnonzero(usable & ~near[test].any(axis=0)).tolist()
        assert 0 < len(train) < np.count_nonzero(np.delete(usable, test))


def test_a_buffer_that_leaves_nothing_to_train_on_is_refused(night):
    with pytest.raises(InputError, match="nothing to train on"):
        night(scattered(), space=PLANE, buffer=0.5)


def test_a_table_too_large_to_search_at_once_is_refused():
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(12_000, 4)))
    with pytest.raises(InputError, match="Raise --memory-limit"):
        clusterflow.folds(frame, near=0.1, memory_limit="1MiB")
