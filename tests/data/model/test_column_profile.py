import numpy as np
import polars as pl
import pytest

from clusterflow.data.model import column_profile
from clusterflow.data.model.features import Feature
from clusterflow.data.table.parts import MemoryPart
from clusterflow.data.table.scratch import Scratch
from clusterflow.data.table.table import Table
from clusterflow.data.table.workers import Workers


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_profile_is_that_of_the_rows_repeated_by_their_weights(weight):
    rng = np.random.default_rng(0)
    x, w = 1e9 + rng.normal(size=50), rng.integers(1, 4, 50)
    rows = pl.DataFrame({"x": [*x, None, np.nan], "blank": [np.nan] * 52, "w": [*w, 1, 1]})
    arrow = rows.to_arrow()
    table = Table("t", arrow.schema, (MemoryPart(arrow[:20]), MemoryPart(arrow[20:])), Workers(Scratch(None, 0, 1)))
    features = [Feature(name, "number") for name in ("x", "blank")]
    found = column_profile.profile_columns(table, features, rows, weight)
    copies = np.repeat(x, w) if weight else x
    assert found["x"][:3] == (2, x.min(), x.max())
    assert (found["x"].mean - 1e9, found["x"].deviation) == pytest.approx(
        (np.mean(copies - 1e9), copies.std(ddof=1)), abs=1e-6
    )
    assert found["blank"].missing == 52
