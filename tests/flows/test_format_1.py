"""Folders that release 0.1.0 wrote open, predict and continue. Their reports are left out, and `latest` is a file."""

import datetime as dt
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from tables import blobs, by_key

import clusterflow
from clusterflow.data.table.row_hashes import hash_rows

STORED = Path(__file__).parent / "format_1"
FITTED = ["kmeans", "gmm", "dbscan", "soft", "fuzzy", "hierarchy", "qt", "arrays", "per", "transform", "holdout"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Copies a stored folder to the working folder, where its job's relative paths point, and gives its latest run."""
    monkeypatch.chdir(tmp_path)

    def copy(name):
        shutil.copytree(STORED / name, name)
        return next(run for run in clusterflow.runs(name) if run["state"] == "latest")

    return copy


def labels_of(name, run):
    return pl.read_parquet(Path(name) / "runs" / run["run_id"] / "labels").sort("id")


def source_of(name, run):
    return labels_of(name, run).drop(run["added_columns"])


def assert_decisions_kept(labels, before, run):
    """Each row of `labels` has the cluster, the folds and the side of the holdout that it has in `before`."""
    decided = [name for name in run["added_columns"] if name == run["names"]["label"] or name[:4] in ("fold", "hold")]
    expected = before.join(labels.select("id"), on="id").sort("id")
    assert_frame_equal(labels.sort("id").select("id", *decided), expected.select("id", *decided), check_dtypes=False)


@pytest.mark.parametrize("name", FITTED)
def test_a_stored_run_opens_predicts_and_continues(name, stored):
    run = stored(name)
    labels, rows, label = labels_of(name, run), source_of(name, run), run["names"]["label"]
    assert run["format_version"] == 1
    assert by_key(clusterflow.predict(rows, model=name).labels, label) == by_key(labels, label)
    assert by_key(clusterflow.load_model(name).predict(rows), label) == by_key(labels, label)

    job = run["job"] | {"out": name}
    assert clusterflow.run(rows, **job).unchanged  # so the fingerprint is the stored one
    continued = clusterflow.run(rows[3:], **job)
    assert continued.record["continued_from"] == run["run_id"]
    for field in ("algorithm", "features", "cluster_ids"):
        assert continued.record[field] == run[field]
    assert_decisions_kept(continued.labels, labels, run)
    assert clusterflow.rollback(name)["run_id"] == run["run_id"]


def test_keys_and_groups_return_from_a_stored_ledger(stored):
    run = stored("holdout")
    first = clusterflow.runs("holdout")[-1]
    labels = labels_of("holdout", first)
    away = labels.join(labels_of("holdout", run), on="id", how="anti")
    assert away["holdout"].any()
    # Half of the absent rows return, and the households of the rest have new members.
    rows = source_of("holdout", first).with_columns(
        id=pl.when(pl.col("id").is_in(away["id"][::2].to_list())).then("new " + pl.col("id")).otherwise("id")
    )
    continued = clusterflow.run(rows, **run["job"]).labels
    assert_decisions_kept(continued.with_columns(pl.col("id").str.strip_prefix("new ")), labels, run)


def test_a_stored_folder_keeps_its_scaling_until_the_job_asks_for_another(stored):
    run = stored("kmeans")
    rows, job = source_of("kmeans", run), run["job"] | {"out": "kmeans"}
    for night, options in enumerate([{}, {}, {"scale": "zscore"}], 1):
        later = clusterflow.run(rows[night:], **job | options).record
        assert (later["scale"], later["features"], later["lineage"]) == ("zscore", run["features"], run["lineage"])
    assert clusterflow.run(rows, **job | {"scale": "auto"}).record["scale"] == "auto"


def test_a_stored_tree_is_cut_again(stored):
    run = stored("hierarchy")
    result = clusterflow.run(source_of("hierarchy", run), **run["job"] | {"k": 2, "scale": "zscore"})
    assert result.record["k"] == 2
    assert any("no refit" in note for note in result.record["notes"])


@pytest.mark.parametrize("command", ["predict", "folds"])
def test_a_stored_folder_of_another_command_continues(command, stored):
    stored("soft")
    run = stored(command)
    rows, again = source_of(command, run), getattr(clusterflow, command)
    assert again(rows, **run["job"]).unchanged
    continued = again(rows[3:], **run["job"])
    assert continued.record["previous_run"] == run["run_id"]
    assert_decisions_kept(continued.labels, labels_of(command, run), run)


def test_a_stored_rollback_still_holds(stored):
    run = stored("rollback")
    held, undone, _ = history = clusterflow.runs("rollback")
    assert [each["state"] for each in history] == ["held", "rolled back", "latest"]
    assert clusterflow.run(source_of("rollback", undone), **run["job"]).record["run_id"] == run["run_id"]
    rows = pl.concat([source_of("rollback", run), blobs((30,), 4, 200, [(-40, 40)])])
    continued = clusterflow.run(rows, **run["job"])
    assert continued.record["cluster_ids"] == [0, 1, 2, 4]  # the run that was rolled back used 3
    assert clusterflow.rollback("rollback", held["run_id"])["rows"] == 40


def every_type():
    return pl.DataFrame(
        {
            "id": [1, 2, 3],
            "x": [0.5, None, -2.0],
            "text": ["", "longer than eight bytes", "é"],
            "flag": [True, False, None],
            "day": [dt.date(2024, 2, 29), dt.date(1969, 12, 31), None],
            "at": [dt.datetime(2024, 1, 1, 12, 30)] * 3,
            "price": [Decimal("1.50"), Decimal("-0.01"), None],
            "bytes": [b"\x00", b"", b"ab"],
            "list": [[1.0, 2.0], [], None],
            "struct": [{"a": 1, "b": "x"}, {"a": 2, "b": None}, {"a": 3, "b": "z"}],
        }
    )


def test_row_hashes_are_the_released_ones():
    """They choose the rows of --sample, and the fingerprints in stored runs are made of them."""
    found = {column.name: int(hash_rows([column], np.arange(3)).sum()) for column in every_type()}
    assert found == {
        "id": 8855119974602063135,
        "x": 5595050188259591468,
        "text": 16711737128954945067,
        "flag": 7894716126062166056,
        "day": 9736049737715950286,
        "at": 4953938193016959304,
        "price": 10753117197697254025,
        "bytes": 16720745333344450159,
        "list": 11622806545257009391,
        "struct": 9048569989007558756,
    }


def test_the_fingerprint_is_the_released_one(tmp_path):
    rows = pa.concat_tables([every_type().to_arrow()] * 2).set_column(0, "id", pa.array(range(6)))
    result = clusterflow.folds(rows, key="id", strata="flag", folds=2, out=tmp_path)
    assert result.record["fingerprint"] == "c5640f604da2a6a82e7ffdf0cb93bc5f"
