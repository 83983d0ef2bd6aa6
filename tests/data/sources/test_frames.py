import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from clusterflow.data.sources import frame_table
from clusterflow.errors import InputError

VALUES = {"id": ["a", "b"], "^x.*$": [1.5, None], "n": [1, 2]}
FRAMES = {
    "polars": lambda: pl.DataFrame(VALUES),
    "lazy": lambda: pl.LazyFrame(VALUES),
    "pandas": lambda: pd.DataFrame(VALUES, index=[7, 3]),
    "pandas index": lambda: pd.DataFrame(VALUES).set_index("id"),
    "arrow": lambda: pa.table(VALUES),
    "batch": lambda: pa.record_batch(VALUES),
    "reader": lambda: pa.table(VALUES).to_reader(),
    "duckdb": lambda: duckdb.connect().from_arrow(pa.table(VALUES)),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_gives_the_same_rows(load, kind):
    assert frame_table(FRAMES[kind]()).to_pydict() == VALUES
    assert load(frame=FRAMES[kind](), columns=["n", "^x.*$"]).values == {"n": [1, 2], "^x.*$": [1.5, None]}


def test_a_matrix_gets_numbered_columns_of_its_own_type():
    rows = frame_table(np.array([[1, 2], [3, 4]], np.float32))
    assert (rows.to_pydict(), rows.schema.types) == ({"x0": [1, 3], "x1": [2, 4]}, [pa.float32()] * 2)


@pytest.mark.parametrize("lazy", [False, True])
def test_categories_survive_being_cut_into_parts(load, lazy):
    frame = pl.DataFrame({"level": ["a", "b"] * 500}, {"level": pl.Categorical})
    opened = load(frame=frame.lazy() if lazy else frame, memory=2**13)
    assert len(opened.parts) > 4
    assert pa.types.is_dictionary(opened.schema.field("level").type)
    assert opened.values == {"level": ["a", "b"] * 500}


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.zeros(3), r"shape \(3,\)"),
        ({1, 2}, "Cannot read a set"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), 'two columns named "a"'),
        (pd.DataFrame({"a": [1, "x"]}), 'Column "a" has no one type'),
        (pl.LazyFrame({"a": ["x"]}).cast(pl.Int64), "could not compute"),
    ],
)
def test_what_is_no_table_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        frame_table(frame)
