"""Rows as Parquet files in hive folders (`cluster=3/FILE.parquet`) that DuckDB, Polars, PyArrow and pandas all read."""

import base64
import datetime
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..clustering.threads import parallel_map
from ..errors import InputError
from .gather import Gather
from .location import Location

MAX_PARTITIONS = 10_000  # beyond it readers spend their time listing folders
_ROW_GROUP_BYTES = 16 << 20  # what a thread gathers at a time
_FILE_BYTES = 128 << 20  # a larger partition is several files, so that threads share it and a reader holds little
_NAME_BYTES = 255  # the longest folder name on common file systems
_SCHEMA = b"clusterflow:schema"  # in each footer: every column, those that the folders hold included

# The readers decode values but differ on names, and PyArrow skips folders that start with _ or a dot.
_UNSAFE_NAME = re.compile(r"^[_.]|[/\\?=\x00-\x1f]|%[0-9a-fA-F]{2}|^$")
# Text that some reader takes for a number, a boolean, a date or a time, if the whole column is like it.
_LOOKS_TYPED = re.compile(
    r"""[-+]?( (\d+\.?\d*|\.\d+)(e[-+]?\d+)? | 0x[\da-f]+ | 0b[01]+ | inf(inity)? | nan ) | true | false | epoch
    | \d+[-/.\ ]\d+[-/.\ ]\d+([T\ ].*)? | \d+:\d+[\d:.]*""",
    re.IGNORECASE | re.VERBOSE,
)

Bounds = tuple[str, Any, Any]


class _File(NamedTuple):
    location: Location
    positions: np.ndarray  # of its rows, ascending


def check_partition_values(column: str, values: Iterable[Any]) -> None:
    """Refuse a partition column unless every reader gets each of its distinct `values` back from a folder's name."""
    distinct = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
    if fault := _fault(column, distinct):
        raise InputError(f'Cannot partition by "{column}": {fault}. Change that, or --partition-by another column.')


def write_partitions(rows: pa.Table, folder: Location, partition_by: Sequence[str], file_name: str) -> None:
    """Write `rows`, in their order, to `file_name` in each partition's folder. Calling again replaces the same files.

    A large partition continues in STEM_0001.parquet and so on. Local files are on the disk when this returns.
    """
    if not rows.num_rows:
        return
    gather = Gather(rows.drop_columns(list(partition_by)))
    _check_types(gather.schema)
    row_bytes = max(1, rows.nbytes // rows.num_rows)
    group_rows, file_rows = max(1, _ROW_GROUP_BYTES // row_bytes), max(1, _FILE_BYTES // row_bytes)
    files = list(_files(rows, folder, partition_by, file_name, file_rows))
    footer = {_SCHEMA: base64.b64encode(rows.schema.remove_metadata().serialize())}

    def write(bundle: list[_File]) -> None:
        if len(bundle) > 1:
            for file, piece in zip(bundle, gather.runs([file.positions for file in bundle]), strict=True):
                _write_file(file.location, gather.schema, [piece], footer)
        else:
            location, positions = bundle[0]
            groups = np.array_split(positions, -(-len(positions) // group_rows))
            _write_file(location, gather.schema, map(gather.ascending, groups), footer)

    parallel_map(write, _bundles(files, group_rows))
    if not folder.in_s3 and os.name == "posix":
        folders = {path for file in files for path in Path(file.location.path).parents[: len(partition_by) + 1]}
        parallel_map(_sync, sorted(folders))


def read_partitions(
    folder: Location, columns: Sequence[str] | None = None, bounds: Bounds | None = None
) -> Iterator[pa.Table]:
    """The rows that were written, a file at a time, in their own types; at least one table, which may be empty.

    With `bounds`, (column, low, high), row groups that hold no value in that closed range may be left out.
    """
    files = [file for file in folder.files() if file.name.endswith(".parquet") and not file.name.startswith(".")]
    schema, found = None, False
    for location in files:
        try:
            with location.open() as stream:
                file = pq.ParquetFile(stream)
                if not (stored := (file.metadata.metadata or {}).get(_SCHEMA)):
                    continue
                schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
                schema = schema if columns is None else pa.schema(map(schema.field, columns))
                if groups := _row_groups(file, bounds):
                    found = True
                    yield _read(file, groups, schema, location.path.removeprefix(folder.path))
        except pa.ArrowInvalid as error:
            raise InputError(f"{location} is damaged: {error} Restore it, roll back, or pass --fresh.") from None
    if schema is None:
        raise InputError(f"{folder} holds no published rows. Restore it, roll back, or pass --fresh.")
    if not found:
        yield pa.Table.from_batches([], schema)


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _folder_name(column: str, value: Any) -> str:
    return f"{column}={quote(_text(value), safe='')}"


def _fault(column: str, values: list[Any]) -> str | None:
    if _UNSAFE_NAME.search(column):
        return "a folder's name cannot start with _ or a dot, or hold any of / \\ ? = %"
    if len(values) > MAX_PARTITIONS:
        return f"it has more than {MAX_PARTITIONS:,} distinct values, and each would be a folder"
    seen: dict[str, Any] = {}
    for value in values:
        if value is None or value in ("", "__HIVE_DEFAULT_PARTITION__"):
            return "it has null or empty values, which not every reader gets back from a folder's name"
        if not isinstance(value, str | int | datetime.date) or isinstance(value, datetime.datetime):
            return f"a folder's name holds only text, whole numbers, booleans and dates exactly, not {value}"
        name = _folder_name(column, value)
        if len(name.encode()) > _NAME_BYTES:
            return f'the value "{value[:40] if isinstance(value, str) else value}…" is too long for a folder\'s name'
        # macOS ignores case, and Windows also a final dot.
        if (other := seen.setdefault(name.lower().rstrip("."), value)) != value:
            return f'"{other}" and "{value}" would share one folder on some file systems'
    texts = [_text(value) for value in values]
    changed = next((text for text in texts if not _survives_typing(text)), None)
    if changed is not None and all(_LOOKS_TYPED.fullmatch(text.strip()) for text in texts):
        return f'readers guess the type from the folders\' names, and would not all give "{changed}" back as it is'
    return None


def _survives_typing(text: str) -> bool:
    """Whether a reader that converts `text` gets a value that is still spelt that way."""
    if re.fullmatch(r"0|-?[1-9]\d*", text):
        return -(2**63) <= int(text) < 2**63
    return bool(re.fullmatch(r"true|false|[1-9]\d{3}-\d\d-\d\d", text))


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
    stem, suffix = os.path.splitext(file_name)  # noqa: PTH122
    for values, positions in _partitions(rows, partition_by):
        home = folder
        for column, value in zip(partition_by, values, strict=True):
            home /= _folder_name(column, value)
        for number, share in enumerate(np.array_split(positions, -(-len(positions) // file_rows))):
            yield _File(home / (f"{stem}_{number:04}{suffix}" if number else file_name), share)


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


def _write_file(location: Location, schema: pa.Schema, groups: Iterable[pa.Table], footer: dict[bytes, bytes]) -> None:
    # Dictionary encoding doubles the time for numbers. A dictionary column needs it to keep its levels' order.
    encoded = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    with location.create() as stream, pq.ParquetWriter(stream, schema, use_dictionary=encoded) as writer:
        for group in groups:
            writer.write_table(group)
        writer.add_key_value_metadata(footer)
    if not location.in_s3:
        _sync(Path(location.path))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _row_groups(file: pq.ParquetFile, bounds: Bounds | None) -> list[int]:
    groups = range(file.num_row_groups)
    leaves = [file.schema.column(index).path for index in range(len(file.schema))] if bounds else []
    if bounds is None or leaves.count(bounds[0]) != 1:
        return list(groups)
    column, low, high = bounds

    def may_hold(group: int) -> bool:
        statistics = file.metadata.row_group(group).column(leaves.index(column)).statistics
        try:
            return not (statistics and statistics.has_min_max and (statistics.max < low or statistics.min > high))
        except (TypeError, ValueError, OverflowError):  # the bounds are of another type, which proves nothing
            return True

    return list(filter(may_hold, groups))


def _read(file: pq.ParquetFile, groups: list[int], schema: pa.Schema, path: str) -> pa.Table:
    in_folders = dict(folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    rows = file.read_row_groups(groups, [name for name in schema.names if name not in in_folders])
    columns = [
        pa.repeat(_as_type(pl.Series([unquote(in_folders[field.name])]).to_arrow(), field.type)[0], rows.num_rows)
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
