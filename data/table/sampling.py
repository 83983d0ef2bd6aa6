"""Chooses rows of a table, and reads them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from .fingerprint import hash_rows
from .gather import Gather
from .table import Part, Table, as_polars, comparable, within
from .workers import Workers


def stable_sample(table: Table, key: Sequence[str], size: int, seed: int, workers: Workers) -> np.ndarray:
    """The positions of the `size` rows whose keys hash lowest, ascending. They change little overnight."""
    if table.n_rows <= size:
        return np.arange(table.n_rows)
    # Ten standard deviations more than the count that is expected below it.
    ceiling = min(int((size + 10 * size**0.5 + 50) / table.n_rows * 2**64), 2**64 - 1)
    found = workers.map(partial(_low_hashes, key, seed, ceiling), list(zip(table.parts, table.starts, strict=True)))
    positions, hashes = map(np.concatenate, zip(*found, strict=True))
    return positions[hashes <= np.partition(hashes, size - 1)[size - 1]]


def rows_at(table: Table, positions: np.ndarray, columns: Sequence[str], workers: Workers) -> pa.Table:
    """The rows at some ascending positions, of which there is at least one."""
    wanted = [(part, chosen) for part, chosen in positions_by_part(table, positions) if len(chosen)]
    return pa.concat_tables(workers.map(partial(_rows_of_part, list(dict.fromkeys(columns))), wanted))


def positions_by_part(table: Table, positions: np.ndarray) -> list[tuple[Part, np.ndarray]]:
    """Each part, with those of some ascending positions that fall in it, counted from its own first row."""
    placed = zip(table.parts, table.starts, strict=True)
    return [(part, positions[within(positions, start, start + part.n_rows)] - start) for part, start in placed]


def _low_hashes(key: Sequence[str], seed: int, ceiling: int, placed: tuple[Part, int]) -> tuple[np.ndarray, np.ndarray]:
    part, start = placed
    hashes = hash_rows(comparable(as_polars(part.read(key))), np.full(part.n_rows, seed))
    low = np.flatnonzero(hashes <= ceiling)
    return start + low, hashes[low]


def _rows_of_part(columns: Sequence[str], wanted: tuple[Part, np.ndarray]) -> pa.Table:
    part, positions = wanted
    rows = part.read(columns)
    return rows if len(positions) == part.n_rows else Gather(rows).ascending(positions)
