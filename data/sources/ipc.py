"""Arrow IPC files and streams, also known as Feather."""

from collections.abc import Iterator

import pyarrow as pa

from ..table.table import Table
from .files import SourceFile
from .hive import partition_values, with_partition, with_partition_fields
from .request import Request, common_schema, reading


def read(request: Request, files: list[SourceFile]) -> Table:
    partition_schema, partitions = partition_values(files)
    stored = [_schema(file) for file in files]
    schema = request.choose(with_partition_fields(common_schema(request.name, stored), partition_schema))
    pieces = (
        with_partition(batch, partition)
        for file, own, partition in zip(files, stored, partitions, strict=True)
        for batch in _batches(file, [i for i, name in enumerate(own.names) if name in schema.names])
    )
    return request.collect(schema, pieces)


def _reader(content: pa.NativeFile, fields: list[int]) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
    is_file = content.read(6) == b"ARROW1"
    content.seek(0)
    options = pa.ipc.IpcReadOptions(included_fields=fields)  # none means all
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content, options=options)


def _schema(file: SourceFile) -> pa.Schema:
    with reading(file.name, "Arrow"), file.open() as content:
        return _reader(content, []).schema


def _batches(file: SourceFile, fields: list[int]) -> Iterator[pa.RecordBatch]:
    with reading(file.name, "Arrow"), file.open() as content:
        reader = _reader(content, fields)
        is_stream = isinstance(reader, pa.ipc.RecordBatchStreamReader)
        yield from reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
    file.require_unchanged()
