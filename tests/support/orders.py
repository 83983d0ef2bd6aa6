"""A simulated shop's order log, and the table of its customers as of any day."""

from functools import cache

import numpy as np
import polars as pl


@cache
def order_log(n_customers=2000, seed=0):
    """Customers join over 90 days, order at rates of their own, and drop out, as in the Pareto/NBD model."""
    rng = np.random.default_rng(seed)
    joined, lifetime = rng.uniform(0, 90, n_customers), rng.pareto(0.6, n_customers) * 80
    active = np.minimum(lifetime, 540 - joined)
    counts = 1 + rng.poisson(rng.gamma(0.55, 1 / 74, n_customers) * active)
    customer = np.repeat(np.arange(n_customers), counts)
    is_repeat = np.append(False, np.diff(customer) == 0)
    day = joined[customer] + is_repeat * rng.uniform(0, active[customer])
    amount = rng.lognormal(3.2, 0.5, n_customers)[customer] * rng.lognormal(0, 0.4, len(customer))
    return pl.DataFrame({"id": customer, "day": day.astype(int), "amount": amount.round(2)})


def customers_on(day, window=None, **log):
    """Recency, frequency and monetary value, of every order so far or of those in the last `window` days."""
    orders = order_log(**log).filter(pl.col("day") <= day)
    counted = pl.col("day") > day - (window or day + 1)
    return (
        orders.group_by("id")
        .agg(recency=day - pl.col("day").max(), frequency=counted.sum(), money=pl.col("amount").filter(counted).sum())
        .with_columns(pl.col("frequency").cast(pl.Int64), pl.col("money").round(2))
        .sort("id")
    )
