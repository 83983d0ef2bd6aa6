"""The column of --row-weight: how many rows each row stands for."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ...clustering.core.weights import stand_in_rows
from ...errors import InputError

_MOST_COPIES = 2**17


def with_weight(columns: Sequence[str], column: str | None) -> list[str]:
    """The columns to read, when the weights are needed too."""
    return [*columns, *([column] if column and column not in columns else [])]


def row_weights(rows: pl.DataFrame, column: str | None) -> np.ndarray | None:
    """The rows' weights, or None if there is no such column. Raises InputError for one that is no weight."""
    if column is None:
        return None
    values = rows.get_column(column).alias("values")
    if not values.dtype.is_numeric():
        raise InputError(f'--row-weight names "{column}", which is of type {values.dtype}. Name a column of numbers.')
    weights = values.cast(pl.Float64).to_numpy()
    if len(wrong := weights[~((weights >= 0) & (weights < np.inf))]):
        found = "a missing value" if np.isnan(wrong[0]) else f"{wrong[0]:g}"
        raise InputError(f'--row-weight column "{column}" holds {found}. Give every row a weight of 0 or more.')
    return weights


def stand_in_sample(sample: pl.DataFrame, column: str | None) -> pl.DataFrame:
    """The sample with its rows repeated in proportion to their weights, for statistics that count each row once."""
    weights = row_weights(sample, column)
    if weights is None:
        return sample
    if not len(counted := np.flatnonzero(weights)):
        raise InputError(f'--row-weight column "{column}" is 0 throughout. Give some rows a weight.')
    return sample[counted[stand_in_rows(weights[counted], _MOST_COPIES)]]
