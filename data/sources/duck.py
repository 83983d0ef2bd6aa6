"""A table, view or query in a DuckDB file, which is opened read-only; or a relation from the Python API."""

from dataclasses import replace

import duckdb
import pyarrow as pa

from ...errors import InputError
from ...sql.text import identifier
from ..databases.connections import connect_duckdb, duckdb_memory
from ..table.table import Table
from .files import SourceFile
from .relations import candidates, find_table, restored, storable
from .request import BATCH_ROWS, Request, reading, require_distinct

_TABLES = (
    "SELECT table_schema, table_name, table_comment FROM information_schema.tables "
    "WHERE table_catalog = current_database() ORDER BY ALL"
)
_AS_TEXT = ("BIT", "BIGNUM", "TIME WITH TIME ZONE")  # Arrow would get private bytes, or lose the offset


def read(request: Request, files: list[SourceFile]) -> Table:
    job, location = request.job, files[0].location
    with reading(request.name, "DuckDB"), location.open() as content:
        if location.in_s3 or content.read(12)[8:] != b"DUCK":
            raise InputError(f"{location} is not a DuckDB file on this machine. Copy one here, or export Parquet.")
    limit = request.scratch.hold_bytes if job.memory_limit else None
    with connect_duckdb(location.path, read_only=True) as connection, duckdb_memory(connection, limit):
        connection.execute("SET TimeZone = 'UTC'")
        if job.query is None:
            tables = candidates(connection.execute(_TABLES).fetchall(), job.table)
            table = find_table(request.name, job.table, tables, ["main"])
            return from_relation(replace(request, name=table[1]), connection.sql(f"FROM {identifier(*table)}"))
        if [statement.type for statement in connection.extract_statements(job.query)] != [duckdb.StatementType.SELECT]:
            raise InputError("--query must be one SELECT. Run any other statement in the database first.")
        return from_relation(replace(request, name="the query"), connection.sql(job.query))


def from_relation(request: Request, relation: duckdb.DuckDBPyRelation) -> Table:
    require_distinct(request.name, relation.columns)
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))

    def select(names: list[str]) -> duckdb.DuckDBPyRelation:
        casts = ("::VARCHAR" if types[name] in _AS_TEXT else "" for name in names)
        return relation.project(
            ", ".join(f"{q}{cast} AS {q}" for q, cast in zip(map(identifier, names), casts, strict=True))
        )

    with reading(request.name, "a DuckDB result", duckdb.Error):
        sent = storable(select(relation.columns).limit(0).to_arrow_table().schema)
        schema = request.choose(pa.schema([f.with_type(pa.uuid()) if types[f.name] == "UUID" else f for f in sent]))
        batches = select(schema.names).to_arrow_reader(BATCH_ROWS)
        return request.collect(schema, (restored(batch, schema) for batch in batches))
