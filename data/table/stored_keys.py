"""Looks a table's keys up in what earlier runs stored, whatever types they were read as, in memory or streamed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ..location import Location
from .frames import comparable
from .key_identity import KeyForm
from .key_spans import Span, covering_spans
from .lookup import match_keys, positions_in
from .parts import Part
from .row_hashes import hash_rows
from .scratch import Scratch, SpilledPart, discard
from .table import Table

_PART, _ROW = "clusterflow: part", "clusterflow: row"

Pieces = Sequence[SpilledPart]
Absent = Callable[[pl.DataFrame, int], None]  # takes some stored entries that today lacks, and a number for them
Finish = Callable[[pl.DataFrame, Part], pl.DataFrame]  # from what was found for a part's rows, the columns to add


@dataclass(frozen=True)
class StoredKeys:
    """A folder that `write_partitions` wrote, and what to fetch from it.

    key: the names of its key's columns.
    values: for each column to fetch, its name in the folder.
    marks: `PREFERRED` and `OUTDATED` for `match_keys`, as expressions on the fetched columns.
    """

    folder: Location
    key: Sequence[str]
    values: Mapping[str, str]
    marks: Mapping[str, pl.Expr] = field(default_factory=dict)

    @property
    def key_schema(self) -> pl.Schema:
        """The types of the stored keys."""
        return next(Span().rows(self.folder, self.key, {})).schema


class KeyLookup(NamedTuple):
    """Finds keys in `sources`, of which the first that has a key counts. `match_keys` says what a match is."""

    sources: Sequence[StoredKeys]
    form: KeyForm

    @classmethod
    def of(cls, sources: Sequence[StoredKeys], today: pl.Schema) -> "KeyLookup":
        """For keys of the types `today`."""
        return cls(sources, KeyForm.of([today, *(source.key_schema for source in sources)]))

    def find(self, keys: pl.DataFrame) -> pl.DataFrame:
        """The stored values for each row of `keys`, which may repeat, with nulls for an unknown key."""
        keys = self.form.common(comparable(keys))
        distinct = keys.unique()
        found, _ = self.match(distinct, Span() if self.form.has_text else Span.around(distinct))
        return found[positions_in(keys, distinct)]

    def match(self, distinct: pl.DataFrame, span: Span = Span()) -> tuple[pl.DataFrame, pl.DataFrame]:  # noqa: B008
        """The stored values for some `distinct` keys in the common types, and the other entries in `span`."""
        return match_keys(distinct, _stacked(list(self._entries(span))), self.form)

    def beside(self, table: Table, key: Sequence[str], finish: Finish, absent: Absent) -> Table:
        """`table` with the columns that `finish` makes. Each stored entry that it lacks is given to `absent` once."""
        keeps_order = len(table.parts) == 1 or not self.form.has_text
        if spans := keeps_order and covering_spans(table, key):
            return table.with_columns(partial(self._by_span, key, finish, absent), spans, range(len(spans)))
        return self._by_hash(table, key, finish, absent)

    def _entries(self, span: Span) -> Iterator[pl.DataFrame]:
        width = len(self.form.types)
        for source in self.sources:
            for rows in span.rows(source.folder, source.key, source.values):
                yield rows.with_columns(*self.form.common(rows[:, :width]), **source.marks)

    def _keys(self, part: Part, key: Sequence[str]) -> pl.DataFrame:
        return self.form.common(part.keys(key))

    def _by_span(
        self, key: Sequence[str], finish: Finish, absent: Absent, part: Part, span: Span, number: int
    ) -> pl.DataFrame:
        found, lacking = self.match(self._keys(part, key), span)
        absent(lacking, number)
        return finish(found, part)

    def _by_hash(self, table: Table, key: Sequence[str], finish: Finish, absent: Absent) -> Table:
        """A partitioned hash join, for keys whose order says nothing about which stored ones are the same."""
        scratch, n_buckets = table.scratch, len(table.parts)
        asked = table.map(partial(self._spill_keys, key, n_buckets, scratch), range(n_buckets))
        batches = _batches(self._entries(Span()), scratch.part_bytes // 2)
        stored = [self._spill_by_identity(batch, n_buckets, scratch) for batch in batches]
        match = partial(self._match_bucket, absent, n_buckets, scratch)
        answers = table.workers.map(match, range(n_buckets), _transposed(asked), _transposed(stored))
        discard(piece for pieces in (*asked, *stored) for piece in pieces)
        table = table.with_columns(partial(_collect_answers, finish), _transposed(answers))
        discard(piece for pieces in answers for piece in pieces)
        return table

    def _spill_keys(self, key: Sequence[str], n_buckets: int, scratch: Scratch, part: Part, number: int) -> Pieces:
        keys = self._keys(part, key).with_columns(pl.lit(number).alias(_PART), pl.row_index(_ROW))
        return self._spill_by_identity(keys, n_buckets, scratch)

    def _spill_by_identity(self, rows: pl.DataFrame, n_buckets: int, scratch: Scratch) -> Pieces:
        hashes = hash_rows(self.form.identities(rows[:, : len(self.form.types)]), np.zeros(rows.height))
        return _spill_by(rows, hashes % n_buckets, n_buckets, scratch)

    def _match_bucket(self, absent: Absent, n_parts: int, scratch: Scratch, number: int, *sides: Pieces) -> Pieces:
        asked, stored = map(_read_all, sides)
        found, lacking = match_keys(asked.drop(_PART, _ROW), stored, self.form)
        absent(lacking, number)
        return _spill_by(found.with_columns(asked[_ROW]), asked[_PART].to_numpy(), n_parts, scratch)


def _stacked(pieces: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(pieces, how="diagonal_relaxed")


def _batches(pieces: Iterator[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """The rows of `pieces`, about `size` bytes at a time."""
    held: list[pl.DataFrame] = []
    total = 0.0
    for piece in pieces:
        if total > size:
            yield _stacked(held)
            held, total = [], 0
        held.append(piece)
        total += piece.estimated_size()
    yield _stacked(held)


def _spill_by(rows: pl.DataFrame, bucket: np.ndarray, n_buckets: int, scratch: Scratch) -> Pieces:
    bucket = bucket.astype(np.min_scalar_type(n_buckets))  # NumPy sorts narrow integers in linear time
    ordered = rows[np.argsort(bucket, kind="stable")].to_arrow()
    cuts = np.cumsum(np.bincount(bucket.astype(np.intp), minlength=n_buckets))
    return scratch.spill_each(ordered[start:stop] for start, stop in pairwise([0, *cuts]))


def _read_all(pieces: Pieces) -> pl.DataFrame:
    return _stacked([piece.frame(piece.columns) for piece in pieces])


def _collect_answers(finish: Finish, part: Part, pieces: Pieces) -> pl.DataFrame:
    return finish(_read_all(pieces).sort(_ROW).drop(_ROW), part)


def _transposed(pieces: Sequence[Pieces]) -> list[Pieces]:
    return list(zip(*pieces, strict=True))
