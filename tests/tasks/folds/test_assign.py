import datetime

import numpy as np
import polars as pl
import pytest
from nights import Nights, changed, held, is_whole, orders, spread
from polars.testing import assert_frame_equal

from clusterflow.clustering.folds import many_groups
from clusterflow.clustering.jit.threads import thread_limit
from clusterflow.errors import InputError


def test_a_first_run_is_even_in_every_cluster_class_and_region(night):
    frame = orders().with_columns(y=pl.when(pl.col("id") % 50 > 0).then(pl.col("shop") % 3))
    result = night(frame, target="y", per="region", test_share=0.2)
    pools = [(), ["region"], ["y"], ["region", "cluster"], ["region", "cluster", "y"]]
    assert all(spread(result, *pool) <= 1 for pool in pools)
    assert result.schema["fold"] == pl.Int32 and (result["holdout"] == (result["fold"] == -1)).all()
    assert night.record["sizes"] == [160] * 5 and night.record["held_out"] == 200 and night.record["notes"] == []
    assert result.group_by("region", "cluster").agg(off=(pl.col("holdout") - 0.2).sum().abs())["off"].max() < 1


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y", "repeats": 2, "test_share": 0.1},
        {"group": ["shop", "region"], "test_share": 0.3},
        {"fold_scheme": "leave-cluster-out", "folds": 3},
    ],
)
def test_folds_do_not_depend_on_how_the_rows_are_cut(tmp_path, options):
    frame = orders().with_columns(pl.when(pl.col("shop") > 20).then(pl.col("shop", "region")))
    whole, cut = Nights(tmp_path / "whole"), Nights(tmp_path / "cut", 7)
    for rows in (frame.filter(pl.col("id") % 9 > 0), frame[100:900], frame):
        assert_frame_equal(whole(rows, **options), cut(rows, **options))
        assert whole.record == cut.record


def test_keys_keep_their_folds_and_new_rows_restore_the_balance(night):
    frame = orders(2100)
    first = night(frame.filter(pl.col("id") % 21 > 0), repeats=2)
    second = night(frame.filter(pl.col("id") % 50 != 1), repeats=3)
    assert changed(first, second) == changed(first, second, "fold_1") == 0
    assert spread(second.filter(pl.col("cluster") >= 0), "cluster") <= 1
    assert (night.record["kept"], night.record["new"], night.record["moved"]) == (1960, 98, 0)


def test_keys_keep_their_folds_when_the_clusters_change(night):
    assert changed(night(orders()), night(orders(seed=1))) == 0


@pytest.mark.parametrize("key", [["id"], ["region", "id"], ["day"]])
def test_a_key_that_is_absent_for_two_runs_returns_to_its_place(night, key):
    frame = orders(300).with_columns(pl.col("region").cast(pl.Categorical), day=pl.col("id").cast(pl.Date)).sort(key)
    first = night(frame, key, test_share=0.2)
    night(frame[40:250].filter(pl.col("id") % 3 > 0), key, test_share=0.2)
    night(frame[100:200], key, test_share=0.2)
    assert_frame_equal(night(frame, key, test_share=0.2), first)


def test_a_key_keeps_its_fold_when_its_type_changes(night):
    as_text = pl.col("id").cast(pl.String)
    assert changed(night(orders()).with_columns(as_text), night(orders(1100).with_columns(as_text).sort("id"))) == 0


def test_changed_settings_deal_afresh_but_hold_out_the_same_rows(night):
    first = night(orders(), test_share=0.2)
    night(orders(500, seed=1), test_share=0.2, folds=3, seed=5)
    assert "folds, seed" in night.record["notes"][0]
    last = night(orders(seed=2), test_share=0.2, target="y", seed=6)
    assert held(last) == held(first) and spread(last, "cluster") <= 1


def test_the_held_out_set_only_grows(night):
    first = held(night(orders(), test_share=0.2))
    grown = held(night(orders(1500), test_share=0.2))
    assert len(grown) == 300 and grown & set(range(1000)) == first
    assert held(night(orders(1500), test_share=0.1)) == grown
    assert "20.0% of the rows are held out" in night.record["notes"][-1]
    raised = held(night(orders(1500), test_share=0.3))
    assert len(raised) == 450 and raised > grown


@pytest.mark.parametrize(
    ("options", "remedy"), [({}, "--test-share 0.2"), ({"key": (), "test_share": 0.2}, "--key id")]
)
def test_a_run_that_would_release_the_held_out_rows_is_refused(night, options, remedy):
    night(orders(), test_share=0.2)
    with pytest.raises(InputError, match=remedy):
        night(orders(), **options)


def test_a_new_row_joins_its_group_even_when_the_groups_old_rows_are_gone(night):
    frame, options = orders(2000), {"group": "shop", "test_share": 0.2}
    first = night(frame[:1000], **options)
    assert night.record["held_out"] == pytest.approx(200, abs=5) and spread(first, "cluster") <= 6
    night(frame[:1000].filter(pl.col("shop") < 50), **options)
    assert is_whole(pl.concat([first, night(frame[1000:], **options)]), "shop")


def test_a_row_that_changes_group_follows_it(night):
    first = night(orders(), group="shop")
    elsewhere = first.filter(pl.col("fold") != first["fold"][0])["shop"][0]
    second = night(orders().with_columns(shop=pl.when(id=0).then(elsewhere).otherwise("shop")), group="shop")
    assert is_whole(second, "shop") and changed(first, second) == night.record["moved"] == 1


def test_a_renamed_group_keeps_its_fold(night):
    assert changed(night(orders(), group="shop"), night(orders().with_columns(pl.col("shop") + 500), group="shop")) == 0


def test_a_held_out_row_takes_its_new_group_with_it(night):
    first = night(orders(), group="shop", test_share=0.2)
    row, shop = min(held(first)), first.filter(~pl.col("holdout"))["shop"][0]
    frame = orders().with_columns(shop=pl.when(id=row).then(shop).otherwise("shop"))
    assert held(night(frame, group="shop", test_share=0.2)) == held(first) | set(first.filter(shop=shop)["id"])


@pytest.mark.parametrize(
    "values",
    [
        pl.Series(["a", "", None]).cast(pl.Categorical),
        pl.Series([0.5, -0.0, np.nan]),
        pl.Series([True, False, None]),
        pl.Series([b"a", b"b", None]),
        pl.Series([[1], [1, 2], None]),
        pl.Series([1, 2, None]).cast(pl.Decimal(9, 2)),
        pl.Series([datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 2), None]),
    ],
    ids=lambda values: str(values.dtype.base_type()),
)
def test_groups_and_targets_may_have_any_type_and_null_groups_stand_alone(tmp_path, values):
    frame = orders(20).with_columns(shop=values.gather([0] * 4 + [1] * 4 + [2] * 12), cluster=pl.lit(0, pl.Int32))
    night = Nights(tmp_path, 2)
    first = night(frame, group="shop")
    assert first["fold"][:4].n_unique() == first["fold"][4:8].n_unique() == 1 and night.record["sizes"] == [4] * 5
    assert_frame_equal(night(frame, group="shop"), first)
    assert night(frame, target="shop")["fold"][:4].n_unique() == 4


def test_small_strata_do_not_starve_the_held_out_share(night):
    night(orders().with_columns(cluster=pl.col("shop").cast(pl.Int32)), group="shop", test_share=0.2)
    assert night.record["held_out"] == pytest.approx(200, abs=20)


def test_a_tiny_share_still_holds_out_a_group(night):
    assert night(orders().with_columns(pl.col("shop") % 8), group="shop", test_share=0.01)["holdout"].any()


def test_left_out_clusters_keep_their_folds_and_their_new_rows(night):
    frame, options = (
        orders().with_columns(cluster=pl.col("shop").cast(pl.Int32) % 9),
        {"fold_scheme": "leave-cluster-out"},
    )
    first, second = night(frame[:800], **options), night(frame.with_columns(cluster=8 - pl.col("cluster")), **options)
    assert is_whole(second, "cluster") and changed(first, second) == 0


@pytest.mark.parametrize("options", [{}, {"group": "shop"}])
def test_folds_are_dealt_afresh_rather_than_left_empty(night, options):
    first = night(orders(), **options)
    second = night(first.filter(pl.col("fold") > 0).drop("fold"), **options)
    assert second["fold"].value_counts().sort("fold")["count"].to_list() == night.record["sizes"]
    assert min(night.record["sizes"]) > 150 and "left one empty" in night.record["notes"][0]


@pytest.fixture
def crowd(monkeypatch):
    """Rows in ten times as many groups as are searched. One is a tenth of the table, and cluster −2 is rare."""
    monkeypatch.setattr(many_groups, "SEARCHED_GROUPS", 1000)
    shop = np.random.default_rng(1).integers(10_000, size=40_000)
    return orders(40_000).with_columns(shop=np.where(np.arange(40_000) % 10, shop, 77))


def test_a_crowd_of_groups_is_kept_whole_and_evened_out_by_a_few(crowd, tmp_path):
    options = {"group": "shop", "test_share": 0.2, "repeats": 2}
    night = Nights(tmp_path / "whole")
    result = night(crowd, **options)
    assert_frame_equal(result, Nights(tmp_path / "cut", 7)(crowd, **options))
    assert is_whole(result, "shop") and (result["holdout"] == (result["fold"] == -1)).all()
    assert night.record["held_out"] == pytest.approx(8000, abs=10)
    assert (result["fold"] == result["fold_1"]).filter(~result["holdout"]).mean() < 0.4


def test_a_crowd_of_small_groups_is_as_even_as_a_full_search(crowd, tmp_path):
    assert spread(Nights(tmp_path)(crowd.filter(pl.col("shop") != 77), group="shop"), "cluster") <= 3


def test_a_crowd_of_groups_keeps_its_places(crowd, night):
    options = {"group": "shop", "test_share": 0.2}
    first = night(crowd[:30_000], **options)
    renamed = crowd.with_columns(shop=pl.when(pl.col("shop") < 500).then(-1 - pl.col("shop")).otherwise("shop"))
    second = night(renamed[1000:], **options)
    assert changed(first, second) == 0 and is_whole(second, "shop")


def test_a_crowd_of_groups_is_dealt_afresh_rather_than_leave_a_fold_empty(crowd, night):
    second = night(night(crowd, group="shop").filter(pl.col("fold") > 0).drop("fold"), group="shop")
    assert is_whole(second, "shop") and min(night.record["sizes"]) > 5000
    assert "left one empty" in night.record["notes"][0]


def test_keys_in_no_order_keep_their_folds(night):
    frame = orders().sample(fraction=1, shuffle=True, seed=0)
    first = night(frame)
    night(frame[100:])
    assert pl.read_parquet(f"{night.previous.folder}/ledger/absent").height == 100
    assert changed(first, night(frame)) == 0


def test_too_few_groups_are_refused(night):
    with pytest.raises(InputError, match=r"Cannot split orders into --folds 5\. .* only 2"):
        night(orders(), group="region")


def test_identical_repeats_are_pointed_out(night):
    night(orders(), group="region", folds=2, repeats=2)
    assert "same split" in night.record["notes"][0]


def test_no_folds_adds_no_column(night):
    assert night(orders(), folds=0).columns == orders().columns
    assert night(orders(), folds=0, test_share=0.1).columns == [*orders().columns, "holdout"]


def test_quality_is_that_of_the_folds_beside_random_ones(night):
    frame = orders().with_columns(x=pl.when(pl.col("id") % 100 > 0).then("x"))
    training = night(frame, test_share=0.1).filter(~pl.col("holdout"))
    quality, x = night.record["quality"], training["x"]
    by_fold = training.group_by("fold").agg("x", share=(pl.col("cluster") == 0).mean()).sort("fold")
    means = by_fold["x"].list.mean().to_numpy()
    assert quality["features"]["x"]["means"] == pytest.approx(means, abs=0.06)
    assert np.array(quality["cluster_shares"])[:, 2] == pytest.approx(by_fold["share"].to_numpy(), abs=1e-6)
    gap = np.sqrt(np.mean((means - x.mean()) ** 2)) / x.std(ddof=0)
    assert quality["feature_gap"]["folds"] == pytest.approx(gap, rel=1e-3)
    z, rng = ((x - x.mean()) / x.std(ddof=0)).drop_nulls().to_numpy(), np.random.default_rng(0)
    shuffled = [[fold.mean() for fold in np.array_split(rng.permutation(z), 5)] for _ in range(300)]
    assert quality["feature_gap"]["random"] == pytest.approx(np.sqrt(np.mean(np.square(shuffled))), rel=0.1)
    assert quality["cluster_gap"]["folds"] < quality["cluster_gap"]["random"] / 5


@pytest.mark.parametrize("ids", [[0, 10**12], [-7, -3, 2], [-(10**12), 5]])
def test_any_whole_numbers_serve_as_cluster_ids(night, ids):
    assert spread(night(orders(600).with_columns(cluster=np.resize(ids, 600))), "cluster") <= 1


def test_threads_share_a_large_deal_without_changing_it(tmp_path):
    rows, found = orders(140_000), []
    for threads in (1, 3):
        with thread_limit(threads):
            found.append(Nights(tmp_path / str(threads))(rows, test_share=0.1))
    assert_frame_equal(*found)
    assert spread(found[1], "cluster") <= 1


@pytest.mark.parametrize("form", ["columns", "names", "indicators"])
def test_every_label_is_even_in_the_folds_and_the_holdout_night_after_night(night, form):
    Y = np.random.default_rng(0).random((1500, 8)) < 0.5 * 0.7 ** np.arange(8)
    targets = {
        "columns": {f"has_{label}": Y[:, label] for label in range(8)},
        "names": {"tags": pl.Series([[f"tag {label}" for label in np.flatnonzero(row)] for row in Y])},
        "indicators": {"tags": pl.Series(Y.astype(np.int8))},
    }[form]
    frame, options = orders(1500).with_columns(**targets), {"target": list(targets), "test_share": 0.2}
    first = night(frame[:1000], **options)
    assert spread(first, "cluster") <= 1 and abs(Y[:1000].T @ (first["holdout"].to_numpy() - 0.2)).max() <= 1
    second = night(frame, **options)
    counts = Y.T.astype(int) @ (second["fold"].to_numpy()[:, None] == np.arange(5))
    assert changed(first, second) == 0 and np.ptp(counts, axis=1).max() <= 1
    classes = night.record["quality"]["classes"]
    listed = classes["has_0"]["true"] if form == "columns" else classes["tags"]["tag 0" if form == "names" else "0"]
    assert listed == {"folds": counts[0].tolist(), "holdout": Y[second["holdout"], 0].sum()}


def test_a_rare_class_inside_one_group_is_counted_and_warned_of(night):
    night(orders().with_columns(y=pl.col("shop") == 7), group="shop", target="y")
    counts, size = night.record["quality"]["classes"]["y"]["true"]["folds"], orders().filter(shop=7).height
    assert sorted(counts) == [0, 0, 0, 0, size] and sum(night.record["quality"]["groups"]["folds"]) == 100
    assert f'"y" = true cannot be scored everywhere: the folds have {str(counts)[1:-1]}' in night.record["notes"][0]


def test_grouped_folds_are_compared_with_random_deals_of_whole_groups(night):
    rng = np.random.default_rng(0)
    shop = rng.integers(28, size=2000)
    x = rng.normal(size=28)[shop] + 0.3 * rng.normal(size=2000)
    night(orders(2000).with_columns(shop=shop, x=x, cluster=np.digitize(x, [-0.7, 0, 0.7])), group="shop")
    deals = ((rng.permutation(28) % 5)[shop] for _ in range(300))
    means = [np.bincount(folds, x) / np.bincount(folds) for folds in deals]
    quality = night.record["quality"]
    assert quality["feature_gap"]["random"] == pytest.approx(np.std(means) / x.std(), rel=0.1)
    assert all(quality[gap]["folds"] < quality[gap]["random"] for gap in ("feature_gap", "cluster_gap"))
