import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import clusterflow

N = 60
ROWS = {"id": np.arange(N), "x": np.arange(N) % 2 + np.linspace(0, 0.1, N)}


def published(source, out):
    result = clusterflow.run(source, key="id", k=2, out=out)
    assert len(result.labels) == N
    [segment] = clusterflow.load_model(out).segments.values()
    assert [feature.name for feature in segment.transform.features] == ["x"]
    return pa.concat_tables(pq.ParquetFile(file).read() for file in out.glob("latest/labels/*/*")).sort_by("id")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("geoarrow.wkb", [b"\1"] * N),
        ("geoarrow.point", [{"x": 1.0, "y": 2.0}] * N),
        ("vendor.month", np.arange(N) % 12),
    ],
)
def test_an_extension_type_that_nobody_registered_is_carried(tmp_path, name, values):
    values, metadata = pa.array(values), {b"ARROW:extension:name": name.encode(), b"ARROW:extension:metadata": b"{}"}
    pq.write_table(pa.table(ROWS).append_column(pa.field("g", values.type, metadata=metadata), values), tmp_path / "t")
    rows = published(tmp_path / "t", tmp_path / "out")
    assert (rows["g"].combine_chunks(), rows.field("g").metadata) == (values, metadata)


def test_periods_intervals_and_bins_are_carried(tmp_path):
    carried = {"p": pd.period_range("2020-01", periods=N, freq="M"), "i": pd.interval_range(0, N)}
    frame = pd.DataFrame(ROWS | carried | {"bin": pd.cut(ROWS["x"], 3)})
    rows = published(frame, tmp_path).to_pandas()
    assert all(list(rows[name]) == list(frame[name]) for name in ("p", "i", "bin"))
