import shutil
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from tables import ALGORITHMS, blobs, by_key, customers, next_day, published, record

import clusterflow
from clusterflow import GateError


def ids_by_blob(result):
    labels = result.labels.filter(pl.col("cluster") >= 0)
    return dict(labels.group_by("blob").agg(pl.col("cluster").mode().first()).rows())


@pytest.mark.parametrize(("algorithm", "most_churn", "objective"), [("kmeans", 0.02, "inertia"), ("gmm", 0.05, "bic")])
def test_a_days_change_to_a_gapless_table_moves_few_rows(algorithm, most_churn, objective, tmp_path):
    options, monday = {"key": "id", "algorithm": algorithm, "k": 6}, customers(6000)
    tuesday = next_day(monday, customers(300, seed=5, first_id=6000))
    before, after = (clusterflow.run(rows, out=tmp_path, **options) for rows in (monday, tuesday))
    both = before.labels.join(after.labels, on="id")
    assert after.record["churn"] == pytest.approx((both["cluster"] != both["cluster_right"]).mean())
    assert after.record["churn"] <= most_churn
    assert both["fold"].equals(both["fold_right"], check_names=False)
    fresh = clusterflow.run(tuesday, **options)
    assert after.record["metrics"][objective] == pytest.approx(fresh.record["metrics"][objective], rel=0.02)


@pytest.mark.parametrize("key", ["id", None])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ids_survive_a_reversal_of_sizes(algorithm, key, tmp_path):
    monday = blobs((300, 200, 100))
    tuesday = pl.concat([monday, blobs((0, 150, 350), seed=1, first_id=600)])
    before, after = (clusterflow.run(rows, key=key, algorithm=algorithm, out=tmp_path) for rows in (monday, tuesday))
    assert ids_by_blob(after) == ids_by_blob(before) == {"b0": 0, "b1": 1, "b2": 2}
    assert after.clusters["x"].to_list() == pytest.approx([0, 20, 40], abs=0.3)
    predicted = clusterflow.load_model(tmp_path).predict(tuesday)
    assert by_key(predicted) == by_key(after.labels)
    exported = duckdb.sql(clusterflow.to_sql(tmp_path, "tuesday")).pl()
    assert by_key(exported) == by_key(predicted)
    if "cluster_p2" in predicted.columns:
        assert predicted.filter(blob="b2")["cluster_p2"].min() > 0.5


def test_thirty_days_in_which_one_cluster_appears_and_another_vanishes(tmp_path):
    rows, history = blobs((300, 250, 200, 150, 0)), []
    for day in range(30):
        rows = next_day(rows, blobs((6, 5, 4, 3, 40 * (day >= 10)), day + 1, 1000 * (day + 1)), day)
        rows = rows.filter(pl.col("blob") != "b1") if day >= 20 else rows
        history.append(ids_by_blob(clusterflow.run(rows, key="id", out=tmp_path)))
    assert {(ids["b0"], ids["b2"], ids["b3"]) for ids in history} == {(0, 2, 3)}
    assert history[-1] == {"b0": 0, "b2": 2, "b3": 3, "b4": 4}
    assert [run["changes"]["retired"] for run in clusterflow.runs(tmp_path)[:-1] if run["changes"]["retired"]] == [[1]]


def test_a_split_and_a_merge_are_recorded_and_no_id_is_reused(tmp_path):
    whole = blobs((300, 200, 100))
    split = whole.with_columns(
        y=pl.when(pl.col("blob") == "b0", pl.col("id") % 3 == 0).then(pl.col("y") + 30).otherwise("y")
    )
    changes = [clusterflow.run(rows, key="id", out=tmp_path).record["changes"] for rows in (whole, split, whole, split)]
    assert changes[1]["splits"] == [{"from": 0, "into": [0, 3]}]
    assert changes[2]["merges"] == [{"from": [0, 3], "into": 0}]
    assert changes[3]["new"] == [4]


def test_a_changed_job_starts_afresh_and_says_so(tmp_path):
    clusterflow.run(blobs(), key="id", out=tmp_path)
    changed = clusterflow.run(blobs(), key="id", features="x", out=tmp_path).record
    assert changed["continued_from"] is None
    assert "--features" in changed["notes"][0]


def test_a_new_column_does_not_join_the_features_of_a_continued_run(tmp_path):
    clusterflow.run(blobs(), key="id", out=tmp_path)
    widened = blobs().with_columns(z=np.random.default_rng(0).normal(size=600))
    assert clusterflow.run(widened, key="id", out=tmp_path).record["features"] == ["x", "y", "blob"]
    assert clusterflow.run(widened, key="id", out=tmp_path, fresh=True).record["features"] == ["x", "y", "blob", "z"]


BREAKS = {
    "gone": (lambda rows: rows.drop("x"), "features"),
    "constant": (lambda rows: rows.with_columns(x=1.0), "features"),
    "all null": (lambda rows: rows.with_columns(x=pl.lit(None, pl.Float64)), "features"),
    "retyped": (lambda rows: rows.with_columns(pl.col("x").cast(pl.String)), "features"),
    "half the rows": (lambda rows: rows[:300], "rows"),
    "scrambled": (lambda rows: rows.with_columns(pl.col("id").shuffle(0)), "churn"),
}


@pytest.mark.parametrize("fault", BREAKS)
def test_broken_data_is_held_for_inspection_every_time_it_is_seen(fault, cli):
    breaks, gate = BREAKS[fault]
    blobs().write_parquet("t.parquet")
    cli("run", "t.parquet", "--key", "id", "--out", "o")
    before = record("o")
    breaks(blobs()).write_parquet("t.parquet")
    for _ in range(2):
        assert "held" in cli("run", "t.parquet", "--key", "id", "--out", "o", status=3).err
    held, latest = clusterflow.runs("o")
    assert (held["state"], latest["state"], record("o")) == ("held", "latest", before)
    assert [each["name"] for each in held["gates"] if not each["passed"]] == [gate]
    assert f"failed: {gate}" in cli("runs", "o").out


@pytest.mark.parametrize(
    ("options", "words"),
    [({"min_cluster_share": 0.3}, "smallest"), ({"max_drift": 0.1}, "drifted"), ({"max_noise": 0.001}, "noise")],
)
def test_optional_gates(options, words, tmp_path):
    job = {"key": "id", "algorithm": "dbscan", "eps": 0.05, "out": tmp_path}
    clusterflow.run(blobs(), **job)
    with pytest.raises(GateError, match=words):
        clusterflow.run(blobs().with_columns(pl.col("x") + 3), **job, **options)


def test_a_rolled_back_run_is_not_published_again(tmp_path):
    days = [blobs((300 + day, 200, 100)).sort("blob").with_columns(id=pl.int_range(pl.len())) for day in range(3)]
    first, second = (clusterflow.run(rows, key="id", out=tmp_path).record["run_id"] for rows in days[:2])
    with pytest.raises(GateError):
        clusterflow.run(days[0][:100], key="id", out=tmp_path)
    assert clusterflow.rollback(tmp_path)["run_id"] == first
    assert "rolled back" in clusterflow.run(days[1], key="id", out=tmp_path, keep_runs=1).unchanged
    assert "rolled back" in clusterflow.run(days[1], key="id", out=tmp_path, keep_runs=1).unchanged
    assert record(tmp_path)["run_id"] == first
    with pytest.raises(clusterflow.InputError, match="no earlier"):
        clusterflow.rollback(tmp_path)
    assert clusterflow.rollback(tmp_path, second)["run_id"] == record(tmp_path)["run_id"] == second
    assert clusterflow.run(days[2], key="id", out=tmp_path).record["continued_from"] == second


def test_retention_spares_the_users_own_files(tmp_path):
    first = clusterflow.run(blobs(), key="id", k=2, out=tmp_path).run
    note = Path(first.folder.path) / "labels" / "notes.txt"
    note.write_text("mine")
    for k in (3, 4, 5):
        clusterflow.run(blobs(), key="id", k=k, out=tmp_path, keep_runs=2)
    assert [run["k"] for run in clusterflow.runs(tmp_path)] == [5, 4]
    assert [path for path in Path(first.folder.path).rglob("*") if path.is_file()] == [note]


def test_a_sample_is_nearly_the_same_rows_the_next_night(tmp_path):
    monday = customers(5000)
    for rows in (monday, next_day(monday, customers(250, 5, 5000))):
        churn = clusterflow.run(rows, key="id", k=6, sample=1000, out=tmp_path).record["churn"]
    assert churn < 0.05


def test_an_accepted_held_run_counts_as_published(tmp_path):
    clusterflow.run(blobs(), key="id", out=tmp_path)
    with pytest.raises(GateError) as held:
        clusterflow.run(blobs()[:200], key="id", out=tmp_path)
    accepted = clusterflow.rollback(tmp_path, held.value.record["run_id"])["run_id"]
    assert clusterflow.run(blobs()[:200], key="id", out=tmp_path).unchanged
    clusterflow.run(blobs()[:210], key="id", out=tmp_path)
    assert clusterflow.rollback(tmp_path)["run_id"] == accepted


def test_a_table_too_small_to_fit_is_held_and_does_not_use_up_retention(tmp_path):
    options = {"key": "id", "k": 3, "keep_runs": 2, "out": tmp_path}
    first, _ = (clusterflow.run(blobs()[day:], **options) for day in range(2))
    with pytest.raises(GateError, match="fell from"):
        clusterflow.run(blobs()[:2], **options)
    assert clusterflow.rollback(tmp_path)["run_id"] == first.run.id


def test_rollback_reaches_a_warehouse_that_was_added_later(tmp_path):
    options = {"key": "id", "out": tmp_path / "o"}
    clusterflow.run(blobs()[50:], **options)
    clusterflow.run(blobs(), **options)
    assert clusterflow.run(blobs(), **options, write_to=tmp_path / "w.duckdb", write_table="labels").unchanged
    clusterflow.rollback(tmp_path / "o")
    with duckdb.connect(tmp_path / "w.duckdb") as database:
        assert database.sql("SELECT count(*) FROM labels").fetchall() == [(550,)]


def test_a_copy_of_the_folder_continues(tmp_path):
    first = clusterflow.run(blobs(), key="id", exclude="blob", out=tmp_path / "o")
    copy = shutil.copytree(tmp_path / "o", tmp_path / "copy")
    assert clusterflow.run(blobs()[5:].drop("blob"), key="id", exclude="blob", out=copy).record["churn"] == 0
    assert (record(copy)["continued_from"], published(copy).height) == (first.run.id, 595)


def test_unchanged_input_is_recognised_under_any_memory_limit(tmp_path):
    rows = customers(20_000)
    clusterflow.run(rows, key="id", k=2, out=tmp_path)
    assert clusterflow.run(rows.reverse(), key="id", k=2, out=tmp_path, memory_limit="4MB").unchanged


def test_dated_files_keep_one_warehouse_table_which_another_job_may_not_take(tmp_path):
    options = {"key": "id", "write_to": tmp_path / "w.duckdb"}
    for day in (1, 2):
        blobs()[day:].write_parquet(source := tmp_path / f"day{day}.parquet")
        clusterflow.run(source, out=tmp_path / "o", **options)
    with pytest.raises(clusterflow.InputError, match="another --out"):
        clusterflow.run(tmp_path / "day1.parquet", k=2, out=tmp_path / "other", **options)
    with duckdb.connect(tmp_path / "w.duckdb") as database:
        assert database.sql("SHOW TABLES").fetchall() == [("day1_clusters",), ("day1_clusters_profiles",)]
        assert database.sql("SELECT count(*) FROM day1_clusters").fetchall() == [(598,)]


def test_a_lost_pointer_is_not_a_fresh_start(tmp_path):
    last = [clusterflow.run(blobs()[day:], key="id", out=tmp_path) for day in range(2)][-1].run.id
    (tmp_path / "latest").unlink()
    with pytest.raises(clusterflow.InputError, match=last):
        clusterflow.run(blobs()[2:], key="id", out=tmp_path)
    clusterflow.rollback(tmp_path, last)
    assert clusterflow.run(blobs()[2:], key="id", out=tmp_path).record["continued_from"] == last


def test_unchanged_input_is_recognised_with_keys_only_and_with_a_borrowed_key(tmp_path):
    rows, model = blobs().with_columns(store_id=pl.col("id") % 7), tmp_path / "m"
    for repeated in (False, True):
        assert bool(clusterflow.run(rows, key="id", keep="keys", out=model).unchanged) == repeated
        assert bool(clusterflow.folds(rows, model=model, out=tmp_path / "f").unchanged) == repeated


def test_a_saved_tree_is_not_cut_for_other_features(tmp_path):
    options, widened = (
        {"key": "id", "algorithm": "agglomerative", "out": tmp_path},
        blobs().with_columns(z=pl.col("id") % 2),
    )
    for rows in (blobs(), widened):
        clusterflow.run(rows, k=3, **options)
    recut = clusterflow.run(widened, k=6, **options)
    assert recut.labels["cluster", "z"].n_unique() == 6
