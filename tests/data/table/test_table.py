import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from clusterflow.data.location import Location
from clusterflow.data.table.parts import MemoryPart
from clusterflow.data.table.row_hashes import hash_rows
from clusterflow.data.table.scratch import Scratch
from clusterflow.data.table.table import Table
from clusterflow.data.table.workers import Workers

ROWS = pl.DataFrame({"id": np.arange(150_000), "x": np.arange(150_000) / 2})


@pytest.fixture(params=[150_000, 40_000], ids=["one part", "on disk"])
def table(request, tmp_path):
    scratch, pieces = (
        Scratch(Location.parse(str(tmp_path)), 0, 0),
        [p.to_arrow() for p in ROWS.iter_slices(request.param)],
    )
    parts = scratch.spill_each(pieces) if len(pieces) > 1 else map(MemoryPart, pieces)
    return Table("t", pieces[0].schema, tuple(parts), Workers(scratch))


def test_take_gives_the_rows_at_positions_across_parts(table):
    positions = np.array([0, 39_999, 40_000, 149_999])
    assert table.take(positions, ["x", "id", "x"]).equals(ROWS[positions, ["x", "id"]])


def test_a_sample_is_of_the_keys_with_the_lowest_hashes(table):
    hashes = hash_rows([ROWS["id"]], np.full(ROWS.height, 7))
    assert table.sample(["id"], 500, 7).tolist() == sorted(np.argsort(hashes)[:500])


def test_new_columns_line_up_with_their_rows(table):
    widened = table.with_columns(lambda part, start: pl.DataFrame({"n": start + np.arange(part.n_rows)}), table.starts)
    assert widened.frame(["n"])["n"].equals(ROWS["id"], check_names=False)
    assert widened.schema.names == ["id", "x", "n"]


@pytest.mark.parametrize(
    "values",
    [
        *(pa.array([3, -1, 0, 7, 2**31 - 1], kind) for kind in (pa.int32(), pa.int64())),
        *(pa.array([0.1, -0.0, np.nan, np.inf, 5], kind) for kind in (pa.float32(), pa.float64())),
        *(pa.array(["a", "", "é", "longer than a word", ""], kind) for kind in (pa.string(), pa.large_string())),
    ],
    ids=lambda values: str(values.type),
)
def test_a_column_hashes_the_same_where_it_lies_as_through_polars(values):
    column = pa.chunked_array([values[1:3], values[:0], values[3:]])
    assert hash_rows([column], np.arange(4)).tolist() == hash_rows([pl.Series(column)], np.arange(4)).tolist()
