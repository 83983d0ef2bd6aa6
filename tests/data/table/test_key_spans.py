import uuid

import polars as pl
import pyarrow as pa
import pytest

from clusterflow.data.location import Location
from clusterflow.data.store.partitions import read_partitions, write_partitions
from clusterflow.data.table import key_spans
from clusterflow.data.table.key_spans import covering_spans
from clusterflow.data.table.parts import MemoryPart
from clusterflow.data.table.scratch import Scratch
from clusterflow.data.table.table import Table
from clusterflow.data.table.workers import Workers

N = pl.int_range(2000, eager=True)
KEYS = {
    "number": pa.table({"a": N}),
    "text": pa.table({"a": N.cast(pl.String).str.zfill(20).to_arrow()}),
    "uuid": pa.table({"a": pa.array([uuid.UUID(int=n << 117).bytes for n in N], pa.uuid())}),
    "nanoseconds": pa.table({"a": (N * 301 - 90_000).cast(pl.Datetime("ns")).to_arrow()}),
    "region and number": pa.table({"a": (N // 1000).cast(pl.String).to_arrow(), "b": N % 1000}),
}


@pytest.mark.parametrize(("name", "partition_by"), [*((name, []) for name in KEYS), ("region and number", ["a"])])
def test_each_stored_key_is_in_one_span_and_few_others_are_read_with_it(name, partition_by, tmp_path, monkeypatch):
    folder, key, read = Location.parse(str(tmp_path / "labels")), KEYS[name].column_names, []
    stored = KEYS[name].append_column("number", N.to_arrow())
    for start in range(0, 2000, 20):
        write_partitions(stored.slice(start, 20), folder, partition_by, f"{start}.parquet")

    def counting(*arguments):
        for piece in read_partitions(*arguments):
            read.append(len(piece))
            yield piece

    monkeypatch.setattr(key_spans, "read_partitions", counting)
    today = Table(
        "t",
        stored.schema,
        tuple(MemoryPart(stored.slice(start, 30)) for start in range(5, 2000, 50)),
        Workers(Scratch(folder, 0, 0)),
    )
    spans = covering_spans(today, key)
    found = [sorted(pl.concat(span.rows(folder, key, {"n": "number"}))["n"]) for span in spans]
    assert [number for numbers in found for number in numbers] == N.to_list()
    assert [numbers[0] for numbers in found[1:]] == list(range(55, 2000, 50))
    assert sum(read) < 4 * len(N)  # without pruning, 40 times
