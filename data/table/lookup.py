"""Finds rows in a frame of distinct rows. Both sides have the same names and types, and null equals null."""

import numpy as np
import polars as pl

from ...clustering.jit.threads import parallel_ranges
from .key_identity import KeyForm

PREFERRED, OUTDATED = "clusterflow: preferred", "clusterflow: outdated"  # optional Boolean columns of stored entries
_NUMPY_INTEGERS = (pl.Int32, pl.Int64, pl.UInt32, pl.UInt64)
_SEARCH_ROWS = 2**15  # their temporaries stay in the cache


def positions_in(rows: pl.DataFrame, distinct: pl.DataFrame) -> np.ndarray:
    """Where each of `rows` is in `distinct`, or −1."""
    found = rows.join(distinct.with_row_index(), rows.columns, "left", nulls_equal=True, maintain_order="left")
    return found["index"].cast(pl.Int32).fill_null(-1).to_numpy()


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


def match_keys(keys: pl.DataFrame, stored: pl.DataFrame, form: KeyForm) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The entry in `stored` of each of the distinct `keys` (nulls for none), and the entries that are not among them.

    Both are in `form`'s common types. `stored` has the key's columns, then any others. A key with no entry of its own
    takes one of the same identity that no other key spells: a `PREFERRED` one, or else the first. A `PREFERRED` one
    also displaces a key's own entry if that is `OUTDATED`.
    """
    rows = _positions_of_stored(stored[keys.columns], keys)
    entries, spare = first_of_each(rows, keys.height), np.flatnonzero(rows < 0)
    if form.has_text and len(spare):
        preferred, outdated = (_marked(stored, mark) for mark in (PREFERRED, OUTDATED))
        asking = np.flatnonzero((entries < 0) | (outdated & ~preferred)[entries])
        ranked = spare[np.argsort(~preferred[spare], kind="stable")]
        offers = form.identities(stored[keys.columns][ranked]).with_columns(entry=ranked)
        offers = offers.unique(keys.columns, keep="first")
        offered = positions_in(form.identities(keys[asking]), offers[keys.columns])
        asking, offered = asking[offered >= 0], offers["entry"].to_numpy()[offered[offered >= 0]]
        entries[asking] = np.where((entries[asking] < 0) | preferred[offered], offered, entries[asking])
    values = stored.drop(PREFERRED, OUTDATED, strict=False)
    return gathered(values.drop(keys.columns), entries), values[spare]


def first_of_each(positions: np.ndarray, count: int) -> np.ndarray:
    """For each number below `count`, where it first stands in `positions`, or −1."""
    firsts = np.full(count + 1, -1)  # the spare slot takes the positions that are −1
    firsts[positions[::-1]] = np.arange(len(positions))[::-1]
    return firsts[:-1]


def gathered(rows: pl.DataFrame, positions: np.ndarray) -> pl.DataFrame:
    """The rows at `positions`, with nulls for −1."""
    indices = pl.Series(positions)
    return pl.DataFrame([column.gather(indices.set(indices < 0, None)) for column in rows])


def _marked(stored: pl.DataFrame, mark: str) -> np.ndarray:
    return stored[mark].fill_null(False).to_numpy() if mark in stored.columns else np.zeros(stored.height, bool)


def _positions_of_stored(stored: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """`positions_in`, but quicker for whole numbers in ascending order, of which stored files hold long runs."""
    first = keys.to_series()
    plain = keys.width == 1 and first.dtype in _NUMPY_INTEGERS and not first.has_nulls() and first.is_sorted()
    if not plain or stored.is_empty() or keys.is_empty() or stored.to_series().has_nulls():
        return positions_in(stored, keys)
    present, sought = first.to_numpy(), stored.to_series().to_numpy()

    def search(start: int, stop: int) -> np.ndarray:
        places = np.searchsorted(present[:-1], sought[start:stop])
        return np.where(present[places] == sought[start:stop], places, -1)

    return np.concatenate(parallel_ranges(search, len(sought), _SEARCH_ROWS))
