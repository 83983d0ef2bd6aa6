"""Puts rows in key order, and splits them by segment.

Every later stage goes by position, so this is what makes results independent of the source's row order.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.jit.threads import parallel_map
from ...errors import InputError
from .frames import as_polars, compacted, comparable
from .gather import Gather, in_one_batch
from .parts import MemoryPart, Part, footprint
from .scratch import Scratch, SpilledPart, discard
from .segments import segment_positions
from .table import Table

_MARKS_PER_PART = 512  # keys drawn from each part to find even ranges
_JOINED_BYTES = 8 << 20  # from here, the rows of a part cost more than its being one
_WAVES = 8
_LEAST_WAVE = 6  # ranges for each worker, so that workers seldom wait for one another


class _Survey(NamedTuple):
    ascending: bool
    marks: pl.DataFrame  # evenly spaced keys, the first and last among them


def in_key_order(table: Table, key: Sequence[str], consume: bool = False) -> Table:
    """The same rows, sorted by `key`. Raises InputError if a key is null or repeated.

    With `consume`, the scratch files that `table` is in may be removed.
    """
    for name in key:
        if (dtype := table.type_of(name)).is_nested() or dtype == pl.Object:
            raise InputError(f'Column "{name}" is of type {dtype}, which cannot be a key. Pass another --key.')
    surveys = table.map(partial(_survey, key))
    marks = pl.concat([survey.marks for survey in surveys])
    if all(survey.ascending for survey in surveys) and _strictly_ascending(marks):
        return table
    columns, workers, scratch = table.schema.names, table.workers, table.scratch
    sort = partial(_sorted, key, columns, scratch)
    if len(table.parts) == 1:
        return replace(table, parts=tuple(table.map(sort)))
    n_ranges = -(-footprint(table.parts) // scratch.part_bytes)
    bounds = marks.sort(marks.columns)[np.arange(1, n_ranges) * marks.height // n_ranges]
    # The ranges are sorted in waves, each with files of its own that go when it ends. So the disk holds one copy.
    wave = max(-(-n_ranges // _WAVES), _LEAST_WAVE * workers.count)
    pieces = table.map(partial(_spill_by_range, key, columns, bounds, wave, scratch))
    if consume:
        discard(table.parts)
    ranges, parts = [SpilledPart.joined(pieces_of_range) for pieces_of_range in zip(*pieces, strict=True)], []
    for start in range(0, n_ranges, wave):
        parts += workers.map(sort, [part for part in ranges[start : start + wave] if part.n_rows])
        discard(ranges[start : start + wave])
    return replace(table, parts=tuple(parts))


def numbered(table: Table, name: str) -> Table:
    """The table with a column of row numbers from 0."""
    return table.with_columns(partial(_row_numbers, name), table.starts)


def by_segment(table: Table, per: str | None) -> dict[str | None, Table]:
    """A table for each value of the column `per`, as text, in sorted order with null last."""
    if per is None:
        return {None: table}
    pieces: dict[str | None, list[Part]] = {}
    for split in table.map(partial(_split, per, table.schema.names, table.scratch)):
        for value, part in split.items():
            pieces.setdefault(value, []).append(part)
    values = sorted(pieces, key=lambda value: (value is None, value))
    return {value: replace(table, parts=_coalesced(pieces[value], table.scratch)) for value in values}


def in_fewer_parts(table: Table) -> Table:
    """The same rows in the same order, with small neighbouring parts joined: every later stage pays for each part."""
    batches: list[list[Part]] = []
    room = 0
    for part in table.parts:
        if (size := footprint([part])) > room:
            batches.append([])
            room = min(table.scratch.part_bytes, _JOINED_BYTES)
        batches[-1].append(part)
        room -= size
    return replace(table, parts=tuple(table.workers.map(partial(_joined, table.schema.names, table.scratch), batches)))


def _joined(columns: Sequence[str], scratch: Scratch, parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    return scratch.keep(in_one_batch(pa.concat_tables(part.read(columns) for part in parts)), like=parts[0])


def _keys(rows: pa.Table, key: Sequence[str]) -> pl.DataFrame:
    return comparable(as_polars(rows.select(list(key))))


def _survey(key: Sequence[str], part: Part) -> _Survey:
    keys = part.keys(key)
    for name, column in zip(key, keys, strict=True):
        if (column.fill_nan(None) if column.dtype.is_float() else column).has_nulls():
            raise InputError(f'Key column "{name}" has null values. Give every row a key, or drop --key.')
    marks = np.unique(np.linspace(0, keys.height - 1, _MARKS_PER_PART).astype(np.int64))
    return _Survey(_strictly_ascending(keys), compacted(keys[marks]))


def _strictly_ascending(keys: pl.DataFrame) -> bool:
    rises = pl.lit(False)
    for column in map(pl.col, reversed(keys.columns)):
        rises = (column > column.shift()) | ((column == column.shift()) & rises)
    return keys.select(rises.slice(1).all()).item()


def _spill_by_range(
    key: Sequence[str], columns: Sequence[str], bounds: pl.DataFrame, wave: int, scratch: Scratch, part: Part
) -> list[SpilledPart]:
    rows = part.read(columns)
    limits, keys = (frame.to_struct() if len(key) > 1 else frame.to_series() for frame in (bounds, _keys(rows, key)))
    # NumPy sorts narrow integers in linear time.
    ranges = limits.search_sorted(keys, "right").to_numpy().astype(np.min_scalar_type(bounds.height))
    rows = _taken(rows, np.argsort(ranges, kind="stable"))
    cuts = np.cumsum(np.bincount(ranges, minlength=bounds.height + 1))
    pieces = [rows[start:stop] for start, stop in pairwise([0, *cuts])]
    return [
        piece for first in range(0, len(pieces), wave) for piece in scratch.spill_each(pieces[first : first + wave])
    ]


def _sorted(key: Sequence[str], columns: Sequence[str], scratch: Scratch, part: Part) -> Part:
    rows = part.read(columns)
    keys = _keys(rows, key)
    lead = _lead(keys["key0"]).alias("lead")
    order = keys.with_columns(lead).select(pl.arg_sort_by("lead", *keys.columns)).to_series()
    # Only rows that share their lead with a neighbour can share a key.
    tied = (lead := lead[order]).eq_missing(lead.shift(1)) | lead.eq_missing(lead.shift(-1))
    if not _strictly_ascending(keys := keys[order.filter(tied)]):
        repeated = ", ".join(map(str, keys.filter(keys.is_duplicated()).row(0)))
        raise InputError(
            f'Key "{", ".join(key)}" is not unique: {repeated} is on more than one row. '
            "Remove the duplicates, add another --key column, or drop --key."
        )
    return scratch.keep(_taken(rows, order.to_numpy()), like=part)


def _lead(key: pl.Series) -> pl.Series:
    """What sorts as `key` does, but for ties, and quickly: of text, the first eight bytes in which keys can differ."""
    if key.dtype != pl.String:
        return key
    shared = len(commonprefix([str(key.min()), str(key.max())]))  # noqa: RUF071 (these are not paths)
    head = key.str.slice(shared, 8).str.pad_end(8, "\0").cast(pl.Binary).bin.head(8)
    return head.bin.reinterpret(dtype=pl.UInt64, endianness="big")


def _taken(rows: pa.Table, order: np.ndarray) -> pa.Table:
    columns = parallel_map(lambda name: Gather(rows.select([name])).anywhere(order).column(0), rows.column_names)
    return pa.Table.from_arrays(columns, schema=rows.schema)


def _row_numbers(name: str, part: Part, start: int) -> pl.DataFrame:
    return pl.DataFrame({name: np.arange(start, start + part.n_rows)})


def _split(per: str, columns: Sequence[str], scratch: Scratch, part: Part) -> dict[str | None, Part]:
    rows = part.read(columns)
    groups = segment_positions(as_polars(rows.select([per])), per)
    rows = _taken(rows, np.concatenate(list(groups.values())))
    stops = np.cumsum([0, *map(len, groups.values())])
    pieces = (rows[start:stop] for start, stop in pairwise(stops))
    parts = map(MemoryPart, pieces) if isinstance(part, MemoryPart) else scratch.spill_each(pieces)
    return dict(zip(groups, parts, strict=True))


def _coalesced(pieces: list[Part], scratch: Scratch) -> tuple[Part, ...]:
    parts = pieces[:1]
    for piece in pieces[1:]:
        last = parts[-1]
        fits = footprint([last, piece]) <= scratch.part_bytes
        if fits and isinstance(last, SpilledPart) and isinstance(piece, SpilledPart):
            parts[-1] = SpilledPart.joined([last, piece])
        else:
            parts.append(piece)
    return tuple(parts)
