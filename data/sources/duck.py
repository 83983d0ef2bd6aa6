"""A DuckDB file, which is opened read-only; or a relation from DuckDB's Python API."""

import duckdb

from ...errors import InputError
from ..databases.duck import scan_relation
from ..table.table import Table
from . import database
from .files import SourceFile
from .request import Request, reading


def read(request: Request, files: list[SourceFile]) -> Table:
    location = files[0].location
    with reading(request.name, "DuckDB"):
        with location.open() as content:
            if location.in_s3 or content.read(12)[8:] != b"DUCK":
                raise InputError(f"{location} is not a DuckDB file on this machine. Copy one here, or export Parquet.")
        return database.read(request, location.path)


def from_relation(request: Request, relation: duckdb.DuckDBPyRelation) -> Table:
    """Read once only, because a relation may stand on a stream."""
    with reading(request.name, "a DuckDB result", duckdb.Error):
        return database.read_scan(request, scan_relation(relation))
