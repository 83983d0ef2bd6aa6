"""Finds rows in a frame of distinct rows. Both sides have the same names and types, and null equals null."""

import numpy as np
import polars as pl

from ...clustering.jit.threads import parallel_ranges

_SEARCH_ROWS = 2**15  # their temporaries stay in the cache


def positions_in(rows: pl.DataFrame, distinct: pl.DataFrame) -> np.ndarray:
    """Where each of `rows` is in `distinct`, or −1."""
    found = rows.join(distinct.with_row_index(), rows.columns, "left", nulls_equal=True, maintain_order="left")
    return found["index"].cast(pl.Int32).fill_null(-1).to_numpy()


def positions_in_runs(rows: pl.DataFrame, distinct: pl.DataFrame) -> np.ndarray:
    """The same, for `rows` that come in long ascending runs, as those of published files do."""
    first = distinct.to_series()
    plain = distinct.width == 1 and first.dtype.is_integer() and not first.has_nulls() and first.is_sorted()
    if not plain or rows.is_empty() or distinct.is_empty():
        return positions_in(rows, distinct)
    present, sought = first.to_numpy(), rows.to_series().to_numpy()

    def search(start: int, stop: int) -> np.ndarray:
        places = np.searchsorted(present[:-1], sought[start:stop])
        return np.where(present[places] == sought[start:stop], places, -1)

    return np.concatenate(parallel_ranges(search, len(sought), _SEARCH_ROWS))


def positions_in_sorted(rows: pl.DataFrame, distinct: pl.DataFrame) -> np.ndarray:
    """The same, for `distinct` in ascending order. However long that is, only the rows that may match are read."""
    first = distinct.to_series()
    if distinct.height <= rows.height or first.dtype.is_nested():
        return positions_in(rows, distinct)
    sought = rows.to_series().unique().sort()
    starts, stops = (first.search_sorted(sought, side).to_numpy().astype(np.int64) for side in ("left", "right"))
    lengths = stops - starts
    nearby = np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    return np.append(nearby, -1).astype(np.int32)[positions_in(rows, distinct[nearby])]


def first_of_each(positions: np.ndarray, count: int) -> np.ndarray:
    """For each number below `count`, where it first stands in `positions`, or −1."""
    firsts = np.full(count + 1, -1)  # the spare slot takes the positions that are −1
    firsts[positions[::-1]] = np.arange(len(positions))[::-1]
    return firsts[:-1]


def gathered(rows: pl.DataFrame, positions: np.ndarray) -> pl.DataFrame:
    """The rows at `positions`, with nulls for −1."""
    indices = pl.Series(positions)
    return pl.DataFrame([column.gather(indices.set(indices < 0, None)) for column in rows])
