import shlex

import numpy as np
import polars as pl
import pytest
from tables import customers, record

import clusterflow
from clusterflow.errors import GateError


def findings(frame, **options):
    audit = clusterflow.folds(frame, key="id", **options).record["folds"]["audit"]
    return {finding["kind"]: finding["flags"] for finding in audit["findings"] if finding["strength"]}


@pytest.mark.parametrize("seed", range(4))
def test_independent_rows_raise_no_alarm(seed):
    rng, frame = np.random.default_rng(seed), customers(1500, seed)
    frame = frame.with_columns(
        pl.col("age").round().cast(pl.Int32),
        plan=pl.col("income").rank().cast(pl.Int32).floordiv(400).cast(pl.String),
        shop_id=rng.integers(200, size=1500),
        day=pl.Series(rng.integers(900, size=1500)).cast(pl.Date),
        lat=rng.uniform(40, 41, 1500),
        lon=rng.uniform(7, 8, 1500),
    )
    assert findings(frame, target="income") == {}


@pytest.mark.parametrize("names", [lambda n: n, lambda n: n.astype(str)], ids=["numbers", "text"])
def test_a_column_whose_rows_are_alike_is_named_as_a_group(names):
    rng = np.random.default_rng(0)
    clinic = rng.integers(80, size=1200)
    frame = customers(1200).with_columns(pl.col("spend").log() + rng.normal(size=80)[clinic])
    frame = frame.with_columns(pl.Series("the clinic", names(clinic)))
    assert findings(frame, target="spend") == {"group": "--group 'the clinic'"}
    assert findings(frame, target="spend", group="the clinic") == {}


def test_twins_are_found_in_a_table_far_larger_than_the_sample():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 8))
    X[-6000:] = X[:6000] + 0.01 * rng.normal(size=(6000, 8))
    frame = pl.DataFrame(X).with_columns(id=pl.row_index(), y=pl.row_index() % 2)
    audit = clusterflow.folds(frame, key="id", target="y").record["folds"]["audit"]
    assert audit["rows"] <= 4096 and audit["twins"]["across"] == pytest.approx(0.8 * 12_000, rel=0.3)
    streamed = clusterflow.folds(frame, key="id", target="y", memory_limit="4MiB").record["folds"]["audit"]
    assert streamed == audit


def test_the_flags_that_it_names_for_a_place_run_and_mend_it(cli):
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(40, 41, 800), rng.uniform(7, 8, 800)
    price = np.sin(20 * lat) + np.cos(20 * lon) + 0.3 * rng.normal(size=800)
    pl.DataFrame({"id": range(800), "lat": lat, "lon": lon, "price": price}).write_parquet("homes.parquet")
    job = ["run", "homes.parquet", "--key", "id", "--target", "price", "--algorithm", "kmeans"]
    shown = cli(*job, "--k", 3, "--out", "plain")
    [finding] = record("plain")["folds"]["audit"]["findings"]
    assert finding["kind"] == "place" and "Leakage" in shown.out + shown.err
    cli(*job, *shlex.split(finding["flags"]), "--out", "blocks")
    folds = record("blocks")["folds"]
    assert folds["audit"]["findings"] == [] and 3000 <= folds["buffer"] <= 15_000
    assert folds["audit"]["distance"]["to_training"] > folds["buffer"]


def test_a_holdout_that_groups_keep_growing_is_held_by_a_gate_before_it_doubles(tmp_path):
    rng = np.random.default_rng(0)
    frame, shop = customers(1000)["id", "age"], np.arange(1000) % 100
    with pytest.raises(GateError, match="holdout has grown"):
        for _ in range(30):
            clusterflow.folds(frame.with_columns(shop=shop), key="id", group="shop", test_share=0.2, out=tmp_path)
            shop = np.where(rng.random(1000) < 0.01, rng.integers(100, size=1000), shop)
    assert 200 < record(tmp_path)["folds"]["held_out"] <= 300
    clusterflow.rollback(tmp_path, clusterflow.runs(tmp_path)[0]["run_id"])  # accepted, it is the new measure
    shop = np.where(rng.random(1000) < 0.01, rng.integers(100, size=1000), shop)
    later = clusterflow.folds(frame.with_columns(shop=shop), key="id", group="shop", test_share=0.2, out=tmp_path)
    assert later.record["folds"]["drawn_in"] and later.record["folds"]["first_share"] > 0.3
