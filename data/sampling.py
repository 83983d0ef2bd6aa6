"""Reads chosen rows of a table."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from .gather import Gather
from .table import Part, Table, within
from .workers import Workers


def rows_at(table: Table, positions: np.ndarray, columns: Sequence[str], workers: Workers) -> pa.Table:
    """The rows at some ascending positions, of which there is at least one."""
    wanted = [(part, chosen) for part, chosen in positions_by_part(table, positions) if len(chosen)]
    return pa.concat_tables(workers.map(partial(_rows_of_part, list(dict.fromkeys(columns))), wanted))


def positions_by_part(table: Table, positions: np.ndarray) -> list[tuple[Part, np.ndarray]]:
    """Each part, with those of some ascending positions that fall in it, counted from its own first row."""
    placed = zip(table.parts, table.starts, strict=True)
    return [(part, positions[within(positions, start, start + part.n_rows)] - start) for part, start in placed]


def _rows_of_part(columns: Sequence[str], wanted: tuple[Part, np.ndarray]) -> pa.Table:
    part, positions = wanted
    rows = part.read(columns)
    return rows if len(positions) == part.n_rows else Gather(rows).ascending(positions)
