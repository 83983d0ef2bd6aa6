"""Parquet files as parts of whole row groups, which are read when and where they are needed."""

import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...clustering.jit.threads import parallel_map
from ..table.parts import ROW_OVERHEAD, Part, footprint
from ..table.table import Table
from .files import SourceFile
from .hive import partition_values, with_partition, with_partition_fields
from .int96 import int96_unit
from .request import Request, common_schema, conform, reading

_TAIL_BYTES = 2**14  # the end of the footer, with its statistics, tells apart versions of equal size and time
_MEASURED_GROUPS = 8  # row groups whose text is decoded to see how far it expands; no footer says
_MEASURED_ROWS = 2048  # at a time
_BATCHES_A_PART = 4
_BUFFER_BYTES = 2**20  # with a buffer, Arrow reads a page at a time instead of a whole column chunk


@dataclass(frozen=True)
class _Version:
    """A file as it was when the table was opened."""

    file: SourceFile
    checksum: int
    partition: dict[str, pa.Scalar]
    int96_unit: str

    @contextmanager
    def open(self, buffer_size: int = 0) -> Iterator[pq.ParquetFile]:
        try:
            with reading(self.file.name, "Parquet"), self.file.open() as content:
                if _checksum(content) != self.checksum:
                    raise self.file.changed()
                remote = self.file.location.in_s3
                metadata = _metadata(self.file, self.checksum)
                yield pq.ParquetFile(
                    content,
                    metadata=metadata,
                    buffer_size=buffer_size,
                    pre_buffer=remote and not buffer_size,
                    coerce_int96_timestamp_unit=self.int96_unit,
                )
        finally:
            self.file.require_unchanged()


class _RowGroup(NamedTuple):
    version: _Version
    number: int
    n_rows: int
    nbytes: int


@dataclass(frozen=True)
class ParquetPart(Part):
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
    footers = _footers(files, partitions, "ns")
    if (unit := int96_unit([(version.file, metadata) for version, metadata, _ in footers])) != "ns":
        footers = _footers(files, partitions, unit)
    stored = common_schema(request.name, [schema for _, _, schema in footers])
    schema = request.choose(with_partition_fields(stored, partition_schema))
    varying = [field.name for field in schema if _width(field.type) is None]
    # Some writers leave the file's own count of rows at 0, so only the row groups' counts are trusted.
    groups = [group for version, metadata, _ in footers for group in _row_groups(version, metadata, varying)]
    if not groups:
        return request.collect(schema, [])
    groups, widest = _sized(groups, varying, sum(_width(field.type) or 0 for field in schema))
    return request.table(schema, _parts(request, schema, groups, widest))


def _checksum(content: pa.NativeFile) -> int:
    length = min(_TAIL_BYTES, content.size())
    return zlib.crc32(content.read_at(length, content.size() - length))


@lru_cache(4)
def _metadata(file: SourceFile, _version: int) -> pq.FileMetaData:
    """A footer grows with its file, so parsing it for each part would take time that grows with the square."""
    with file.open() as content:
        return pq.read_metadata(content)


def _footers(
    files: list[SourceFile], partitions: list[dict[str, pa.Scalar]], unit: str
) -> list[tuple[_Version, pq.FileMetaData, pa.Schema]]:
    def footer(file: SourceFile, partition: dict[str, pa.Scalar]) -> tuple[_Version, pq.FileMetaData, pa.Schema]:
        with reading(file.name, "Parquet"), file.open() as content:
            parquet = pq.ParquetFile(content, coerce_int96_timestamp_unit=unit)
            return _Version(file, _checksum(content), partition, unit), parquet.metadata, parquet.schema_arrow

    with ThreadPoolExecutor(pa.io_thread_count()) as pool:
        return list(pool.map(footer, files, partitions))


def _width(type_: pa.DataType) -> float | None:
    try:
        return None if pa.types.is_dictionary(type_) else type_.bit_width / 8
    except ValueError:
        return None


def _row_groups(version: _Version, metadata: pq.FileMetaData, columns: list[str]) -> Iterator[_RowGroup]:
    """The row groups that have rows, each with the bytes that `columns` take in it, encoded but not compressed."""
    prefixes = tuple(f"{name}." for name in columns)
    leaves = [i for i in range(metadata.num_columns) if f"{metadata.schema.column(i).path}.".startswith(prefixes)]
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        if group.num_rows:
            stored_bytes = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
            yield _RowGroup(version, number, group.num_rows, stored_bytes)


def _sized(groups: list[_RowGroup], varying: list[str], fixed_bytes: float) -> tuple[list[_RowGroup], float]:
    """The groups with their sizes once read, and the bytes of a row where rows are widest.

    Groups spread through the table are measured whole. The others count as the heaviest of those.
    """
    spread = np.linspace(0, len(groups) - 1, _MEASURED_GROUPS if varying else 0).round().astype(int)
    chosen = sorted(set(spread.tolist()))
    sizes = parallel_map(lambda index: _decoded_row_bytes(groups[index], varying), chosen)
    means = {index: mean for index, (mean, _) in zip(chosen, sizes, strict=True)}
    heaviest = max(means.values(), default=0)
    sized = []
    for index, group in enumerate(groups):
        varying_bytes = max(group.nbytes, group.n_rows * means.get(index, heaviest))
        sized.append(group._replace(nbytes=int(group.n_rows * fixed_bytes + varying_bytes)))
    return sized, fixed_bytes + max((peak for _, peak in sizes), default=0)


def _decoded_row_bytes(group: _RowGroup, columns: list[str]) -> tuple[float, float]:
    """The bytes that `columns` take in a row: on average, and in the heaviest stretch of rows."""
    with group.version.open(_BUFFER_BYTES) as file:
        batches = file.iter_batches(_MEASURED_ROWS, [group.number], columns, use_threads=False)
        sizes = [(with_partition(batch, group.version.partition).nbytes, batch.num_rows) for batch in batches]
    return sum(size for size, _ in sizes) / group.n_rows, max((size / n_rows for size, n_rows in sizes), default=0)


def _parts(request: Request, schema: pa.Schema, groups: list[_RowGroup], widest: float) -> Iterator[Part]:
    scratch = request.scratch
    fits = footprint([ParquetPart(tuple(groups), schema)]) <= scratch.hold_bytes
    for part in _packed(groups, schema, scratch.part_bytes):
        size = footprint([part])
        if fits or size <= 2 * scratch.part_bytes:
            yield part
        else:
            row_bytes = max(size / part.n_rows, widest + ROW_OVERHEAD)
            batches = part.stream(max(1, int(scratch.part_bytes / _BATCHES_A_PART / row_bytes)))
            yield from replace(scratch, hold_bytes=0).collect(batches)


def _packed(groups: list[_RowGroup], schema: pa.Schema, part_bytes: int) -> Iterator[ParquetPart]:
    start = filled = 0
    for end, group in enumerate(groups):
        size = footprint([ParquetPart((group,), schema)])
        if filled and filled + size > part_bytes:
            yield ParquetPart(tuple(groups[start:end]), schema)
            start, filled = end, 0
        filled += size
    yield ParquetPart(tuple(groups[start:]), schema)
