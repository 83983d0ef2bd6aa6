import numpy as np
import polars as pl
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
