import numpy as np
import polars as pl
import pytest

from clusterflow.data.model.identifiers import why_an_identifier

RNG = np.random.default_rng(0)
COUNTS = RNG.integers(50, size=500)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, COUNTS) for name in ("id", "customer_id", "StoreID", "ID_SHOP", "userid", "Unnamed: 0", "zip code")),
        ("customer_id", COUNTS.astype(float)),
        ("n", RNG.permutation(500)),
        ("n", np.sort(RNG.choice(600, 500, replace=False)) + 10_000),
        ("invoice_no", RNG.choice(10**9, 500, replace=False)),
    ],
)
def test_ids_are_recognised(name, values):
    assert why_an_identifier(pl.Series(name, values), 500)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, COUNTS) for name in ("paid", "grid", "heat_index", "room_number", "idle_hours")),
        ("income", RNG.choice(10**6, 500, replace=False)),
        ("index", RNG.normal(size=500)),
        ("x", [1, 2, 3, 4]),
    ],
)
def test_measurements_are_not(name, values):
    assert why_an_identifier(pl.Series(name, values), len(values)) is None
