"""The SQL of an automatic transform against `predict`."""

import duckdb
import numpy as np
import polars as pl
import pytest
import sqlglot
from messy import messy

import clusterflow
from clusterflow.data.databases.database import Relation, transaction
from clusterflow.data.databases.replace import NewRows
from clusterflow.data.model.to_sql import model_sql

ROWS = messy(500).with_columns(
    hour=pl.col("closed_at").dt.hour(),
    tier_type=pl.col("id") % 3 + 1,
    loss=pl.Series(np.random.default_rng(0).standard_t(2, 500)),
    half=pl.col("id") % 2,
)
NEW_ROWS = pl.concat(
    [
        ROWS,
        ROWS[:100].with_columns(
            pl.col("spend", "score", "x0", "loss") * 9, plan=pl.lit("new"), opened_at=pl.lit("soon")
        ),
        ROWS[100:200].with_columns(pl.col("x1", "loss") * -1e4, lat=pl.lit(91.0), opened_at=pl.lit("23:59:59.5")),
        ROWS[200:300].with_columns(pl.when(False).then(pl.col("spend", "score", "app", "x0")), age=-1.0),
    ]
).with_columns(id=pl.int_range(800))
# Many small clusters, so that a slight difference in the transform changes some label.
OPTIONS = [{"k": 40}, {"k": 12, "per": "half"}, {"k": 12, "pca": 4, "missing": "skip"}, {"k": 3, "algorithm": "gmm"}]


@pytest.fixture(scope="module", params=OPTIONS, ids=str)
def model(request):
    options = {"algorithm": "kmeans", "n_init": 1, "covariance": "diag" if "algorithm" in request.param else None}
    return clusterflow.run(ROWS, key="id", folds=0, **options | request.param).model


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_the_sql_labels_rows_as_predict_does(model, dialect, request):
    with transaction(request.getfixturevalue("postgres_url") if dialect == "postgres" else ":memory:") as database:
        staged = NewRows(
            database,
            Relation(database.default_schema, "t"),
            "rows",
            iter([NEW_ROWS.drop("closed_at").with_columns(closed_at=NEW_ROWS["closed_at"].cast(pl.String)).to_arrow()]),
            {},
        )
        staged.shape_table()
        staged.swap()
        database.execute("ALTER TABLE t ALTER closed_at TYPE TIME USING CAST(closed_at AS TIME)")
        found = database.query(f"SELECT cluster FROM ({model_sql(model, 't', dialect)}) AS labelled ORDER BY id")
    assert [label for (label,) in found] == model.predict(NEW_ROWS)["cluster"].to_list()


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery"])
def test_cloud_dialects_give_the_same_labels_when_translated_back(dialect):
    model = clusterflow.run(ROWS, key="id", algorithm="kmeans", k=8).model
    (statement,) = sqlglot.transpile(model_sql(model, "orders", dialect), dialect, "duckdb")
    with duckdb.connect() as connection:
        connection.register("orders", NEW_ROWS.to_arrow())
        found = connection.execute(f"SELECT cluster FROM ({statement})").fetchall()
    assert [label for (label,) in found] == model.predict(NEW_ROWS)["cluster"].to_list()
