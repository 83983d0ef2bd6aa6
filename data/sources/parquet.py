"""Parquet files as parts of whole row groups, which are read when and where they are needed."""

import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ..table.table import Part, Table, footprint
from .files import SourceFile
from .hive import partition_values, with_partition, with_partition_fields
from .request import Request, common_schema, conform, reading

_TAIL_BYTES = 2**14  # the end of the footer, with its statistics, tells apart versions of equal size and time
_SAMPLE_ROWS = 1024  # enough to see how far dictionary-encoded text expands
_BUFFER_BYTES = 2**20  # with a buffer, Arrow reads a page at a time instead of a whole column chunk


@dataclass(frozen=True)
class _Version:
    """A file as it was when the table was opened."""

    file: SourceFile
    checksum: int
    partition: dict[str, pa.Scalar]

    @contextmanager
    def open(self, buffer_size: int = 0) -> Iterator[pq.ParquetFile]:
        try:
            with reading(self.file.name, "Parquet"), self.file.open() as content:
                if _checksum(content) != self.checksum:
                    raise self.file.changed()
                remote = self.file.location.in_s3
                metadata = _metadata(self.file, self.checksum)
                yield pq.ParquetFile(
                    content, metadata=metadata, buffer_size=buffer_size, pre_buffer=remote and not buffer_size
                )
        finally:
            self.file.require_unchanged()


class _RowGroup(NamedTuple):
    version: _Version
    number: int
    n_rows: int
    nbytes: int


@dataclass(frozen=True)
class ParquetPart:
    groups: tuple[_RowGroup, ...]
    schema: pa.Schema

    @property
    def n_rows(self) -> int:
        return sum(group.n_rows for group in self.groups)

    @property
    def nbytes(self) -> int:
        return sum(group.nbytes for group in self.groups)

    def read(self, columns: Sequence[str]) -> pa.Table:
        schema = pa.schema([self.schema.field(name) for name in columns])

        def read_file(groups: list[_RowGroup]) -> pa.Table:
            version = groups[0].version
            with version.open() as file:
                rows = file.read_row_groups([group.number for group in groups], list(columns))
                return conform(with_partition(rows, version.partition), schema)

        by_file = [list(groups) for _, groups in groupby(self.groups, lambda group: group.version)]
        if len(by_file) == 1:
            return read_file(by_file[0])
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return pa.concat_tables(pool.map(read_file, by_file))

    def stream(self, batch_rows: int) -> Iterator[pa.Table]:
        for version, number, _, _ in self.groups:
            with version.open(_BUFFER_BYTES) as file:
                for batch in file.iter_batches(batch_rows, [number], self.schema.names):
                    yield conform(with_partition(batch, version.partition), self.schema)


def read(request: Request, files: list[SourceFile]) -> Table:
    partition_schema, partitions = partition_values(files)
    with ThreadPoolExecutor(pa.io_thread_count()) as pool:
        footers = list(pool.map(_footer, files, partitions))
    stored = common_schema(request.name, [schema for _, _, schema in footers])
    schema = request.choose(with_partition_fields(stored, partition_schema))
    filled = [(version, metadata) for version, metadata, _ in footers if metadata.num_rows]
    if not filled:
        return request.collect(schema, [])
    varying = [field.name for field in schema if _width(field.type) is None]
    fixed_bytes = sum(_width(field.type) or 0 for field in schema)
    varying_bytes = _sample_row_bytes(filled[0][0], varying) if varying else 0
    groups = [
        _RowGroup(version, number, n_rows, int(n_rows * fixed_bytes + max(stored_bytes, n_rows * varying_bytes)))
        for version, metadata in filled
        for number, n_rows, stored_bytes in _row_groups(metadata, varying)
        if n_rows
    ]
    return Table(request.name, schema, tuple(_parts(request, schema, groups)))


def _checksum(content: pa.NativeFile) -> int:
    length = min(_TAIL_BYTES, content.size())
    return zlib.crc32(content.read_at(length, content.size() - length))


@lru_cache(4)
def _metadata(file: SourceFile, _version: int) -> pq.FileMetaData:
    """A footer grows with its file, so parsing it for each part would take time that grows with the square."""
    with file.open() as content:
        return pq.read_metadata(content)


def _footer(file: SourceFile, partition: dict[str, pa.Scalar]) -> tuple[_Version, pq.FileMetaData, pa.Schema]:
    with reading(file.name, "Parquet"), file.open() as content:
        parquet = pq.ParquetFile(content)
        return _Version(file, _checksum(content), partition), parquet.metadata, parquet.schema_arrow


def _width(type_: pa.DataType) -> float | None:
    try:
        return None if pa.types.is_dictionary(type_) else type_.bit_width / 8
    except ValueError:
        return None


def _sample_row_bytes(version: _Version, columns: list[str]) -> float:
    with version.open(_BUFFER_BYTES) as file:
        sample = with_partition(next(file.iter_batches(_SAMPLE_ROWS, columns=columns)), version.partition)
    return sample.nbytes / max(1, sample.num_rows)


def _row_groups(metadata: pq.FileMetaData, columns: list[str]) -> Iterator[tuple[int, int, int]]:
    """Each row group's number, its rows, and the bytes that `columns` take in it before compression."""
    prefixes = tuple(f"{name}." for name in columns)
    leaves = [i for i in range(metadata.num_columns) if f"{metadata.schema.column(i).path}.".startswith(prefixes)]
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        yield number, group.num_rows, sum(group.column(leaf).total_uncompressed_size for leaf in leaves)


def _parts(request: Request, schema: pa.Schema, groups: list[_RowGroup]) -> Iterator[Part]:
    scratch = request.scratch
    fits = footprint([ParquetPart(tuple(groups), schema)]) <= scratch.hold_bytes
    for part in _packed(groups, schema, scratch.part_bytes):
        size = footprint([part])
        if fits or size <= 2 * scratch.part_bytes:
            yield part
        else:
            yield from map(scratch.spill, part.stream(max(1, part.n_rows * scratch.part_bytes // size)))


def _packed(groups: list[_RowGroup], schema: pa.Schema, part_bytes: int) -> Iterator[ParquetPart]:
    start = filled = 0
    for end, group in enumerate(groups):
        size = footprint([ParquetPart((group,), schema)])
        if filled and filled + size > part_bytes:
            yield ParquetPart(tuple(groups[start:end]), schema)
            start, filled = end, 0
        filled += size
    yield ParquetPart(tuple(groups[start:]), schema)
