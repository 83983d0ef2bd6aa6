import numpy as np
import polars as pl
import pytest
from nights import Nights, changed, held, is_whole, orders
from polars.testing import assert_frame_equal

from clusterflow.errors import InputError

LEAVE_OUT = {"fold_scheme": "leave-cluster-out", "test_share": 0.2}


def clustered(n_clusters=20, noise=0.0, seed=0):
    """Orders whose shops lie within one cluster each, but for any noise."""
    is_noise = pl.Series(np.random.default_rng(seed).random(1000) < noise)
    return orders(seed=seed).with_columns(cluster=pl.when(is_noise).then(-1).otherwise(pl.col("shop") % n_clusters))


def assert_counted(night, result):
    assert night.record["held_out"] == result["holdout"].sum() and (result["holdout"] == (result["fold"] < 0)).all()
    assert night.record["sizes"] == np.bincount(result.filter(~pl.col("holdout"))["fold"]).tolist()


@pytest.mark.parametrize("options", [{}, {"group": "shop"}, {"target": "region"}])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_whole_clusters_are_held_out(night, noise, options):
    result = night(clustered(noise=noise), **LEAVE_OUT, **options)
    assert is_whole(result.filter(pl.col("cluster") >= 0), "cluster") and 150 < night.record["held_out"] < 250
    assert result.filter(cluster=-1)["fold"].n_unique() == (6 if noise else 0)
    assert is_whole(result, "shop") or "group" not in options
    assert_counted(night, result)


def test_noise_rows_stand_alone_and_keep_their_folds(night):
    frame = clustered(4, noise=0.85)
    first = night(frame[:800], fold_scheme="leave-cluster-out")
    second = night(frame, fold_scheme="leave-cluster-out")
    assert night.record["sizes"] == [200] * 5 and changed(first, second) == 0


def test_the_cut_into_parts_changes_nothing(tmp_path):
    whole, cut = Nights(tmp_path / "whole"), Nights(tmp_path / "cut", 4)
    for rows in (clustered(noise=0.2)[:700], clustered(noise=0.2)):
        assert_frame_equal(whole(rows, **LEAVE_OUT), cut(rows, **LEAVE_OUT))


def test_a_stray_held_out_row_stays_out_and_draws_no_cluster_after_it(night):
    first = night(clustered(), **LEAVE_OUT)
    out, training = (first.filter(holdout=side).row(0, named=True) for side in (True, False))
    swapped = pl.col("id").replace_strict(
        {out["id"]: training["cluster"], training["id"]: out["cluster"]}, default=pl.col("cluster")
    )
    second = night(clustered().with_columns(cluster=swapped), **LEAVE_OUT)
    assert held(second) == held(first) | {training["id"]} and night.record["drawn_in"] == 1
    assert_counted(night, second)


def test_rows_that_another_scheme_held_out_stay_out_beside_a_whole_cluster(night):
    before = held(night(clustered(), test_share=0.2))
    result = night(clustered(), **LEAVE_OUT)
    assert before < held(result) and result.group_by("cluster").agg(pl.col("holdout").all())["holdout"].sum() == 1
    assert any("are in clusters that train" in note for note in night.record["notes"])
    assert held(night(clustered(), **LEAVE_OUT)) == held(result)


def test_a_higher_share_holds_out_more_whole_clusters(night):
    first = held(night(clustered(), **LEAVE_OUT))
    second = night(clustered(), **LEAVE_OUT | {"test_share": 0.4})
    assert first < held(second) and is_whole(second, "cluster") and 360 < night.record["held_out"] < 440


@pytest.mark.parametrize("share", [0.01, 0.6])
def test_one_cluster_is_held_out_and_enough_are_left_for_the_folds(night, share):
    assert night(clustered(6), **LEAVE_OUT | {"test_share": share}).filter("holdout")["cluster"].n_unique() == 1
    with pytest.raises(InputError, match=r"once its test share is held out.* at least 5 clusters"):
        Nights(f"{night.folder}/five")(clustered(5), **LEAVE_OUT)
