"""Streamed, and on Dask. A limit of 1 MB makes a small table many parts."""

import os
import signal

import distributed
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables import blobs, by_key, customers, next_day, published

import clusterflow
from clusterflow.data.table import dask_workers
from clusterflow.data.table.dask_workers import DaskBlocks, DaskWorkers

SMALL_MEMORY = {"memory_limit": "8MB"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "customers.parquet"
    rows = customers(30_000).with_columns(spend=pl.when(pl.col("id") % 50 > 0).then("spend"), shop=pl.col("id") % 3)
    rows.sample(fraction=1, shuffle=True, seed=0).write_parquet(path, row_group_size=2500)
    return path


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as running:
        yield running


def labels_of(source, out, **options):
    clusterflow.run(source, **{"key": "id", "exclude": "shop", "out": out} | options)
    return published(out)


def assert_alike(found, in_memory):
    assert found["id"].equals(in_memory["id"])
    assert (found["cluster"] == in_memory["cluster"]).mean() >= 0.9999
    counts = found.group_by("cluster", "fold").len().group_by("cluster").agg(pl.col("len").max() - pl.col("len").min())
    assert counts["len"].max() <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"k": 5},
        {"k": 3, "metric": "manhattan", "max_iter": 3},
        {"k": 3, "algorithm": "gmm", "covariance": "full"},
        {"k": 3, "algorithm": "fuzzy-cmeans", "max_iter": 5},
        {"k": 3, "per": "shop"},
        {"k": 3, "key": None},
    ],
    ids=str,
)
def test_streamed_and_distributed_runs_agree_with_one_in_memory(source, cluster, options, tmp_path):
    in_memory = labels_of(source, tmp_path / "a", **options)
    for name, where in {"streamed": {}, "dask": {"dask": cluster.scheduler_address}}.items():
        found = labels_of(source, tmp_path / name, **options, **where, **SMALL_MEMORY)
        assert len(list((tmp_path / name / "latest" / "labels" / "cluster=0").iterdir())) > 1
        assert found["id"].equals(in_memory["id"])
        if "per" in options:
            assert found["cluster"].equals(in_memory["cluster"])
        else:
            assert_alike(found, in_memory)
        assert [path.name for path in (tmp_path / name / ".clusterflow").iterdir()] in ([], ["lock"])


def test_dask_honours_row_weights(source, cluster, tmp_path):
    options = {"algorithm": "kmeans", "k": 1, "row_weight": "visits"}
    alone = labels_of(source, tmp_path / "a", **options)
    spread = labels_of(source, tmp_path / "b", **options, dask=cluster.scheduler_address, **SMALL_MEMORY)
    assert spread["cluster_distance"].to_numpy() == pytest.approx(alone["cluster_distance"].to_numpy(), rel=1e-6)


def test_parts_that_no_worker_has_room_for_are_packed_at_each_visit(source, cluster, tmp_path, monkeypatch):
    options = {"k": 5, "dask": cluster.scheduler_address, **SMALL_MEMORY}
    held = labels_of(source, tmp_path / "a", **options)
    monkeypatch.setattr(dask_workers, "rows_in", lambda *_: 10_000)
    assert labels_of(source, tmp_path / "b", **options)["cluster", "fold"].equals(held["cluster", "fold"])


def test_memberships_that_outgrow_the_limit_are_written_a_slice_at_a_time(tmp_path):
    rows = customers(6000).sample(fraction=1, shuffle=True, seed=0)
    options = {"key": "id", "algorithm": "fuzzy-cmeans", "k": 60, "max_iter": 5}
    whole, sliced = clusterflow.run(rows, **options), clusterflow.run(rows, out=tmp_path, **options, **SMALL_MEMORY)
    assert len(list((tmp_path / "latest" / "labels" / "cluster=0").iterdir())) > 3
    assert_frame_equal(sliced.labels, whole.labels)


def test_a_streamed_run_continues(tmp_path):
    monday = customers(30_000)
    tuesday = next_day(monday, customers(1500, 1, 30_000))
    before, after = (clusterflow.run(rows, key="id", k=4, out=tmp_path, **SMALL_MEMORY) for rows in (monday, tuesday))
    assert after.record["churn"] < 0.02
    assert by_key(after.labels.filter(pl.col("id") < 30_000), "fold").items() <= by_key(before.labels, "fold").items()


@pytest.mark.parametrize("where", [{}, SMALL_MEMORY], ids=["in memory", "streamed"])
def test_the_ledger_of_a_run_with_segments_holds_only_the_keys_that_are_gone(where, tmp_path):
    rows = customers(20_000).with_columns(shop=pl.col("id") % 3)
    for night in range(3):
        result = clusterflow.run(rows[100 * night :], key="id", per="shop", k=2, out=tmp_path, **where)
    assert sorted(pl.read_parquet(tmp_path / "latest" / "ledger" / "absent")["key0"]) == list(range(200))
    assert (result.record["folds"]["kept"], result.record["folds"]["moved"]) == (19_800, 0)


def test_a_key_repeated_in_two_parts_is_found():
    rows = customers(30_000).with_columns(pl.col("id").replace(29_999, 7))
    with pytest.raises(clusterflow.InputError, match="7 is on more than one row"):
        clusterflow.run(rows, key="id", **SMALL_MEMORY)


def test_a_method_that_holds_every_row_refuses_and_offers_a_sample(source):
    with pytest.raises(clusterflow.InputError, match=r"GB.*--sample"):
        clusterflow.run(source, key="id", algorithm="hdbscan", memory_limit="2MB")


def test_distributed_dbscan_has_the_single_machine_partition(cluster):
    options = {"key": "id", "algorithm": "dbscan", "eps": 0.01, "min_samples": 5}
    rows = blobs((20_000, 10_000, 5000))
    alone, spread = (clusterflow.run(rows, **options, dask=address) for address in (None, cluster.scheduler_address))
    assert spread.labels["cluster", "cluster_status"].equals(alone.labels["cluster", "cluster_status"])


@pytest.mark.parametrize("moment", ["fit", "write"])
def test_losing_a_worker_changes_nothing(source, cluster, moment, tmp_path, monkeypatch):
    options = {"k": 5, "dask": cluster.scheduler_address, **SMALL_MEMORY}
    undisturbed, killed = labels_of(source, tmp_path / "a", **options), []
    kind, name = (DaskBlocks, "_visit") if moment == "fit" else (DaskWorkers, "_submit")
    original = getattr(kind, name)

    def then_kill_a_worker(self, *arguments, **keywords):
        result = original(self, *arguments, **keywords)
        if not killed and (moment == "fit" or "_write_part" in repr(getattr(arguments[0], "func", None))):
            killed.append(next(iter(cluster.workers.values())).pid)
            os.kill(killed[0], signal.SIGKILL)
        return result

    monkeypatch.setattr(kind, name, then_kill_a_worker)
    found = labels_of(source, tmp_path / "b", **options)
    assert killed
    assert found["id", "cluster", "fold"].equals(undisturbed["id", "cluster", "fold"])


def test_dask_local_starts_its_own_workers():
    assert clusterflow.run(blobs(), key="id", dask="local", threads=1).record["sizes"] == [300, 200, 100]
