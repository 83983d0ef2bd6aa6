import datetime
import tempfile
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clusterflow.data.location import Location
from clusterflow.data.store import partitions
from clusterflow.data.store.partitions import Bound, check_partition_values, read_partitions, write_partitions
from clusterflow.errors import InputError


@pytest.fixture
def folder(tmp_path):
    return Location.parse(str(tmp_path / "labels"))


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(partitions, "_ROW_GROUP_BYTES", 1600)
    monkeypatch.setattr(partitions, "_FILE_BYTES", 6400)


def read(folder, *arguments):
    return pa.concat_tables(read_partitions(folder, *arguments))


def by_id(rows):
    return sorted(rows.to_pylist(), key=lambda row: row["id"])


def every_type(start, n):
    texts = [None if i % 5 == 0 else f"text that is too long to sit in a view {i}"[i % 40 :] for i in range(n)]
    view = pa.string_view()
    levels = pa.array([f"level {start + i}" for i in range(100)])
    return pa.table(
        {
            "id": range(start, start + n),
            "cluster": pa.array([i % 7 - 2 for i in range(n)], pa.int32()),
            "view": pa.array(texts, view),
            "views": pa.array([[text] for text in texts], pa.list_(view)),
            "struct": pa.array([{"a.b": text} for text in texts], pa.struct([("a.b", view)])),
            "map": pa.array([[("k", text)] for text in texts], pa.map_(view, view)),
            "category": pa.DictionaryArray.from_arrays(pa.array([i % 3 for i in range(n)], pa.int8()), levels),
            "coded views": pa.DictionaryArray.from_arrays(pa.array([0] * n, pa.uint32()), pa.array(["a"], view)),
            "coded numbers": pa.array([i % 3 for i in range(n)]).dictionary_encode(),
            "seconds": pa.array(range(n), pa.timestamp("s", "Europe/Paris")),
            "money": pa.array([Decimal(i) / 100 for i in range(n)], pa.decimal128(12, 2)),
            "uuid": pa.array([i.to_bytes(16) for i in range(n)], pa.uuid()),
            "vector": pa.array([[i, -i] for i in range(n)], pa.list_(pa.float32(), 2)),
            "nothing": pa.nulls(n),
        }
    )


@pytest.mark.parametrize("partition_by", [["cluster"], ["category", "cluster"], ["coded numbers"], []])
@pytest.mark.parametrize("chunks", [1, 3])
def test_every_type_and_value_comes_back(folder, partition_by, chunks):
    rows = pa.concat_tables(every_type(100 * chunk, 60).slice(3) for chunk in range(chunks))
    write_partitions(rows, folder, partition_by, "run-0.parquet")
    assert read(folder).schema == rows.schema
    assert by_id(read(folder)) == rows.to_pylist()


@settings(max_examples=12)
@given(st.integers(1, 3000), st.integers(1, 30), st.integers(1, 4))
def test_rows_keep_their_order_in_small_and_giant_partitions(n, k, chunks):
    rng = np.random.default_rng(n)
    rows = pa.table({"id": np.arange(n), "cluster": rng.zipf(1.5, n) % k})
    rows = pa.Table.from_batches(rows.to_batches(-(-n // chunks)))
    with tempfile.TemporaryDirectory() as path, pytest.MonkeyPatch.context() as patch:
        patch.setattr(partitions, "_ROW_GROUP_BYTES", 3200)
        patch.setattr(partitions, "_FILE_BYTES", 12800)
        patch.setattr("clusterflow.data.table.gather._FEW_ROWS", 1)
        write_partitions(rows, Location(path), ["cluster"], "run-0.parquet")
        assert read(Location(path)).sort_by("cluster") == rows.sort_by("cluster")


def test_writing_again_repairs_a_torn_file_and_adds_nothing(folder):
    rows = pa.table({"id": range(10), "cluster": [0, 1] * 5})
    write_partitions(rows, folder, ["cluster"], "run-0.parquet")
    (folder / "cluster=1/run-0.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"cluster=1.*damaged"):
        read(folder)
    write_partitions(rows, folder, ["cluster"], "run-0.parquet")
    assert by_id(read(folder)) == rows.to_pylist()


def test_other_files_are_not_read(folder):
    rows = pa.table({"id": [1], "cluster": [0]})
    write_partitions(rows, folder, ["cluster"], "run-0.parquet")
    (folder / "cluster=0/._run-0.parquet").write_bytes(b"resource fork")
    (folder / "notes.txt").write_bytes(b"mine")
    pq.write_table(rows, f"{folder}/theirs.parquet")
    assert read(folder) == rows
    assert read(folder, ["cluster"]) == rows.select(["cluster"])
    with pytest.raises(InputError, match="no published rows"):
        read(folder / "elsewhere")


@pytest.mark.usefixtures("small_files")
def test_bounds_skip_row_groups_but_no_row_within_them(folder):
    rows = pa.table({"id": range(4000), "cluster": [0, 1] * 2000})
    write_partitions(rows, folder, ["cluster"], "run-0.parquet")
    found = read(folder, ["id"], [Bound("id", 1000, 1100)])["id"].to_pylist()
    assert set(range(1000, 1101)) <= set(found)
    assert len(found) < 600
    assert read(folder, None, [Bound("id", 5000, 6000)]) == rows.slice(0, 0)
    assert (
        len(read(folder, None, [Bound("id", "a", "b")])) == len(read(folder, None, [Bound("id", None, None)])) == 4000
    )


def test_partitions_in_s3(s3_bucket):
    folder, rows = Location.parse(f"s3://{s3_bucket}/labels"), pa.table({"id": [1, 2], "region": ["a/b", "é 1"]})
    write_partitions(rows, folder, ["region"], "run-0.parquet")
    assert by_id(read(folder)) == rows.to_pylist()


def test_a_type_that_parquet_lacks_is_named(folder):
    choice = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    with pytest.raises(InputError, match=r'"choice".*--keep keys'):
        write_partitions(pa.table({"cluster": [0], "choice": choice}), folder, ["cluster"], "run-0.parquet")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["a", None], "null"),
        (["a", ""], "empty"),
        (["A", "a"], "share one folder"),
        (["007", "7"], '"007"'),
        (["1.50", "2"], '"1.50"'),
        (["1.2.3"], "guess"),
        ([2**63], "guess"),
        ([0.5], "whole numbers"),
        ([datetime.datetime(2024, 1, 1)], "whole numbers"),
        (["é" * 50], "too long"),
        (range(10_001), "10,000"),
    ],
)
def test_values_that_would_not_read_back_are_refused(values, cause):
    with pytest.raises(InputError, match=f'"region".*{cause}'):
        check_partition_values("region", values)


@pytest.mark.parametrize("column", ["_hidden", "a/b", "a=b", "why?", "a%20b"])
def test_names_that_would_not_read_back_are_refused(column):
    with pytest.raises(InputError, match="folder's name"):
        check_partition_values(column, [1])


def spelling(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def spellings_in_every_reader(column, values):
    rows = pa.table({"id": range(len(values)), column: values})
    with tempfile.TemporaryDirectory() as path:
        write_partitions(rows, Location(path), [column], "run-0.parquet")
        assert by_id(read(Location(path))) == rows.to_pylist()
        readings = [
            duckdb.read_parquet(f"{path}/**/*.parquet", hive_partitioning=True).to_arrow_table(),
            pl.read_parquet(path).to_arrow(),
            pq.read_table(path),
            pa.Table.from_pandas(pd.read_parquet(path)),
        ]
    return {tuple(spelling(row[column]) for row in by_id(reading)) for reading in readings}


@pytest.mark.parametrize("column", ['a"b', "x'); DROP TABLE t;--", "<script>", "région 1"])
def test_awkward_names_and_values_are_accepted_and_read_back(column):
    values = ["a/b", "..", "é =%20+*?[", "NULL", "007", "x\n"]
    check_partition_values(column, values)
    assert spellings_in_every_reader(column, values) == {tuple(values)}


@settings(max_examples=15)
@example([True, False])
@example([datetime.date(2024, 2, 29)])
@example([-2, 0, 3_000_000_000])
@example(["10-20", "20-30"])
@given(st.lists(st.text("012-+.:/ eTx_,", min_size=1, max_size=8), min_size=1, max_size=2, unique=True))
def test_whatever_is_accepted_reads_back_everywhere(values):
    try:
        check_partition_values("region", values)
    except InputError:
        assert isinstance(values[0], str)
        return
    assert spellings_in_every_reader("region", values) == {tuple(map(spelling, values))}


def test_only_files_named_for_the_run_are_read(tmp_path):
    folder, rows = Location.parse(str(tmp_path / "run/labels")), pa.table({"id": [1], "cluster": [0]})
    for name in ("run-0.parquet", "run-0 copy.parquet", "another-0.parquet"):
        write_partitions(rows, folder, ["cluster"], name)
    (folder / "torn.parquet").write_bytes(b"PAR1")
    assert read(folder) == read(folder, None, [Bound("id", 0, 5)]) == rows


def test_later_ranges_open_only_the_files_that_may_hold_them(folder):
    for part in range(3):
        write_partitions(pa.table({"id": [part]}), folder, [], f"run-{part}.parquet")
    assert read(folder, None, [Bound("id", 0, 0)])["id"].to_pylist() == [0]
    (folder / "run-0.parquet").write_bytes(b"torn")
    assert read(folder, None, [Bound("id", 2, 2)])["id"].to_pylist() == [2]


def test_every_reader_gets_a_coded_column_back_as_text(folder):
    rows = pl.DataFrame({"id": range(4), "part": [0, 0, 1, 1], "name": ["b", None, "a", "b"]})
    coded = rows.cast({"name": pl.Enum(["a", "b", "unused"])}).to_arrow()
    write_partitions(coded, folder, ["part"], "0.parquet", coded=["name"])
    assert read(folder).sort_by("id").equals(rows.to_arrow())
    assert pq.read_table(folder.path).schema.field("name").type == pa.large_string()
    assert pl.read_parquet(folder.path).sort("id")["name"].equals(rows["name"], check_dtypes=True)
    assert pd.api.types.is_string_dtype(pd.read_parquet(folder.path)["name"].dropna())
    assert duckdb.sql(f"SELECT name FROM '{folder}/*/*.parquet' ORDER BY id").pl()["name"].equals(rows["name"])


def test_a_key_of_text_has_its_range_in_the_footer_and_other_text_has_none(folder):
    rows = pa.table({"key.1": ["a", "b"], "note": ["c", "d"], "x": [1.0, 2.0]})
    write_partitions(rows, folder, (), "0.parquet", key=["key.1"])
    group = pq.read_metadata((folder / "0.parquet").path).row_group(0)
    assert [group.column(index).is_stats_set for index in range(3)] == [True, False, True]


def test_a_category_with_very_many_levels_keeps_their_order(folder):
    levels = [f"level number {number}" for number in range(30_000, 0, -1)]
    column = pa.DictionaryArray.from_arrays(np.arange(30_000, dtype=np.int32)[::-1], levels, ordered=True)
    write_partitions(pa.table({"level": column}), folder, (), "0.parquet")
    assert read(folder)["level"].combine_chunks().dictionary.to_pylist() == levels
