import tempfile

import polars as pl
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from clusterflow.data.location import Location
from clusterflow.data.table.fingerprint import fingerprint
from clusterflow.data.table.ordering import in_key_order
from clusterflow.data.table.parts import MemoryPart
from clusterflow.data.table.scratch import Scratch
from clusterflow.data.table.table import Table
from clusterflow.data.table.workers import Workers

KEYS = st.lists(st.tuples(st.text("ab\0é", max_size=12), st.integers(-5, 5)), min_size=1, max_size=60, unique=True)


@given(KEYS, st.integers(1, 20))
def test_parts_on_disk_sort_as_one_table(keys, part_rows):
    rows = pl.DataFrame(keys, ["a", "b"], orient="row").with_row_index()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Location.parse(folder), 0, 800)
        parts = scratch.spill_each(piece.to_arrow() for piece in rows.iter_slices(part_rows))
        table = in_key_order(
            Table("t", rows.to_arrow().schema, tuple(parts), Workers(scratch)), ["a", "b"], consume=True
        )
        in_use = {file.name for part in table.parts for file, _ in part.pieces}
        assert len(parts) == 1 or {file.name for file in scratch.folder.files()} == in_use
        assert pl.concat([pl.DataFrame(part.read(rows.columns)) for part in table.parts]).equals(rows.sort("a", "b"))


def test_a_fingerprint_follows_the_values_and_not_their_layout():
    def digest(*chunks):
        rows = pa.concat_tables(pa.Table.from_pylist(chunk, schema) for chunk in chunks)
        return fingerprint(Table("t", schema, (MemoryPart(rows),), Workers(Scratch(Location(""), 0, 0))))

    schema = pa.schema({"n": pa.int64(), "s": pa.string(), "l": pa.list_(pa.struct({"f": pa.float32()}))})
    a, b = {"n": 0, "s": "ab", "l": [{"f": 1.0}]}, {"n": None, "s": "c", "l": []}
    assert digest([a, b]) == digest([a], [b])
    changes = [[a, b | {"n": 0}], [a | {"s": "a"}, b | {"s": "bc"}], [a | {"l": []}, b | {"l": a["l"]}], [b, a], [a, b]]
    assert len(set(map(digest, changes))) == len(changes)
