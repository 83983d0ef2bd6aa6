"""Looks a table's keys up in what earlier runs stored, whatever types they were read as, in memory or streamed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ..location import Location
from .fingerprint import hash_rows
from .key_identity import KeyForm
from .key_spans import Span, covering_spans
from .lookup import match_keys, positions_in
from .scratch import Scratch, SpilledPart, discard
from .table import Part, Table, as_polars, comparable
from .workers import Workers

_PART, _ROW = "clusterflow: part", "clusterflow: row"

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

    def beside(self, table: Table, key: Sequence[str], finish: Finish, absent: Absent, workers: Workers) -> Table:
        """`table` with the columns that `finish` makes. Each stored entry that it lacks is given to `absent` once."""
        keeps_order = len(table.parts) == 1 or not self.form.has_text
        if spans := keeps_order and covering_spans(table, key, workers):
            work = partial(self._by_span, key, finish, absent, workers.scratch)
            widened = workers.map(work, list(enumerate(zip(table.parts, spans, strict=True))))
        else:
            widened = self._by_hash(table, key, finish, absent, workers)
        schemas, parts = zip(*widened, strict=True)
        return table.widened(parts, schemas[0])

    def _entries(self, span: Span) -> Iterator[pl.DataFrame]:
        width = len(self.form.types)
        for source in self.sources:
            for rows in span.rows(source.folder, source.key, source.values):
                yield rows.with_columns(*self.form.common(rows[:, :width]), **source.marks)

    def _keys(self, part: Part, key: Sequence[str]) -> pl.DataFrame:
        return self.form.common(comparable(as_polars(part.read(key))))

    def _by_span(
        self, key: Sequence[str], finish: Finish, absent: Absent, scratch: Scratch, item: tuple[int, tuple[Part, Span]]
    ) -> tuple[pa.Schema, Part]:
        number, (part, span) = item
        found, lacking = self.match(self._keys(part, key), span)
        absent(lacking, number)
        return _widened(part, finish(found, part), scratch)

    def _by_hash(
        self, table: Table, key: Sequence[str], finish: Finish, absent: Absent, workers: Workers
    ) -> list[tuple[pa.Schema, Part]]:
        """A partitioned hash join, for keys whose order says nothing about which stored ones are the same."""
        scratch, n_buckets = workers.scratch, len(table.parts)
        asked = workers.map(partial(self._spill_keys, key, n_buckets, scratch), list(enumerate(table.parts)))
        batches = _batches(self._entries(Span()), scratch.part_bytes // 2)
        stored = [self._spill_by_identity(batch, n_buckets, scratch) for batch in batches]
        buckets = list(enumerate(zip(zip(*asked, strict=True), zip(*stored, strict=True), strict=True)))
        answers = workers.map(partial(self._match_bucket, absent, len(table.parts), scratch), buckets)
        discard(piece for pieces in (*asked, *stored) for piece in pieces)
        returned = list(zip(table.parts, zip(*answers, strict=True), strict=True))
        widened = workers.map(partial(_collect_answers, finish, scratch), returned)
        discard(piece for pieces in answers for piece in pieces)
        return widened

    def _spill_keys(
        self, key: Sequence[str], n_buckets: int, scratch: Scratch, item: tuple[int, Part]
    ) -> list[SpilledPart]:
        number, part = item
        keys = self._keys(part, key).with_columns(pl.lit(number).alias(_PART), pl.row_index(_ROW))
        return self._spill_by_identity(keys, n_buckets, scratch)

    def _spill_by_identity(self, rows: pl.DataFrame, n_buckets: int, scratch: Scratch) -> list[SpilledPart]:
        hashes = hash_rows(self.form.identities(rows[:, : len(self.form.types)]), np.zeros(rows.height))
        return _spill_by(rows, hashes % n_buckets, n_buckets, scratch)

    def _match_bucket(
        self, absent: Absent, n_parts: int, scratch: Scratch, item: tuple[int, tuple[Sequence[SpilledPart], ...]]
    ) -> list[SpilledPart]:
        number, sides = item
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


def _spill_by(rows: pl.DataFrame, bucket: np.ndarray, n_buckets: int, scratch: Scratch) -> list[SpilledPart]:
    bucket = bucket.astype(np.min_scalar_type(n_buckets))  # NumPy sorts narrow integers in linear time
    ordered = rows[np.argsort(bucket, kind="stable")].to_arrow()
    cuts = np.cumsum(np.bincount(bucket.astype(np.intp), minlength=n_buckets))
    return scratch.spill_each(ordered[start:stop] for start, stop in pairwise([0, *cuts]))


def _read_all(pieces: Sequence[SpilledPart]) -> pl.DataFrame:
    return _stacked([as_polars(piece.read(piece.columns)) for piece in pieces])


def _collect_answers(
    finish: Finish, scratch: Scratch, item: tuple[Part, Sequence[SpilledPart]]
) -> tuple[pa.Schema, Part]:
    part, pieces = item
    return _widened(part, finish(_read_all(pieces).sort(_ROW).drop(_ROW), part), scratch)


def _widened(part: Part, columns: pl.DataFrame, scratch: Scratch) -> tuple[pa.Schema, Part]:
    added = columns.to_arrow()
    return added.schema, scratch.beside(part, added)
