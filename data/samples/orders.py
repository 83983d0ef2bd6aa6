"""A generated order log for the tutorial. No real shop or person is behind it.

python -m clusterflow.data.samples.orders shop.duckdb 2025-06-30
"""

import argparse
from datetime import date

import duckdb
import numpy as np
import polars as pl

_OPENING, _DAYS, _CUSTOMERS = date(2024, 1, 1), 1096, 4000
# Each kind of customer: its share, orders a year, the median order, and the days for which it goes on ordering.
_KINDS = np.array([(0.2, 30, 45, _DAYS), (0.12, 7, 420, _DAYS), (0.33, 7, 35, _DAYS), (0.35, 6, 40, 60)])
_CHANNELS = ("app", "web", "store")
_CHANNEL_SHARES = np.array([(0.6, 0.3, 0.1), (0.1, 0.25, 0.65), (0.25, 0.55, 0.2), (0.15, 0.7, 0.15)])


def order_log(until: date) -> pl.DataFrame:
    """Every order up to a day from 2024 to 2026. A later day's log begins with an earlier one's."""
    rng = np.random.default_rng(0)
    kinds = rng.choice(len(_KINDS), _CUSTOMERS, p=_KINDS[:, 0])
    _, yearly, basket, days = _KINDS[kinds].T
    joined = rng.integers(300, size=_CUSTOMERS)
    active = np.minimum(days, _DAYS - joined)
    counts = 1 + rng.poisson(yearly * rng.lognormal(0, 0.2, _CUSTOMERS) * active / 365)
    channels = (rng.random((_CUSTOMERS, 1)) > _CHANNEL_SHARES.cumsum(1)[kinds, :-1]).sum(1)
    who = np.repeat(np.arange(_CUSTOMERS), counts)
    orders = pl.DataFrame(
        {
            "customer_id": who + 1,
            "ordered_on": np.datetime64(_OPENING) + (joined[who] + rng.random(len(who)) * active[who]).astype(int),
            "amount": (basket * rng.lognormal(0, 0.2, _CUSTOMERS))[who] * rng.lognormal(0, 0.4, len(who)),
            "channel": np.array(_CHANNELS)[channels[who]],
        }
    )
    orders = orders.sort("ordered_on", maintain_order=True).with_row_index("order_id", 1)
    return orders.filter(pl.col("ordered_on") <= until).with_columns(pl.col("amount").round(2))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Write a generated order log to a DuckDB file, as the table orders.")
    parser.add_argument("database")
    parser.add_argument("until", type=date.fromisoformat, help="The last day, from 2024-01-01 to 2026-12-31.")
    given = parser.parse_args(arguments)
    orders = order_log(given.until)
    with duckdb.connect(given.database) as connection:
        connection.register("generated", orders.to_arrow())
        connection.execute("CREATE OR REPLACE TABLE orders AS FROM generated")
    print(f"Wrote {orders.height:,} generated orders to {given.database}.")


if __name__ == "__main__":
    main()
