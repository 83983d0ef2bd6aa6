"""Picks rows out of an Arrow table of any types, copying only those rows.

`Table.take` first joins a column's chunks, which copies all of it and fails past 2 GB of text, and it has no kernel
for string views.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa

_VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}  # by name: not every type hashes
_FEW_ROWS = 4096  # with fewer in a batch, the calls cost more than joining the batches first

_Take = Callable[[pa.RecordBatch, np.ndarray], pa.RecordBatch]


class Gather:
    """Its `schema` is that of `rows`, except that views inside nested types become plain text or bytes."""

    def __init__(self, rows: pa.Table) -> None:
        self.schema = pa.schema(
            [field if str(field.type) in _VIEWS else _without_views(field) for field in rows.schema]
        )
        rows = rows if self.schema == rows.schema else rows.cast(self.schema)
        self._batches = rows.to_batches()
        if len(self._batches) > 1 + rows.num_rows // _FEW_ROWS:
            self._batches = in_one_batch(rows).to_batches()
        self._starts = np.cumsum([0, *map(len, self._batches)])

    def ascending(self, positions: np.ndarray) -> pa.Table:
        """The rows at `positions`, which are in ascending order."""
        return self._from_each_batch(_take, positions)

    def detached(self, positions: np.ndarray) -> pa.Table:
        """The same, for a sample that outlives the other rows. A slice or a view would keep them all in memory."""
        return self._from_each_batch(_take_detached, positions)

    def anywhere(self, positions: np.ndarray) -> pa.Table:
        """The rows at `positions`, in that order."""
        if not len(positions):
            return self.ascending(positions)
        batches, places = self._batches, positions
        if len(batches) > 1:
            batches, places = self._joined_rows(positions)
        if len(batches) > 1:
            return pa.concat_tables(map(self.anywhere, np.array_split(positions, 2)))
        return pa.Table.from_batches([_take(batches[0], places)])

    def runs(self, runs: list[np.ndarray]) -> list[pa.Table]:
        """`ascending` of each of many short runs, for little more than the cost of one."""
        batches, places = self._joined_rows(np.concatenate(runs))
        if len(batches) > 1:
            return [self.ascending(run) for run in runs]
        rows = pa.Table.from_batches([_take(batches[0], places)])
        return [rows.slice(low, high - low) for low, high in pairwise(np.cumsum([0, *map(len, runs)]))]

    def _from_each_batch(self, take: _Take, positions: np.ndarray) -> pa.Table:
        spans = pairwise(np.searchsorted(positions, self._starts))
        pieces = [
            take(batch, positions[low:high] - start)
            for batch, start, (low, high) in zip(self._batches, self._starts, spans, strict=False)
            if high > low
        ]
        return pa.Table.from_batches(pieces, self.schema)

    def _joined_rows(self, positions: np.ndarray) -> tuple[list[pa.RecordBatch], np.ndarray]:
        """Rows that include those at `positions`, in one batch if possible, and where those are among them."""
        if len(positions) >= self._starts[-1]:
            return in_one_batch(pa.Table.from_batches(self._batches)).to_batches(), positions
        wanted, places = np.unique(positions, return_inverse=True)
        return in_one_batch(self.ascending(wanted)).to_batches(), places


def in_one_batch(rows: pa.Table) -> pa.Table:
    """In one batch, if Arrow can: dictionaries that differ may outgrow their index type."""
    try:
        return rows.combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return rows


def _take(batch: pa.RecordBatch, positions: np.ndarray) -> pa.RecordBatch:
    positions = positions.astype(np.int64, copy=False)
    ends_fit = positions[-1] - positions[0] == len(positions) - 1
    if ends_fit and all((np.diff(some) == 1).all() for some in (positions[:64], positions)):
        return batch.slice(positions[0], len(positions))
    return pa.RecordBatch.from_arrays(_taken_columns(batch, positions), schema=batch.schema)


def _take_detached(batch: pa.RecordBatch, positions: np.ndarray) -> pa.RecordBatch:
    columns = [
        column.cast(_VIEWS[str(column.type)]).cast(column.type) if str(column.type) in _VIEWS else column
        for column in _taken_columns(batch, positions)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def _taken_columns(batch: pa.RecordBatch, positions: np.ndarray) -> list[pa.Array]:
    # From buffers, because pa.array imports pandas.
    buffer = pa.py_buffer(np.ascontiguousarray(positions, np.int64))
    indices = pa.Array.from_buffers(pa.int64(), len(positions), [None, buffer])
    return [_take_views(column, indices) if str(column.type) in _VIEWS else column.take(indices) for column in batch]


def _take_views(column: pa.Array, indices: pa.Array) -> pa.Array:
    """A view is 16 bytes that point into shared buffers, so the text itself need not move."""
    buffers = column.buffers()
    views = pa.Array.from_buffers(pa.binary(16), len(column), buffers[:2], column.null_count, column.offset)
    return pa.Array.from_buffers(column.type, len(indices), [*views.take(indices).buffers(), *buffers[2:]])


def _without_views(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_without_views, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_without_views(kind.key_field), _without_views(kind.item_field), kind.keys_sorted)
    elif pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_without_views(kind.value_field), getattr(kind, "list_size", -1))
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    elif pa.types.is_dictionary(kind):
        kind = pa.dictionary(kind.index_type, _VIEWS.get(str(kind.value_type), kind.value_type), kind.ordered)
    return field.with_type(_VIEWS.get(str(kind), kind))
