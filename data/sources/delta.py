"""The current version of a Delta table, with its deletion vectors and column mapping applied."""

import pyarrow as pa

from ..aws import aws_settings
from ..table.table import Table
from .files import SourceFile
from .request import Request, driver, reading


def read(request: Request, files: list[SourceFile]) -> Table:
    deltalake, location = driver("deltalake", "A Delta table", "delta"), files[0].location
    options = aws_settings().delta_options(location.bucket) if location.in_s3 else None
    with reading(request.name, "a Delta table", deltalake.exceptions.DeltaError):
        table = deltalake.DeltaTable(str(location), storage_options=options)
        schema = request.choose(pa.schema(table.schema().to_arrow()))
        # One partition of work keeps the rows in the same order from run to run, and few of them in memory.
        batches = table.scan(schema.names, session_config={"datafusion.execution.target_partitions": 1})
        return request.collect(schema, pa.RecordBatchReader.from_stream(batches))
