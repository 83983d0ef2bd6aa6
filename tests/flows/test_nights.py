"""Broken nights are held, honest ones are published, and no id takes a new meaning."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from orders import customers_on
from tables import blobs, by_key, customers, record

import clusterflow
from clusterflow import GateError

MONEY = pl.col("money")
MOST = pl.col("id") % 10 > 0
DEFAULT = {"key": "id", "folds": 0, "threads": 1}
QUICK = DEFAULT | {"algorithm": "kmeans"}


@pytest.fixture(scope="module", params=[{}, {"scale": "zscore", "algorithm": "kmeans", "k": 4}], ids=["auto", "zscore"])
def first_night(request, tmp_path_factory):
    job = DEFAULT | request.param | {"out": tmp_path_factory.mktemp("good")}
    return job, clusterflow.run(customers_on(150), **job)


@pytest.fixture
def job(first_night, tmp_path):
    """The job of a folder that holds one good night."""
    return first_night[0] | {"out": shutil.copytree(first_night[0]["out"], tmp_path / "o", symlinks=True)}


BROKEN = {
    "cents": (lambda rows: rows.with_columns(MONEY * 100), r'"money" had a mean of [\d.]+ and now has [\d,]+'),
    "sign": (lambda rows: rows.with_columns(-MONEY), r'"money" had a mean of [\d.]+ and now has -'),
    "null": (lambda rows: rows.with_columns(pl.when(~MOST).then(MONEY)), '"money" was 0% null and is now 90% null'),
    "zero": (lambda rows: rows.with_columns(MONEY * ~MOST), '"money" was 0 in .* and now is in 90%'),
    "swap": (lambda rows: rows.rename({"money": "recency", "recency": "money"}), '"(money|recency)" '),
    "rows lost": (lambda rows: rows.filter(pl.col("id") % 20 < 11), "fell from 2,000 to 1,100"),
    "rows twice": (lambda rows: pl.concat([rows, rows.with_columns(pl.col("id") + 5000)]), "rose from 2,000 to 4,000"),
    "big spenders lost": (lambda rows: rows.filter(MONEY.quantile(0.97) > MONEY), '"money" had its highest'),
    "wild cell": (
        lambda rows: rows.with_columns(money=pl.when(pl.col("id") == 7).then(99_999_999).otherwise(MONEY)),
        '"money" lay between .* and now holds 99,999,999',
    ),
    "column shuffled": (lambda rows: rows.with_columns(MONEY.shuffle(0)), '"money" no longer follows its key'),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_night_is_held_naming_the_column_and_the_change(fault, job, first_night):
    breaks, words = BROKEN[fault]
    with pytest.raises(GateError, match=words) as held:
        clusterflow.run(breaks(customers_on(151)), **job)
    assert f"`clusterflow rollback {job['out']} {held.value.record['run_id']}`" in str(held.value)
    assert record(job["out"]) == first_night[1].record


def test_an_accepted_change_is_the_new_normal_and_keeps_the_ids(job, first_night):
    with pytest.raises(GateError) as held:
        clusterflow.run(customers_on(151).with_columns(MONEY * 100), **job)
    clusterflow.rollback(job["out"], held.value.record["run_id"])
    after = clusterflow.run(customers_on(152).with_columns(MONEY * 100), **job)
    assert after.record["churn"] < 0.1
    assert set(after.record["cluster_ids"]) & set(first_night[1].record["cluster_ids"])


def test_a_column_may_be_allowed_to_drift(job):
    result = clusterflow.run(customers_on(151).with_columns(MONEY * 3), allow_drift="money", **job)
    assert result.record["drift"]["money"] > 1 > 0.05 > result.record["drift"]["frequency"]


def test_weeks_of_a_shop_are_published_and_the_product_moves_few_rows(job):
    for day in range(157, 260, 21):
        found = clusterflow.run(customers_on(day), **job).record
        assert found["churn_model"] <= 0.1
        assert found["churn"] == pytest.approx(found["churn_data"] + found["churn_model"])


def drifting(rows, seed):
    """The same customers a week on, when nearly half of them have changed their ways."""
    changed = pl.Series(np.random.default_rng(seed).random(rows.height) < 0.45)
    return pl.concat([rows.filter(~changed), customers(rows.height, seed).filter(changed)]).sort("id")


def test_rows_that_the_data_moved_are_published_unless_the_user_set_a_limit(tmp_path):
    job, week = QUICK | {"k": 4, "out": tmp_path}, customers(1500)
    clusterflow.run(week, **job)
    found = clusterflow.run(week := drifting(week, 1), **job).record
    assert found["churn_data"] > 0.28 > 0.05 > found["churn_model"]
    with pytest.raises(GateError, match=r"above --max-churn 0\.25"):
        clusterflow.run(drifting(week, 2), max_churn=0.25, **job)


def test_a_cluster_keeps_its_id_when_all_its_rows_move_on(tmp_path):
    week = blobs((400, 200, 60)).drop("blob")
    first = clusterflow.run(week, out=tmp_path, **QUICK).labels
    leaving, coming = first.filter(cluster=2)["id"].to_list(), first.filter(cluster=0)["id"][:60].to_list()
    week = week.with_columns(pl.col("id").replace(leaving + coming, coming + leaving))
    assert sorted(clusterflow.run(week, out=tmp_path, **QUICK).labels.filter(cluster=2)["id"]) == sorted(coming)


def rectangle(width):
    """Rows that two clusters cut best across the longer side."""
    x, y = np.random.default_rng(0).uniform(size=(2, 2000))
    return pl.DataFrame({"id": range(2000), "x": x * width, "y": y})


@pytest.mark.parametrize("algorithm", ["auto", "fuzzy-cmeans", "agglomerative"])
def test_a_better_fit_that_would_move_many_rows_waits_for_refit(algorithm, tmp_path):
    job = QUICK | {"k": 2, "algorithm": algorithm, "scale": "none", "out": tmp_path}
    clusterflow.run(rectangle(0.85), **job)
    waiting = clusterflow.run(rectangle(1.2), **job).record
    assert waiting["churn"] < 0.1
    assert waiting["refit_waits"]
    assert any("Pass --refit" in note for note in waiting["notes"])
    adopted = clusterflow.run(rectangle(1.2), refit=True, max_churn=0.1, **job).record
    assert (adopted["churn_model"] > 0.3, adopted["cluster_ids"]) == (True, [0, 1])
    assert adopted["metrics"]["inertia"] < waiting["metrics"]["inertia"]
    assert clusterflow.run(rectangle(1.2), **job).unchanged


def test_two_borderline_clusters_do_not_flap(tmp_path):
    def night(seed):
        return blobs((100, 100, 150), seed, 1000 * seed, [(0, 0), (3, 0), (0, 12)]).drop("blob")

    job = QUICK | {"scale": "none", "out": tmp_path}
    found = [clusterflow.run(night(seed), **job).record for seed in range(16)]
    assert np.count_nonzero(np.diff([each["k"] for each in found])) <= 1
    assert found[-1]["next_id"] <= 3


def test_a_cluster_that_slowly_parts_and_joins_again_is_followed(tmp_path):
    def night(gap):
        return blobs((250, 200, 150), 0, 0, [(-gap / 2, 0), (gap / 2, 0), (0, 30)]).drop("blob")

    job = QUICK | {"scale": "none", "out": tmp_path}
    ids = [
        clusterflow.run(night(gap), **job).record["cluster_ids"] for gap in (1, 2, 3, 4, 5.5, 7, 5.5, 4, 3, 2, 1, 0.2)
    ]
    assert (ids[0], ids[5], len(ids[-1]), 1 in ids[-1]) == ([0, 1], [0, 1, 2], 2, True)


def test_a_cluster_of_new_rows_beside_a_table_without_gaps_is_published(tmp_path):
    rows = customers(2000).select("id", "age", "visits")
    before = clusterflow.run(rows, out=tmp_path, **QUICK).record
    newcomers = blobs((200,), first_id=2000, centres=[(130, 8)]).select("id", age="x", visits="y")
    after = clusterflow.run(pl.concat([rows, newcomers]), out=tmp_path, **QUICK)
    assert after.labels[2000:]["cluster"].unique().to_list() == after.record["changes"]["new"] == [before["k"]]
    assert after.record["churn"] < 0.1


def test_growth_and_weekend_dips_are_published_and_a_calm_folder_grows_strict(tmp_path):
    rows, job = customers(3000), QUICK | {"k": 3, "out": tmp_path / "dips"}
    for night in range(9):
        clusterflow.run(rows.sample(fraction=0.65 if night % 7 > 4 else 0.98, seed=night), **job)
    job["out"] = tmp_path / "growth"
    for night in range(16):
        clusterflow.run(rows[: (size := round(1000 * 1.04**night))], **job)
    with pytest.raises(GateError, match="fell from"):
        clusterflow.run(rows[: round(0.65 * size)], **job)


@pytest.mark.parametrize("edit", [{"log": "money"}, {"k": 7}, {"features": ["recency"]}, {"algorithm": "gmm"}], ids=str)
def test_after_an_edit_an_id_means_the_same_rows_or_was_never_used(edit, job, first_night):
    before, after = first_night[1], clusterflow.run(customers_on(150), **job | edit)
    for each in set(after.record["cluster_ids"]) & set(before.record["cluster_ids"]):
        was, now = (set(result.labels.filter(cluster=each)["id"]) for result in (before, after))
        assert len(was & now) >= max(len(was), len(now)) / 2
    assert any(re.search(r"0 → \d+ \(\d+%\)", note) for note in after.record["notes"])
    fresh = clusterflow.run(customers_on(150), fresh=True, **job | edit).record
    assert fresh["cluster_ids"] == list(range(fresh["k"]))


def test_with_another_key_or_per_no_id_is_used_again(tmp_path):
    rows = blobs().with_columns(side=pl.col("id") % 2).drop("blob")
    job = {"features": ["x", "y"], "k": 3, "folds": 0, "out": tmp_path}
    clusterflow.run(rows, key="id", **job)
    assert set(clusterflow.run(rows, key="id", per="side", **job).record["cluster_ids"]) == {3, 4, 5}
    rows = rows.rename({"id": "code", "x": "u"})
    assert clusterflow.run(rows, key="code", **job | {"features": "u"}).record["cluster_ids"] == [6, 7, 8]


def test_an_edit_that_changes_nothing_changes_nothing(job):
    rows = customers_on(200).with_columns(note=pl.format("customer {}", "id"))
    for day in (170, 200):
        before = clusterflow.run(customers_on(day), **job)
    same_features = {"features": before.record["features"], "k": before.record["k"]}
    if before.record["scale"] != "auto":  # there a weight of 1 replaces the automatic one
        same_features["weight"] = {"money": 1}
    for edit in ({"exclude": "note"}, same_features):
        after = clusterflow.run(rows, **job | edit)
        assert after.record["continued_from"]
        assert by_key(after.labels) == by_key(before.labels)


def test_previous_ids_and_moves(job, first_night, cli):
    result = clusterflow.run(customers_on(180).with_columns(pl.col("id").replace(0, -1)), **job)
    before, labels = by_key(first_night[1].labels), result.labels
    assert by_key(labels, "cluster_previous") == {key: before.get(key) for key in labels["id"]}
    assert first_night[1].labels["cluster_previous"].is_null().all()
    moves = pl.read_parquet(job["out"] / "latest" / "moves.parquet")
    assert moves.columns == ["from", "to", "rows"]
    assert set(moves.rows()) == set(labels.group_by("cluster_previous", "cluster").len().rows())
    report, listing = (job["out"] / "latest" / "report.html").read_text(), cli("runs", job["out"]).out
    assert all(words in report for words in ("Who moved", "sankey", "Sizes over time"))
    assert f"{result.record['drift']['recency']:.3f}" in listing
    assert all(f"{size:,}" in listing for size in result.record["sizes"] + first_night[1].record["sizes"])


def test_a_source_may_have_its_own_column_of_previous_ids(tmp_path):
    rows = blobs().with_columns(cluster_previous=pl.lit("mine"))
    assert clusterflow.run(rows, key="id").labels["cluster_previous"].unique().to_list() == ["mine"]
    assert "segment_previous" in clusterflow.run(rows, key="id", label_name="segment").labels


@pytest.mark.parametrize("fault", ["cents", "sign", "null", "zero"])
def test_predict_is_held_on_rows_unlike_the_fitted_ones(fault, first_night, tmp_path):
    job, rows = {"model": first_night[0]["out"], "out": tmp_path}, BROKEN[fault][0](customers_on(151))
    for new_rows in (rows, rows[:300].with_columns(pl.col("id") + 5000)):
        with pytest.raises(GateError, match='"money"') as held:
            clusterflow.predict(new_rows, **job)
    clusterflow.rollback(tmp_path, held.value.record["run_id"])
    assert clusterflow.predict(new_rows[1:], **job).record["status"] == "published"


def test_predict_inherits_the_key_and_takes_any_ordinary_subset(first_night, tmp_path):
    model, fitted = first_night[0]["out"], first_night[1].labels
    for rows in (fitted.filter(cluster=0), fitted.filter(frequency=1), fitted[:3], fitted):
        result = clusterflow.predict(rows["id", "recency", "frequency", "money"], model=model, out=tmp_path)
        assert (result.record["key"], "row_number" in result.labels) == (["id"], False)
    assert result.labels["cluster_previous"].drop_nulls().to_list() == fitted[:3]["cluster"].to_list()
    repeated = pl.concat([customers_on(150)] * 2)
    assert clusterflow.predict(repeated, model=model).record["key"] == ["row_number"]


def test_naming_a_missing_code_is_an_edit_and_no_breakage(tmp_path):
    rows, job = (
        customers(600).with_columns(spend=pl.when(pl.col("id") % 4 == 0).then(0).otherwise("spend")),
        QUICK | {"k": 3},
    )
    clusterflow.run(rows, out=tmp_path, **job)
    assert clusterflow.run(rows, null="spend=0", out=tmp_path, **job).record["imputed"] == 150


def test_predict_is_held_once_a_slow_slide_has_gone_far(tmp_path):
    rows = customers(600).select("id", "age", "visits")
    clusterflow.run(rows, k=3, scale="zscore", out=tmp_path / "model", **QUICK)
    with pytest.raises(GateError, match='"age"'):
        for years in range(10, 70, 10):
            clusterflow.predict(rows.with_columns(pl.col("age") + years), model=tmp_path / "model", out=tmp_path / "p")
    assert len(clusterflow.runs(tmp_path / "p")) > 1
