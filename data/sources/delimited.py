"""CSV and its relatives."""

import polars as pl

from ..table import Table
from .files import SourceFile
from .request import Request


def read(request: Request, files: list[SourceFile]) -> Table:
    rows = pl.concat(pl.read_csv(file.location.read_bytes(), infer_schema_length=None) for file in files).to_arrow()
    return request.collect(request.choose(rows.schema), [rows])
