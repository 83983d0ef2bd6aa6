import datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterflow.data.table.key_identity import KeyForm
from clusterflow.data.table.lookup import first_of_each, match_keys, positions_in, positions_in_sorted

SPELLINGS = {
    pl.Int64: int,
    pl.Float64: lambda n: n / 4 - 1,
    pl.String: lambda n: "é" * (n % 2) + f"a rather long name {n}",
    pl.Binary: lambda n: bytes([n, 0]),
    pl.Boolean: lambda n: n > 4,
    pl.Date: lambda n: datetime.date(1969, 12, 20) + datetime.timedelta(n),
    pl.Decimal(9, 1): lambda n: Decimal(n) / 10,
    pl.List(pl.Int64): lambda n: [n, 1],
}
pairs = st.lists(st.tuples(*[st.none() | st.integers(0, 12)] * 2), max_size=40)


def positions_by_matching(rows, distinct):
    """`match_keys` has the distinct side ask, so turn its answer round."""
    found, absent = match_keys(distinct, rows.with_columns(row=pl.row_index()), KeyForm.of([rows.schema]))
    assert set(found["row"].drop_nulls()).isdisjoint(absent["row"])
    places = {repr(rows.row(row)): place for place, row in enumerate(found["row"]) if row is not None}
    return np.array([places.get(repr(row), -1) for row in rows.rows()])


@pytest.mark.parametrize("find", [positions_in, positions_by_matching, positions_in_sorted])
@given(pairs, pairs, st.sampled_from(list(SPELLINGS)), st.integers(1, 2))
def test_rows_are_found_where_they_are(find, present, sought, dtype, width):
    def frame(rows):
        first = pl.Series([None if a is None else SPELLINGS[dtype](a) for a, _ in rows], dtype=dtype)
        return pl.DataFrame({"key0": first, "key1": pl.Series([b for _, b in rows], dtype=pl.Int8)})[:, :width]

    distinct, rows = frame(present).unique(), frame(sought[:8])
    distinct = distinct.sort(distinct.columns)
    listed = distinct.rows()
    assert find(rows, distinct).tolist() == [listed.index(row) if row in listed else -1 for row in rows.rows()]


def test_the_first_of_equal_positions_counts():
    assert first_of_each(np.array([2, -1, 0, 2, 0]), 4).tolist() == [2, -1, 0, -1]
