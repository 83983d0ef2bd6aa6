import numpy as np
import pyarrow as pa
import pytest

from clusterflow.clustering.core.blocks import pack_block, untiled
from clusterflow.data.location import Location
from clusterflow.data.table.parts import MemoryPart
from clusterflow.data.table.scratch import Scratch
from clusterflow.data.table.workers import Workers


@pytest.mark.parametrize(("hold_bytes", "files"), [(0, 4), (6000, 3), (10**6, 0)])
def test_rows_are_the_same_in_memory_and_on_disk_and_the_files_go_with_the_blocks(hold_bytes, files, tmp_path):
    X, origin = np.random.default_rng(0).normal(size=(1000, 3)), np.zeros(3)
    parts = [MemoryPart(pa.table({"row": range(start, start + 250)})) for start in range(0, 1000, 250)]

    def pack(part):
        rows = X[part.rows["row"].to_numpy()]
        return [pack_block(rows[start : start + 100], origin, 0, X.dtype) for start in (0, 100, 200)]

    workers = Workers(Scratch(Location.parse(str(tmp_path)), hold_bytes, 1, parts_at_once=2))
    blocks = workers.blocks(parts, pack, origin, X.dtype)
    assert len(list(tmp_path.glob("*/*"))) == files
    assert np.array_equal(np.concatenate(blocks.map(lambda block: untiled(block.tiles, block.n_rows))), X)
    assert np.array_equal(blocks.take(np.arange(3, 1000, 41)), X[3::41])
    del blocks
    assert not list(tmp_path.iterdir())
