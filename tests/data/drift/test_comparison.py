"""The distribution gate against chance: honest draws pass at any size, and a real change is found on small tables."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from clusterflow.data.drift.comparison import Comparison
from clusterflow.data.drift.limits import Usual
from clusterflow.data.drift.sketch import Sketch


def draw(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "normal": rng.normal(50, 5, n_rows),
            "skewed": rng.lognormal(3, 1.5, n_rows),
            "count": rng.poisson(0.6, n_rows),
            "mostly zero": rng.exponential(40, n_rows) * (rng.random(n_rows) < 0.05),
            "two groups": rng.normal(size=n_rows) + 30 * (rng.random(n_rows) < 0.5),
            "gaps": np.where(rng.random(n_rows) < 0.2, np.nan, rng.uniform(size=n_rows)),
            "flag": rng.random(n_rows) < 0.03,
            "level": rng.choice(list("abcde"), n_rows, p=[0.6, 0.25, 0.1, 0.04, 0.01]),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(days)) for days in rng.integers(0, 700, n_rows)],
            "vector": rng.normal(1, 1, (n_rows, 8)),
        }
    )


def sketch(rows):
    return Sketch.of(rows, rows.height, np.arange(rows.height), pl.Series(["0"] * rows.height), ())


def held(before, after, usual=None):
    found = Comparison(sketch(before), sketch(after), usual or Usual()).distributions(None)
    return {excess.column.partition(" (")[0]: excess.change.words for excess in reversed(found) if excess.ratio > 1}


@pytest.mark.parametrize("n_rows", [30, 200, 2000])
def test_two_draws_of_one_table_seldom_differ(n_rows):
    assert sum(bool(held(draw(n_rows, seed), draw(n_rows, 100 + seed))) for seed in range(20)) <= 1


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("normal", pl.col("normal") * 1.8 + 32, "had a mean of"),
        ("skewed", pl.col("skewed") / 100, "had"),
        ("count", pl.when(pl.int_range(200) < 10).then(-1).otherwise("count").alias("count"), "was -1 in 0%"),
        ("level", pl.col("level").str.to_uppercase(), 'was "a" in 6'),
        ("day", pl.col("day").dt.offset_by("-54y"), "and now has 197"),
        ("vector", pl.col("vector") * -1, "had a mean of"),
    ],
)
def test_a_change_is_found_in_its_own_column_on_a_small_table(column, change, words):
    found = held(draw(200, 0), draw(200, 1).with_columns(change))
    assert list(found) == [column]
    assert words in found[column]


def test_spread_is_the_mean_distance_between_unequal_values():
    values = np.random.default_rng(0).poisson(2, 60).astype(float)
    distances = abs(values[:, None] - values)
    assert sketch(pl.DataFrame({"x": values})).columns["x"].shape.spread == pytest.approx(
        distances[distances > 0].mean()
    )


def test_a_count_of_days_may_carry_its_piles_along():
    days = pl.DataFrame({"days": np.random.default_rng(0).choice([3, 30, 60, 200], 1000)})
    assert not held(days, days + 7)


def test_limits_follow_what_the_folder_has_published():
    def limit(*sizes):
        return Usual({"x": {"location": sizes}}).limit("x", "location", same_rows=True)

    default = limit()
    assert limit(*[0.01] * 5) == limit(0.01, 0.01, 50) == default  # too few nights; one change that was accepted
    assert limit(*[0.01] * 20) == default / 2
    assert limit(0.01, 1.5, 1.6) == 3
