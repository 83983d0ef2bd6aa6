import numpy as np
import polars as pl
import pytest

from clusterflow.data.model.column_profile import _numbers
from clusterflow.data.model.features import Feature


@pytest.mark.parametrize("kind", [pl.Array(pl.Float32, 2), pl.List(pl.Float32)])
@pytest.mark.parametrize("last", [[5.0, 6.5], None, [5.0, None], [5.0, np.nan]])
def test_a_float32_list_gives_the_numbers_of_a_float64_one(kind, last):
    rows, feature = pl.DataFrame({"v": [[1.0, 2.5], [3.0, 4.0], last]}), Feature("v", "list", length=2)
    assert _numbers(feature, rows.cast(kind)).to_list() == _numbers(feature, rows).to_list()
