"""The current version of a Delta table, with its deletion vectors and column mapping applied."""

import os

import pyarrow as pa

from ..table.table import Table
from .files import SourceFile
from .request import Request, driver, reading


def read(request: Request, files: list[SourceFile]) -> Table:
    deltalake, location = driver("deltalake", "A Delta table", "delta"), files[0].location
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    options = {"aws_endpoint_url": endpoint, "aws_allow_http": "true"} if location.in_s3 and endpoint else None
    with reading(request.name, "a Delta table", deltalake.exceptions.DeltaError):
        table = deltalake.DeltaTable(str(location), storage_options=options)
        schema = request.choose(pa.schema(table.schema().to_arrow()))
        # One partition of work keeps the rows in the same order from run to run, and few of them in memory.
        batches = table.scan(schema.names, session_config={"datafusion.execution.target_partitions": 1})
        return request.collect(schema, pa.RecordBatchReader.from_stream(batches))
