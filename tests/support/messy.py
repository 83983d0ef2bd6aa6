"""A table with one of everything that --scale auto has to decide about."""

import datetime

import numpy as np
import polars as pl


def messy(n_rows=600, seed=0):
    """Three groups of customers, in `truth_id`."""
    rng = np.random.default_rng(seed)
    group = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])

    def by_group(*means, deviation=1.0):
        return rng.normal(np.array(means)[group], deviation)

    def sometimes(values, share, other):
        return [other if chosen else value for value, chosen in zip(values, rng.random(n_rows) < share, strict=True)]

    spend, seconds = np.exp(by_group(2, 4, 6, deviation=0.8)), by_group(0, 9, 17, deviation=0.7) * 3600 % 86_400
    plans = np.array(["basic", "it's plus", "pro"])[
        np.where(rng.random(n_rows) < 0.8, group, rng.integers(3, size=n_rows))
    ]
    region = rng.integers(3, size=n_rows)
    return pl.DataFrame(
        {
            "id": np.arange(n_rows),
            "truth_id": group,
            "spend": spend,
            "spend_cents": spend * 100,
            "age": sometimes(sometimes(by_group(25, 45, 65, deviation=4).round().tolist(), 0.05, -1.0), 0.03, None),
            "score": [1e7, -1e7, 45.0, *by_group(0, 6, 12)[3:]],
            "plan": sometimes(sometimes(plans.tolist(), 0.04, "?"), 0.02, None),
            "app": np.where(by_group(-1, 0, 1) > 0, "yes", "no"),
            "card": by_group(1, -1, 0) > 0,
            **{name: (region == i).astype(int) for i, name in enumerate(["north", "south", "west"])},
            "lat": sometimes(by_group(60, 62, 61, deviation=0.3).tolist(), 0.01, 999.0),
            "lon": (by_group(179, 181, 184, deviation=0.5) + 180) % 360 - 180,
            "opened_at": [f"{int(each // 3600)}:{int(each // 60 % 60):02}" for each in seconds],
            "closed_at": [datetime.time(int(each), 5, 30) for each in by_group(22, 3, 12) % 24],
            "x0": by_group(0, 5, 0),
            "x1": by_group(0, 0, 5),
            "survey_year": rng.integers(2019, 2022, n_rows),
            "loaded_at": rng.choice(["2024-01-01", "2024-01-02"], n_rows),
            "comment": [f"Comment number {i}" for i in range(n_rows)],
        }
    )
