import datetime
import math
from decimal import Decimal

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterflow.errors import InputError
from clusterflow.sql.text import identifier, literal, table_parts

TEXT = st.text("ab.\"'\\;- \né{}$", min_size=1)
CONNECTION = duckdb.connect()


@given(TEXT, st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | TEXT | st.dates())
def test_names_and_values_come_back_as_they_were(name, value):
    result = CONNECTION.execute(f"SELECT {literal(value)} AS {identifier(name)}")
    assert (result.description[0][0], result.fetchall()) == (name, [(value,)])


def test_a_negative_number_never_starts_a_comment():
    moment = datetime.datetime(2024, 2, 29, 1, 2, 3, 4)
    (row,) = CONNECTION.execute(
        f"SELECT 1-{literal(Decimal('-1.5'))}, {literal(moment)}, {literal(math.nan)}"
    ).fetchall()
    assert row[:2] == (Decimal("2.5"), moment)
    assert math.isnan(row[2])


@given(st.lists(TEXT, min_size=1, max_size=3))
def test_a_quoted_name_splits_into_its_parts(parts):
    assert table_parts(identifier(*parts)) == tuple(parts)


def test_unquoted_parts_are_taken_as_typed():
    assert table_parts('Sales.a"b') == ("Sales", 'a"b')


@pytest.mark.parametrize("name", ["", "a.", ".a", "a..b", "a.b.c.d"])
def test_what_is_not_a_name_is_refused(name):
    with pytest.raises(InputError, match="not a table's name"):
        table_parts(name)
