"""A key, or a group, is the same however it is typed."""

import shutil
import uuid
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from nights import Nights, orders
from tables import blobs, published

import clusterflow
from clusterflow.errors import InputError

N = pl.int_range(120, eager=True)
UUIDS = [uuid.UUID(bytes=bytes(row)) for row in np.random.default_rng(0).integers(256, size=(120, 16), dtype=np.uint8)]
DAYS = (N + 19_000).cast(pl.Date)
MOMENTS = (N * 3_600_250 + 1_700_000_000_000).cast(pl.Datetime("ms"))
PAIRS = pl.Series([bytes([n + 60, 90]) for n in N])  # some are printable
WAYS = {
    "uuids": [
        pl.Series([each.bytes for each in UUIDS]),
        pl.Series(map(str, UUIDS)),
        pl.Series([each.hex.upper() for each in UUIDS]),
    ],
    "whole numbers": [
        N,
        N.cast(pl.Float64),
        N.cast(pl.String).str.zfill(5),
        N.cast(pl.Decimal(9, 2)),
        N.cast(pl.UInt8),
    ],
    "fractions": [
        (tenths := N.cast(pl.Decimal(9, 3)) / 10).cast(pl.Float32),
        tenths.cast(pl.Float32).cast(pl.Float64),
        tenths.cast(pl.String),
        tenths,
        tenths.cast(pl.Float64),
    ],
    "huge numbers": [(huge := 2**60 + 1001 * N), huge.cast(pl.Float64), huge.cast(pl.String)],
    "text as bytes": [(names := "é" + N.cast(pl.String)).cast(pl.Binary), names, names.cast(pl.Categorical)],
    "bytes": [PAIRS, PAIRS.bin.encode("hex"), "\\x" + PAIRS.bin.encode("hex")],
    "dates": [DAYS, DAYS.dt.to_string("%Y-%-m-%-d"), DAYS.cast(pl.String), DAYS.cast(pl.Datetime("ns"))],
    "times": [MOMENTS, MOMENTS.dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ"), MOMENTS.dt.replace_time_zone("UTC")],
}


@pytest.mark.parametrize("ways", WAYS.values(), ids=WAYS)
def test_keys_keep_their_places_through_every_type_and_spelling(night, ways):
    first = night(orders(120).with_columns(id=ways[0], n=N).sort("id"), test_share=0.3).sort("n")
    for turn, keys in enumerate([*ways[1:], ways[0]]):
        rows = orders(120).with_columns(id=keys, n=N).filter(turn % 3 != N % 3)  # a third come from the ledger
        later = night(rows.sort("id"), test_share=0.3, seed=0).sort("n")
        assert later["fold"].equals(first[later["n"]]["fold"]) and night.record["new"] == 0


@pytest.mark.parametrize("ways", WAYS.values(), ids=WAYS)
def test_groups_keep_their_places_through_every_type_and_spelling(tmp_path, ways):
    night, options = Nights(tmp_path), {"group": "shop", "test_share": 0.3}
    first = night(orders(120).with_columns(shop=ways[0]), **options)
    for turn, shops in enumerate([*ways[1:], ways[0]]):
        rows = orders(120).with_columns(id=N + 1000 * (turn + 1), shop=shops, n=N).filter(turn % 3 != N % 3)
        later = night(rows, **options)
        assert later["fold"].equals(first[later["n"]]["fold"])


def test_ids_that_differ_only_in_spelling_stay_apart(night):
    rows = orders(120).with_columns(id=pl.concat([N[:60].cast(pl.String), N[:60].cast(pl.String).str.zfill(3)]))
    first = night(rows.sort("id"), test_share=0.3)
    plain = night(rows[:60].with_columns(pl.col("id").cast(pl.Int64)), test_share=0.3)
    assert plain["fold"].to_list() == [dict(first["id", "fold"].rows())[str(n)] for n in range(60)]
    assert night(rows.sort("id"), test_share=0.3).equals(first)


def test_a_row_held_out_under_a_new_spelling_stays_so_under_the_old(night):
    rows = orders(120).with_columns(id=DAYS)
    night(rows, test_share=0.1)
    raised = night(rows.with_columns(id=WAYS["dates"][1], n=N).sort("id"), test_share=0.5).sort("n")
    assert night(rows, test_share=0.5)["holdout"].equals(raised["holdout"])


@pytest.mark.parametrize(
    ("before", "after"), [(DAYS, DAYS.cast(pl.Int32)), (MOMENTS, MOMENTS.dt.replace_time_zone("Asia/Tokyo"))]
)
def test_keys_that_a_new_type_has_rewritten_are_refused_by_name(night, before, after):
    night(orders(120).with_columns(id=before), test_share=0.3)
    with pytest.raises(InputError, match='Key "id" was of type Date'):
        night(orders(120).with_columns(id=after), test_share=0.3)


@pytest.mark.parametrize(("n_rows", "limit"), [(1000, None), (4000, "1MiB")])
def test_text_keys_of_a_csv_outlast_a_night_when_all_are_numbers(tmp_path, n_rows, limit):
    rows = pl.DataFrame({"id": [f"{'A' * (n < 300)}{n}" for n in range(n_rows)], "y": np.arange(n_rows) % 2})
    nights, options = [], {"key": "id", "target": "y", "test_share": 0.2, "memory_limit": limit}
    for tonight in (rows, rows[300:], rows):
        tonight.write_csv(tmp_path / "rows.csv")
        clusterflow.folds(tmp_path / "rows.csv", out=tmp_path / "out", **options)
        nights.append(published(tmp_path / "out")["id", "fold"])
    assert nights[1]["id"].dtype == pl.Int64 and nights[2].equals(nights[0])


def test_retyped_keys_and_groups_return_from_a_ledger_of_format_1(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(__file__).parents[1] / "flows" / "format_1" / "holdout", "holdout")
    latest, *_, first = clusterflow.runs("holdout")
    before = pl.read_parquet(f"holdout/runs/{first['run_id']}/labels")
    retyped = pl.col("id", *latest["job"]["group"]).cast(pl.String).cast(pl.Binary)
    after = clusterflow.run(before.drop(first["added_columns"]).with_columns(retyped), **latest["job"]).labels
    assert latest["rows"] < first["rows"] and after["fold"].equals(before["fold"])


def test_typed_uuids_continue_their_text_and_are_found_by_it(tmp_path):
    rows, options = blobs((60, 60)), {"key": "id", "k": 2, "test_share": 0.2, "out": tmp_path}
    first = clusterflow.run(rows.with_columns(id=WAYS["uuids"][1]), **options).labels
    typed = rows.to_arrow().set_column(0, "id", pa.array([each.bytes for each in UUIDS], pa.uuid()))
    assert clusterflow.run(typed, **options).labels["fold"].equals(first["fold"])
    assert clusterflow.PublishedFolds(tmp_path).assign(first)[0].tolist() == first["fold"].to_list()
