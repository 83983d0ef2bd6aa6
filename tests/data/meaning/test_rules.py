"""A rule's figures, against what DuckDB selects with its text."""

from datetime import UTC, date, datetime, time, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import blobs, customers

import clusterflow
from clusterflow.data.meaning.attributes import Attribute
from clusterflow.data.meaning.rules import _comparison
from clusterflow.tasks import explain

STEPS = np.repeat([1, 2, 3, 11, 12, 13, 21, 22, 23], 8)
HOSTILE = ["it's", 'a "b"', "x'); DROP TABLE t; --"]
COLUMNS = {
    "integer": pl.Series(STEPS),
    "float32": pl.Series(STEPS / 10, dtype=pl.Float32),
    "tiny": pl.Series(STEPS * 1e-9),
    "huge": pl.Series(STEPS * -1e25),
    "decimal": pl.Series([f"{step / 10}" for step in STEPS]).cast(pl.Decimal(38, 18)),
    "date": pl.Series([date(2024, 1, 1) + timedelta(int(step)) for step in STEPS]),
    "timestamp": pl.Series([datetime(2024, 1, 1, int(step)) for step in STEPS]),
    "zoned": pl.Series([datetime(2024, 1, 1, int(step), tzinfo=UTC) for step in STEPS]).dt.convert_time_zone(
        "Asia/Tokyo"
    ),
    "duration": pl.Series([timedelta(hours=int(step)) for step in STEPS]),
    "time": pl.Series([time(int(step) * 2 // 3) for step in STEPS]),
    "clock": pl.Series([f"{step * 2 // 3}:15" for step in STEPS]),
    "category": pl.Series([HOSTILE[step // 10] for step in STEPS]),
    "enum": pl.Series([HOSTILE[step // 10] for step in STEPS], dtype=pl.Enum(HOSTILE)),
    "boolean": pl.Series(STEPS > 10),
    "flag": pl.Series((STEPS > 10) * 1),
    "list": pl.Series([[step, 1.0] for step in STEPS.astype(float)]),
}


def checked(result):
    """Each rule's F1, once DuckDB has confirmed its figures."""
    scores, per = [], result.model.per
    with duckdb.connect() as database:
        database.register("labels", result.labels.to_arrow())
        for row in result.clusters.iter_rows(named=True):
            chosen = database.sql(
                f"SELECT cluster{f', {per}' if per else ''} FROM labels WHERE {row['rule']}"
            ).fetchall()
            hits = chosen.count((row["cluster"], row[per]) if per else (row["cluster"],))
            assert (row["rule_precision"], row["rule_recall"]) == (hits / len(chosen), hits / row["size"]), row["rule"]
            assert row["rule"].count(" AND ") < 4
            scores.append(2 * hits / (len(chosen) + row["size"]))
    return scores


@pytest.mark.parametrize("kind", COLUMNS)
def test_separate_groups_get_exact_rules_in_every_type(kind):
    name = 'the "x" column'
    rows = pl.DataFrame({name: COLUMNS[kind].extend_constant(None, 2)})
    k = 2 if kind in ("boolean", "flag") else 3
    assert checked(clusterflow.run(rows, features=name, k=k, algorithm="kmeans", folds=0)) == [1] * k


def test_thresholds_are_round_and_in_original_units():
    rows = pl.DataFrame({"spend": [*np.linspace(3, 870, 50), *np.linspace(41_234, 46_000, 30)], "n": [1] * 80})
    rules = clusterflow.run(rows, k=2, scale="zscore", log="spend", algorithm="kmeans").clusters["rule"]
    assert rules.to_list() == ['"spend" < 20000', '"spend" >= 20000']


@pytest.mark.parametrize("options", [{}, {"per": "shop"}, {"row_weight": "w"}, {"memory_limit": "1MiB"}])
def test_figures_are_of_all_the_rows_though_rules_come_from_a_sample(monkeypatch, options):
    monkeypatch.setattr(explain, "_SEARCH_ROWS", 600)
    rows = customers(6000).with_columns(
        age=pl.when(pl.col("id") % 9 > 0).then("age"),
        visits=pl.when(pl.col("id") % 31 > 0).then("visits").otherwise(np.nan),
        shop=pl.when(pl.col("id") % 3 > 0).then(pl.format("it's {}", pl.col("id") % 3)),
        w=pl.col("id") % 4 / 2,
    )
    features = ["age", "income", "spend", "visits"]
    result = clusterflow.run(rows, key="id", features=features, k=4, algorithm="kmeans", folds=0, **options)
    assert np.mean(checked(result)) > 0.72


def test_noise_counts_against_precision_and_one_cluster_needs_no_condition():
    rows = pl.concat([blobs((80,)), blobs((1,), first_id=80, centres=[(90, 90)])]).drop("blob")
    assert clusterflow.run(rows, key="id", k=1).clusters["rule"].to_list() == ["TRUE"]
    assert checked(clusterflow.run(rows, key="id", algorithm="dbscan", eps=0.5))[0] > 0.95


@given(st.sampled_from([pl.Float64, pl.Float32, pl.Int64]), st.data(), st.booleans(), st.booleans())
def test_a_comparison_selects_the_rows_that_duckdb_does(dtype, data, is_upper, or_null):
    numbers = (
        st.integers(-(10**14), 10**14)
        if dtype == pl.Int64
        else st.floats(-1e9, 1e9, width=32 if dtype == pl.Float32 else 64, allow_subnormal=False)
    )
    low, high = sorted(data.draw(st.lists(numbers, min_size=2, max_size=2, unique=True)))
    attribute = Attribute("x", "number", "feature", dtype())
    condition = _comparison(attribute, float(low), float(high), is_upper, or_null)
    near = [int(condition.threshold)] if dtype == pl.Int64 else [condition.threshold, np.nan]
    rows = pl.DataFrame({"x": [low, high, None, *near]}, {"x": dtype})
    selected = duckdb.sql(f"SELECT coalesce({condition.sql()}, FALSE) FROM rows").fetchall()
    assert [row[0] for row in selected] == condition.holds(attribute.numbers(rows)).tolist()
    assert [row[0] for row in selected[:3]] == [not is_upper, is_upper, or_null]
