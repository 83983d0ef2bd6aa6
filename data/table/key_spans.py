"""Ranges of keys, by which each part of a table reads only its own share of an earlier run."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from ..location import Location
from ..store.partitions import Bound, read_partitions
from .frames import as_polars, compacted, comparable
from .parts import Part
from .table import Table

_TICK = timedelta(microseconds=1)  # Python drops a time's nanoseconds


class Span(NamedTuple):
    """The keys from `low` to `high`, which are one row each, or None for no limit."""

    low: pl.DataFrame | None = None
    high: pl.DataFrame | None = None
    includes_high: bool = True

    @classmethod
    def around(cls, keys: pl.DataFrame) -> "Span":
        if (keys := keys.drop_nulls()).is_empty():
            return cls()
        return cls(compacted(keys.bottom_k(1, by=keys.columns)), compacted(keys.top_k(1, by=keys.columns)))

    def rows(self, folder: Location, key: Sequence[str], others: Mapping[str, str]) -> Iterator[pl.DataFrame]:
        """The stored rows in this span, a file at a time: `key` as `comparable` gives it, then `others` renamed.

        The span's limits must be of a type that compares with the stored one.
        """
        for piece in read_partitions(folder, list(dict.fromkeys([*key, *others.values()])), self._bounds(key)):
            rows = as_polars(piece)
            keys = comparable(pl.DataFrame([rows[name] for name in key]))
            yield keys.hstack([rows[stored].alias(name) for name, stored in others.items()]).filter(self._holds())

    def _holds(self) -> pl.Expr:
        above = pl.lit(True) if self.low is None else ~_before(self.low, or_equal=False)
        return above if self.high is None else above & _before(self.high, self.includes_high)

    def _bounds(self, key: Sequence[str]) -> list[Bound]:
        """A later column of the key is bounded only while all the earlier ones are fixed."""
        bounds = []
        for index, name in enumerate(key):
            low, high = (None if end is None else end.to_series(index) for end in (self.low, self.high))
            bounds.append(Bound(name, _loosened(low, -_TICK), _loosened(high, _TICK)))
            if low is None or high is None or not low.equals(high):
                break
        return bounds


def covering_spans(table: Table, key: Sequence[str]) -> list[Span] | None:
    """A span for each part that holds its keys, with every possible key in just one. None if the parts overlap."""
    own = table.map(partial(_part_span, key)) if len(table.parts) > 1 else [Span()]
    if not all(span.high.select(_before(later.low, or_equal=False)).item() for span, later in pairwise(own)):  # type: ignore[union-attr, arg-type]
        return None
    cuts = [None, *(span.low for span in own[1:]), None]
    return [Span(low, high, includes_high=False) for low, high in pairwise(cuts)]


def _part_span(key: Sequence[str], part: Part) -> Span:
    return Span.around(part.keys(key))


def _loosened(end: pl.Series | None, tick: timedelta) -> Any:
    if end is None:
        return None
    value = end.item()
    return value + tick if isinstance(value, datetime | timedelta) and end.dtype.time_unit == "ns" else value  # type: ignore[attr-defined]


def _before(limit: pl.DataFrame, or_equal: bool) -> pl.Expr:
    """Whether a row sorts before the one row of `limit`, comparing column by column."""
    before = pl.lit(or_equal)
    for column in reversed(limit.get_columns()):
        value = pl.lit(column).first()
        before = (pl.col(column.name) < value) | (pl.col(column.name) == value) & before
    return before
