"""Rows as Parquet files in hive folders (`cluster=3/FILE.parquet`) that DuckDB, Polars, PyArrow and pandas all read."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...clustering.jit.threads import parallel_map
from ...errors import InputError
from ..location import Location, sync
from ..table.gather import Gather
from .partition_names import MAX_PARTITIONS, check_partition_values, folder_name

__all__ = [
    "MAX_PARTITIONS",
    "Bound",
    "check_partition_values",
    "count_rows",
    "damaged",
    "opened",
    "read_partitions",
    "write_partitions",
]

_ROW_GROUP_BYTES = 16 << 20  # what a thread gathers at a time
_FILE_BYTES = 128 << 20  # a larger partition is several files, so that threads share it and a reader holds little
_DICTIONARY_BYTES = 128 << 10  # text with more different values than this holds is soon written plain
_SYNC_THREADS = 16  # they only wait for the disk or S3, which serve many at once, while the others go on encoding
_SCHEMA = b"clusterflow:schema"  # in each footer: every column, those that the folders hold included

_Range = tuple[Any, Any] | None  # the least and the greatest value, if they are known
_RowGroups = list[dict[str, _Range]]  # for each, the ranges of some columns


class Bound(NamedTuple):
    """A closed range of a column's values. None is no limit."""

    column: str
    low: Any
    high: Any


class _File(NamedTuple):
    location: Location
    positions: np.ndarray  # of its rows, ascending


def write_partitions(
    rows: pa.Table,
    folder: Location,
    partition_by: Sequence[str],
    file_name: str,
    uncache: bool = False,
    key: Sequence[str] | None = None,
    coded: Sequence[str] = (),
) -> None:
    """Write `rows`, in their order, to `file_name` in each partition's folder. Calling again replaces the same files.

    A large partition continues in STEM_0001.parquet and so on. Local files are on the disk when this returns, and
    with `uncache` they have left the page cache. Given the `key`, other columns of text get no ranges in the footers.
    The `coded` columns are dictionaries of text, which readers get back as plain text.
    """
    if not rows.num_rows:
        return
    gather = Gather(rows.drop_columns(list(partition_by)))
    _check_types(gather.schema)
    row_bytes = max(1, rows.nbytes // rows.num_rows)
    group_rows, file_rows = max(1, _ROW_GROUP_BYTES // row_bytes), max(1, _FILE_BYTES // row_bytes)
    files = list(_files(rows, folder, partition_by, file_name, file_rows))
    published, in_files = (_as_text(schema, coded) for schema in (rows.schema.remove_metadata(), gather.schema))
    encoding, footer = _encoding(in_files, key), {_SCHEMA: base64.b64encode(published.serialize())}
    if coded:  # Parquet stores both alike, and only Arrow's own note in the footer tells them apart
        footer[b"ARROW:schema"] = base64.b64encode(in_files.serialize())

    def write(bundle: list[_File]) -> None:
        for file, groups in zip(bundle, _contents(bundle, gather, group_rows), strict=True):
            with ExitStack() as stack:
                _write_file(stack.enter_context(file.location.create()), gather.schema, encoding, groups, footer)
                if folder.in_s3:  # closing waits for the upload
                    syncs.append(disk.submit(stack.pop_all().close))
            if not folder.in_s3:
                syncs.append(disk.submit(sync, Path(file.location.path), uncache))

    syncs: list[Future[None]] = []
    with ThreadPoolExecutor(_SYNC_THREADS) as disk:
        parallel_map(write, _bundles(files, group_rows))
        if not folder.in_s3:
            folders = {path for file in files for path in Path(file.location.path).parents[: len(partition_by) + 1]}
            syncs += [disk.submit(sync, path) for path in folders]
    for future in syncs:
        future.result()


def read_partitions(
    folder: Location, columns: Sequence[str] | None = None, bounds: Sequence[Bound] = ()
) -> Iterator[pa.Table]:
    """The rows that were written, a file at a time, in their own types; at least one table, which may be empty.

    Row groups that hold no row within all the `bounds` may be left out.
    """
    stored, footers = (_indexed if bounds else _footers)(folder, tuple(bound.column for bound in bounds))
    schema = stored if columns is None else pa.schema(map(stored.field, columns))
    found = False
    for location, stored_groups in footers:
        if groups := [number for number, ranges in enumerate(stored_groups) if _may_overlap(ranges, bounds)]:
            with opened(location) as file:
                rows = _read(file, groups, schema, _folder_values(location, folder))
            found = True
            yield rows
    if not found:
        yield pa.Table.from_batches([], schema)


def count_rows(folder: Location) -> int:
    """How many rows `read_partitions` would give, by the files' footers."""

    def rows(location: Location) -> int:
        with opened(location) as file:
            return file.metadata.num_rows if _SCHEMA in (file.metadata.metadata or {}) else 0

    return sum(map(rows, _our_files(folder)))


@contextmanager
def opened(location: Location) -> Iterator[pq.ParquetFile]:
    """A stored Parquet file, whose pages are checked as they are read. Damage is an InputError that names it."""
    try:
        with location.open() as stream:
            yield pq.ParquetFile(stream, page_checksum_verification=True)
    except FileNotFoundError:
        raise damaged(location, "is missing") from None
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # Arrow reports a corrupt page as an OSError too, but one with no number.
        if getattr(error, "errno", None) or isinstance(error, MemoryError) or "AWS Error" in str(error):
            raise
        raise damaged(location, f"is damaged ({str(error).strip().splitlines()[0].rstrip('.')})") from None


def damaged(location: Location, fault: str) -> InputError:
    return InputError(f"{location} {fault}. Restore it, roll back to another run, or pass --fresh to start again.")


def _check_types(schema: pa.Schema) -> None:
    for field in schema:
        try:
            pq.ParquetWriter(pa.MockOutputStream(), pa.schema([field])).close()
        except pa.ArrowNotImplementedError:
            raise InputError(
                f'Column "{field.name}" is of type {field.type}, which Parquet cannot hold. '
                "Cast it in --query, or pass --keep keys."
            ) from None


def _files(
    rows: pa.Table, folder: Location, partition_by: Sequence[str], file_name: str, file_rows: int
) -> Iterator[_File]:
    name = PurePosixPath(file_name)
    for values, positions in _partitions(rows, partition_by):
        home = folder
        for column, value in zip(partition_by, values, strict=True):
            home /= folder_name(column, value)
        for number, share in enumerate(_shares(positions, file_rows)):
            yield _File(home / (f"{name.stem}_{number:04}{name.suffix}" if number else file_name), share)


def _partitions(rows: pa.Table, partition_by: Sequence[str]) -> Iterable[tuple[tuple, np.ndarray]]:
    """Each partition's values, and the positions of its rows."""
    if not partition_by:
        return [((), np.arange(rows.num_rows))]
    names = [f"value_{index}" for index in range(len(partition_by))]
    values = pl.DataFrame(rows.select(list(partition_by)).rename_columns(names))
    groups = values.with_row_index().group_by(names).agg("index")
    positions = np.split(groups["index"].explode().to_numpy(), groups["index"].list.len().cum_sum().to_numpy()[:-1])
    return zip(groups.select(names).rows(), positions, strict=True)


def _bundles(files: list[_File], group_rows: int) -> list[list[_File]]:
    """Small files together, up to a row group's worth; the largest first, so that the threads finish together."""
    bundles: list[list[_File]] = []
    room = 0
    for file in sorted(files, key=lambda file: -len(file.positions)):
        if len(file.positions) > room:
            bundles.append([])
            room = group_rows if len(file.positions) < group_rows // 16 else 0
        bundles[-1].append(file)
        room -= len(file.positions)
    return bundles


def _contents(bundle: list[_File], gather: Gather, group_rows: int) -> list[Iterable[pa.Table]]:
    """The row groups of each file. A large file's are gathered one at a time."""
    if len(bundle) > 1:
        return [[rows] for rows in gather.runs([file.positions for file in bundle])]
    return [map(gather.ascending, _shares(bundle[0].positions, group_rows))]


def _shares(positions: np.ndarray, most: int) -> list[np.ndarray]:
    return np.array_split(positions, -(-len(positions) // most))


def _as_text(schema: pa.Schema, names: Sequence[str]) -> pa.Schema:
    fields = (pa.field(field.name, pa.large_string()) if field.name in names else field for field in schema)
    return pa.schema(fields, schema.metadata)


def _encoding(schema: pa.Schema, key: Sequence[str] | None) -> dict[str, Any]:
    """The Parquet writer's options. Dictionaries double the time for numbers, and ranges add half to that for text."""
    texts = {field.name for field in schema if "string" in str(field.type) and not pa.types.is_nested(field.type)}
    ranged = [field.name for field in schema if key is None or field.name in key or field.name not in texts]
    return {
        # A dictionary column needs it to keep its levels' order.
        "use_dictionary": [field.name for field in schema if field.name in texts or pa.types.is_dictionary(field.type)],
        "dictionary_pagesize_limit": _DICTIONARY_BYTES,
        "write_statistics": ranged,
        "write_page_checksum": True,
    }


def _write_file(
    stream: pa.NativeFile,
    schema: pa.Schema,
    encoding: dict[str, Any],
    groups: Iterable[pa.Table],
    footer: dict[bytes, bytes],
) -> None:
    with pq.ParquetWriter(stream, schema, **encoding) as writer:
        for group in groups:
            writer.write_table(group)
        writer.add_key_value_metadata(footer)


def _our_files(folder: Location) -> list[Location]:
    """Those named for the run that `folder` is in. A ledger, or a renamed run, has only the footers to go by."""
    files = [file for file in folder.files() if file.name.endswith(".parquet") and not file.name.startswith(".")]
    named = re.compile(rf"{re.escape(PurePosixPath(folder.path).parent.name)}-[0-9_]+\.parquet")
    return [file for file in files if named.fullmatch(file.name)] or files


@lru_cache(1)  # every file of a run has the same
def _decoded(stored: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))


def _footers(folder: Location, columns: tuple[str, ...]) -> tuple[pa.Schema, list[tuple[Location, _RowGroups]]]:
    """The schema that was written, and each file with the ranges of `columns` in each of its row groups."""
    schema, footers = None, []
    for location in _our_files(folder):
        with opened(location) as file:
            if ours := (file.metadata.metadata or {}).get(_SCHEMA):
                schema = _decoded(ours)
                footers.append((location, _ranges(file, columns, schema, _folder_values(location, folder))))
    if schema is None:
        raise damaged(folder, "holds no published rows")
    return schema, footers


# Each part of a streamed table asks for its own keys, and a run's files never change. Enough for labels and ledger.
_indexed = lru_cache(8)(_footers)


def _ranges(file: pq.ParquetFile, columns: Sequence[str], schema: pa.Schema, in_folders: dict[str, str]) -> _RowGroups:
    groups: _RowGroups = [dict.fromkeys(columns) for _ in range(file.num_row_groups)]
    leaves = [file.schema.column(index).path for index in range(len(file.schema))] if columns else []
    for (number, ranges), column in product(enumerate(groups), columns):
        with suppress(ValueError, OverflowError):  # Python has no such value
            if column in in_folders:
                ranges[column] = (_folder_value(in_folders[column], schema.field(column).type).as_py(),) * 2
            elif leaves.count(column) == 1:
                statistics = file.metadata.row_group(number).column(leaves.index(column)).statistics
                ranges[column] = (statistics.min, statistics.max) if statistics and statistics.has_min_max else None
    return groups


def _may_overlap(ranges: dict[str, _Range], bounds: Sequence[Bound]) -> bool:
    for column, low, high in bounds:
        with suppress(TypeError, ValueError, OverflowError):  # a bound of another type proves nothing
            if (span := ranges[column]) and (
                (low is not None and span[1] < low) or (high is not None and span[0] > high)
            ):
                return False
    return True


def _folder_values(file: Location, folder: Location) -> dict[str, str]:
    names = file.path.removeprefix(folder.path).split("/")[:-1]
    return dict(name.split("=", 1) for name in names if "=" in name)


def _folder_value(text: str, kind: pa.DataType) -> pa.Scalar:
    return _as_type(pl.Series([unquote(text)]).to_arrow(), kind)[0]


def _read(file: pq.ParquetFile, groups: list[int], schema: pa.Schema, in_folders: dict[str, str]) -> pa.Table:
    rows = file.read_row_groups(groups, [name for name in schema.names if name not in in_folders])
    columns = [
        pa.repeat(_folder_value(in_folders[field.name], field.type), rows.num_rows)
        if field.name in in_folders
        else _as_type(rows[field.name], field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def _as_type(values: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """Undo what Parquet, or a folder's name, did to a type: it has no seconds, and dictionaries only of text."""
    if values.type == kind:
        return values
    if pa.types.is_dictionary(kind) and not pa.types.is_dictionary(values.type):
        values = values.cast(kind.value_type).dictionary_encode()
    return values.cast(kind)
