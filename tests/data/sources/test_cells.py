import polars as pl
from hypothesis import example, given
from hypothesis import strategies as st

from clusterflow.data.sources.text.cells import plain_integers

CELLS = st.none() | st.integers(-(2**63), 2**63 - 1).map(str) | st.text("+-019", max_size=4)


@given(st.lists(CELLS, max_size=6))
@example(["-9223372036854775808", "9223372036854775807", "10", "0"])
@example(["-0", "+5", "007", "12"])
def test_a_whole_number_is_plain_only_if_it_prints_as_it_is_written(cells):
    expected = [int(cell) if cell and cell.lstrip("-").isdigit() and "--" not in cell else None for cell in cells]
    expected = [number if str(number) == cell else None for number, cell in zip(expected, cells, strict=True)]
    assert plain_integers(pl.Series(cells, dtype=pl.String)).to_list() == expected
