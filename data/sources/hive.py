"""Columns whose values are in folder names, as in `year=2024/region=EU/`."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import pyarrow as pa

from .files import SourceFile

Rows = TypeVar("Rows", pa.Table, pa.RecordBatch)


def partition_values(files: Sequence[SourceFile]) -> tuple[pa.Schema, list[dict[str, pa.Scalar]]]:
    """The partition columns, and each file's values for them."""
    spelled = [file.partition for file in files]
    names = dict.fromkeys(name for partition in spelled for name in partition)
    columns = {name: _typed([partition.get(name) for partition in spelled]) for name in names}
    schema = pa.schema([(name, values.type) for name, values in columns.items()])
    return schema, [{name: values[i] for name, values in columns.items()} for i in range(len(files))]


def with_partition_fields(stored: pa.Schema, partition_schema: pa.Schema) -> pa.Schema:
    return pa.schema([*stored, *(field for field in partition_schema if field.name not in stored.names)])


def with_partition(rows: Rows, partition: Mapping[str, pa.Scalar]) -> Rows:
    """`rows` with a constant column for each partition value that the file does not hold itself."""
    for name, value in partition.items():
        if name not in rows.column_names:
            rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
    return rows


def _typed(spelled: list[str | None]) -> pa.Array:
    """The first type that spells every value the same way again, so that 007 and 7 stay apart."""
    text = pa.array(spelled, pa.string())
    for type_ in (pa.int64(), pa.date32(), pa.bool_(), pa.float64()):
        try:
            values = text.cast(type_)
        except pa.ArrowInvalid:
            continue
        if spelled in (values.cast(pa.string()).to_pylist(), [v if v is None else str(v) for v in values.to_pylist()]):
            return values
    return text
