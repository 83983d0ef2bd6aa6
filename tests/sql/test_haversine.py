import duckdb
import numpy as np
import polars as pl
import pytest

import clusterflow


@pytest.mark.parametrize("options", [{"algorithm": "kmeans", "k": 4}, {"algorithm": "dbscan", "eps": 900}], ids=str)
def test_the_sql_measures_on_the_globe_as_predict_does(tmp_path, options):
    rng, towns = np.random.default_rng(0), np.arange(400) % 4
    places = pl.DataFrame({"lat": rng.normal(60, 0.005, 400), "lon": rng.normal(10 + 0.1 * towns, 0.01)})
    model = clusterflow.run(places[:120], metric="haversine", out=tmp_path, **options).model
    expected = model.predict(places)["cluster"]
    assert expected.max() == 3
    assert duckdb.sql(clusterflow.to_sql(tmp_path, table="places")).pl()["cluster"].to_list() == expected.to_list()
