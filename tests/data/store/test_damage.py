"""A stored run is checked before it is trusted, and history follows publication whatever the clock says."""

import json
import os
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from tables import blobs

import clusterflow
from clusterflow import InputError
from clusterflow.data.store import local, store

JOB = {"key": "id", "algorithm": "kmeans", "k": 3, "group": "household", "test_share": 0.2}
ROWS = blobs().with_columns(household=pl.col("id") // 2)
RELEASED = Path(__file__).parents[2] / "flows" / "format_1" / "holdout"


def first_file(folder):
    return sorted(folder.rglob("*.parquet"))[0]


def overwrite_the_first_page(file):
    content = file.read_bytes()
    file.write_bytes(content[:4] + bytes(40) + content[44:])


DAMAGE = {
    "labels/cluster=0": shutil.rmtree,
    "labels/cluster=1": lambda folder: os.truncate(first_file(folder), 100),
    "labels/cluster=2": lambda folder: overwrite_the_first_page(first_file(folder)),
    "labels": lambda folder: shutil.copytree(folder / "cluster=0", folder / "cluster=0 copy"),
    "ledger": shutil.rmtree,
    "ledger/absent": shutil.rmtree,
    "ledger/groups": lambda folder: (folder / "1.parquet").unlink(),
}


@pytest.fixture(scope="module")
def two_nights(tmp_path_factory):
    out = tmp_path_factory.mktemp("nights")
    for rows in (ROWS, ROWS[100:]):
        clusterflow.run(rows, out=out, **JOB)
    return out


@pytest.mark.parametrize("released", [False, True], ids=["by manifest", "by counts"])
@pytest.mark.parametrize("place", DAMAGE)
def test_a_damaged_run_is_named_and_refused(place, released, two_nights, tmp_path):
    out = shutil.copytree(RELEASED if released else two_nights, tmp_path / "o", symlinks=True)
    latest, first = clusterflow.runs(out)
    rows = pl.read_parquet(out / "runs" / first["run_id"] / "labels").drop(first["added_columns"])
    DAMAGE[place](out / "runs" / latest["run_id"] / place)
    with pytest.raises(InputError, match=f"{latest['run_id']}/{place.partition('/')[0]}.* is (missing|damaged)"):
        clusterflow.run(rows, **latest["job"] | {"out": out})
    assert clusterflow.rollback(out)["run_id"] == first["run_id"]
    assert clusterflow.run(rows[1:], **latest["job"] | {"out": out}).record["continued_from"] == first["run_id"]


def test_no_reader_takes_part_of_a_run_for_the_whole(two_nights, tmp_path):
    out = shutil.copytree(two_nights, tmp_path / "o", symlinks=True)
    latest, first = clusterflow.runs(out)
    for run in (latest, first):
        shutil.rmtree(out / "runs" / run["run_id"] / "labels" / "cluster=0")
    for read in (
        lambda: clusterflow.rollback(out),
        lambda: clusterflow.PublishedFolds(out).assign(ROWS[100:]),
        lambda: clusterflow.run(ROWS[100:], out=out, write_to=tmp_path / "w.duckdb", write_table="labels", **JOB),
    ):
        with pytest.raises(InputError, match=r"cluster=0.* is missing"):
            read()
    assert len(clusterflow.predict(ROWS, model=out).labels) == 600  # the model is whole
    assert clusterflow.run(ROWS, out=out, fresh=True, **JOB).record["status"] == "published"


def test_the_report_may_be_removed(two_nights, tmp_path):
    out = shutil.copytree(two_nights, tmp_path / "o", symlinks=True)
    (out / "latest" / "report.html").unlink()
    assert clusterflow.run(ROWS[100:], out=out, **JOB).unchanged


def test_an_only_run_that_has_lost_its_pointer_is_not_forgotten(tmp_path):
    only = clusterflow.run(ROWS, out=tmp_path, **JOB).run.id
    (tmp_path / "latest").unlink()
    with pytest.raises(InputError, match=f"rollback .* {only}"):
        clusterflow.run(ROWS[5:], out=tmp_path, **JOB)


def test_a_first_run_that_was_killed_before_its_pointer_is_continued(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(local.LocalStore, "point_to", lambda *_: 1 / 0)
        clusterflow.run(ROWS, out=tmp_path, **JOB)
    assert clusterflow.run(ROWS[5:], out=tmp_path, **JOB).record["folds"]["kept"] == 595


def test_history_follows_publication_when_the_clock_was_ahead(tmp_path, monkeypatch):
    class NextYear(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=365)

    def night(day):
        return clusterflow.run(ROWS[day:], key="id", k=3, out=tmp_path, keep_runs=2).run.id

    with monkeypatch.context() as patch:
        patch.setattr(store, "datetime", NextYear)
        night(0)
    second, third = night(1), night(2)
    assert [run["run_id"] for run in clusterflow.runs(tmp_path)] == [third, second]
    assert clusterflow.rollback(tmp_path)["run_id"] == second


def test_history_follows_publication_in_a_released_folder_whose_ids_are_out_of_order(tmp_path):
    out = shutil.copytree(RELEASED, tmp_path / "o")
    latest, first = (run["run_id"] for run in clusterflow.runs(out))
    ahead = f"2099{first[4:]}"
    (out / "runs" / first).rename(out / "runs" / ahead)
    for file in out.rglob("run.json"):
        file.write_text(file.read_text().replace(first, ahead))
    assert [run["run_id"] for run in clusterflow.runs(out)] == [latest, ahead]
    assert clusterflow.rollback(out)["run_id"] == ahead
    assert json.loads((out / ".clusterflow" / "rollbacks.json").read_text())[0]["passed_over"] == [latest]


@pytest.mark.parametrize("inside", ["o/latest", "o/latest/labels/more", "o/runs", "o/.clusterflow/x", "link"])
def test_an_out_inside_another_folders_runs_is_refused(inside, two_nights, tmp_path):
    out = shutil.copytree(two_nights, tmp_path / "o", symlinks=True)
    (tmp_path / "link").symlink_to(out / "latest")
    before = sorted(out.rglob("*"))
    with pytest.raises(InputError, match="inside the runs of"):
        clusterflow.run(ROWS, out=tmp_path / inside, **JOB)
    assert sorted(out.rglob("*")) == before


def test_where_a_link_cannot_be_replaced_latest_becomes_a_pointer_file(two_nights, tmp_path, monkeypatch):
    """Windows renames nothing onto a link to a folder."""
    out, replace = shutil.copytree(two_nights, tmp_path / "o", symlinks=True), Path.replace

    def as_on_windows(source, target):
        if target.is_dir():
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    run = clusterflow.run(ROWS[101:], out=out, **JOB).run
    assert (out / "latest").read_text() == f"runs/{run.id}\n"
