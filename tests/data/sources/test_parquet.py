import os
import pickle
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from clusterflow.data.location import Location
from clusterflow.data.sources.parquet import ParquetPart
from clusterflow.data.store.partitions import write_partitions
from clusterflow.errors import InputError, TransientError


def test_types_stay_as_they_are(load, tmp_path):
    rows = pa.table(
        {
            "decimal": [Decimal("1.50"), None],
            "uuid": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
            "zoned": pa.array([datetime(2024, 1, 1, tzinfo=UTC), None], pa.timestamp("ns", "Asia/Tokyo")),
            "level": pa.array(["a", "b"]).dictionary_encode(),
            "nested": [{"a": [1]}, None],
            "nested.a": pa.array([2**64 - 1, 0], pa.uint64()),
            "single": pa.array([0.1, None], pa.float32()),
        }
    )
    pq.write_table(rows, tmp_path / "t.parquet")
    assert load(tmp_path / "t.parquet").rows == rows
    opened = load(tmp_path / "t.parquet", columns=["nested.a", "uuid"])
    assert (opened.rows, opened.offered) == (rows.select(["nested.a", "uuid"]), rows.schema)


def test_files_may_reorder_add_and_widen_columns(load, tmp_path):
    pq.write_table(pa.table({"id": [1], "x": pa.array([1], pa.int32())}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"y": ["new"], "x": [2.5], "id": [2]}), tmp_path / "b.parquet")
    assert load(tmp_path).values == {"id": [1, 2], "x": [1, 2.5], "y": [None, "new"]}
    assert load(tmp_path, columns=["y"]).values == {"y": [None, "new"]}
    pq.write_table(pa.table({"id": ["c"]}), tmp_path / "c.parquet")
    with pytest.raises(InputError, match=r"disagree.* id "):
        load(tmp_path)


def test_hive_folders_become_typed_columns(load, tmp_path):
    for folder in ["n=-1/day=2024-01-31/zip=007/name=a%2Fb", "n=2/day=__HIVE_DEFAULT_PARTITION__/zip=7/name=NA"]:
        (tmp_path / folder).mkdir(parents=True)
        pq.write_table(pa.table({"x": [1]}), tmp_path / folder / "000_0")
    values = {"n": [-1, 2], "day": [date(2024, 1, 31), None], "zip": ["007", "7"], "name": ["a/b", "NA"]}
    assert load(tmp_path).values == {"x": [1, 1], **values}
    assert load(tmp_path, columns=list(values)).values == values


def test_published_labels_are_read_from_one_run_though_the_link_moves(load, tmp_path):
    rows = pa.table({"id": [1, 2], "cluster": [0, 1]})
    write_partitions(rows, Location.parse(str(tmp_path / "runs/a/labels")), ["cluster"], "a-0.parquet")
    (tmp_path / "latest").symlink_to("runs/a")
    opened = load(tmp_path / "latest/labels")
    (tmp_path / "latest").unlink()
    assert opened.rows == rows
    (tmp_path / "latest").write_text("runs/a\n")
    assert load(tmp_path / "latest/labels").rows == rows


def test_parts_are_small_lazy_runs_of_whole_row_groups(load, tmp_path):
    rows = pa.table({"x": np.arange(20_000), "text": ["a long text that Parquet stores once" * 3] * 20_000})
    pq.write_table(rows, tmp_path / "t.parquet", row_group_size=1000)
    opened = load(tmp_path / "t.parquet", memory=2**19)
    assert [(type(part), part.n_rows) for part in opened.parts] == [(ParquetPart, 2000)] * 10
    assert opened.parts[0].nbytes == pytest.approx(rows.nbytes / 10, rel=0.1)
    assert len(pickled := pickle.dumps(opened.parts[1])) < 2000
    assert pickle.loads(pickled).read(["x"]) == rows.select(["x"]).slice(2000, 2000)


def test_an_oversized_row_group_is_cut(load, tmp_path):
    pq.write_table(rows := pa.table({"x": np.arange(20_000)}), tmp_path / "t.parquet")
    opened = load(tmp_path / "t.parquet", memory=2**17)
    assert len(opened.parts) > 10
    assert opened.rows == rows


@pytest.mark.parametrize("change", ["rewritten", "same size and time", "removed"])
def test_a_file_that_changes_between_reads_is_never_mixed(load, tmp_path, change):
    pq.write_table(pa.table({"x": [1, 2]}), path := tmp_path / "t.parquet")
    [part], before = load(path).parts, path.stat()
    path.unlink()
    if change != "removed":
        pq.write_table(pa.table({"x": [3, 4]}), path)
    if change == "same size and time":
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(TransientError, match="changed while it was being read"):
        part.read(["x"])


def test_no_rows_is_a_table_with_a_schema(load, tmp_path):
    pq.write_table(pa.table({"x": pa.array([], pa.int8())}), tmp_path / "t.parquet")
    assert load(tmp_path / "t.parquet").values == {"x": []}


@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: [{"at": value}]], ids=["plain", "nested"])
def test_int96_timestamps_keep_far_dates(load, tmp_path, wrap):
    values = [wrap(datetime(2024, 1, 2, 3, 4, 5, 6)), wrap(datetime(9999, 12, 31)), wrap(datetime(1, 1, 1)), None]
    for name, rows in (("a", values[:1]), ("b", values[1:])):
        pq.write_table(pa.table({"t": rows}), tmp_path / name, use_deprecated_int96_timestamps=True, store_schema=False)
    assert load(tmp_path).values == {"t": values}


def test_int96_timestamps_keep_nanoseconds_or_are_refused(load, tmp_path):
    fine = pa.table({"t": pa.array([1_700_000_000_000_000_001], pa.timestamp("ns"))})
    pq.write_table(fine, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert load(tmp_path).rows == fine
    pq.write_table(pa.table({"t": [datetime.max]}), tmp_path / "b.parquet", use_deprecated_int96_timestamps=True)
    with pytest.raises(InputError, match=r'"t" of a\.parquet has nanoseconds'):
        load(tmp_path)


def test_a_footer_that_counts_no_rows_hides_none(load, tmp_path):
    pq.write_table(pa.table({"x": ["a"] * 37}), path := tmp_path / "t.parquet")
    path.write_bytes(path.read_bytes().replace(b"\x16\x4a\x19\x1c\x19", b"\x16\x00\x19\x1c\x19"))  # Thrift's 37
    assert pq.read_metadata(path).num_rows == 0
    assert load(path).values == {"x": ["a"] * 37}


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_files_may_lay_text_out_differently(load, tmp_path, suffix):
    text, views = pa.array(["a"]), pa.array(["a"], pa.string_view())
    layouts = [text, text.dictionary_encode(), views, *([views.dictionary_encode()] if suffix == "arrow" else [])]
    for number, column in enumerate(layouts):
        rows = pa.table({"s": column, "l": pa.ListArray.from_arrays([0, 1], column)})
        (pq.write_table if suffix == "parquet" else feather.write_feather)(rows, tmp_path / f"{number}.{suffix}")
    assert load(tmp_path).values == {"s": ["a"] * len(layouts), "l": [["a"]] * len(layouts)}


def test_an_integer_that_the_common_type_would_round_is_refused(load, tmp_path):
    for name, value in (("a", 2**53 + 1), ("b", 0.5)):
        feather.write_feather(pa.table({"x": [value]}), tmp_path / f"{name}.arrow")
    with pytest.raises(InputError, match='"x" is int64 in some files'):
        load(tmp_path)


@pytest.mark.parametrize("empty", ["", None])
@pytest.mark.parametrize("group_rows", [1000, 40_000])
def test_parts_stay_small_though_the_long_text_comes_late(load, tmp_path, empty, group_rows):
    rows = pa.table({"text": [empty] * 30_000 + ["x" * 1500] * 10_000})
    pq.write_table(rows, tmp_path / "t.parquet", row_group_size=group_rows)
    opened = load(tmp_path / "t.parquet", memory=2**21)
    assert max(part.read(["text"]).nbytes for part in opened.parts) <= 2**22
    assert opened.rows == rows
