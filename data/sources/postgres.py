"""A table, view or query in PostgreSQL, read in one read-only snapshot."""

import re
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ...sql.text import identifier, literal
from ..databases.connections import connect_postgres
from ..table.table import Table
from .relations import candidates, find_table, restored, storable
from .request import Request, require_distinct

_TABLES = """
    SELECT nspname::text, relname::text, obj_description(pg_class.oid, 'pg_class')
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)' ORDER BY 1, 2"""
_DECLARED = (
    "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = {table}::regclass"
)
# The driver has an Arrow type for these and their arrays. It would send any other as the server's private bytes.
_NATIVE = re.compile(
    r"(boolean|smallint|integer|bigint|real|double precision|text|character( varying)?|bytea|date"
    r"|time without time zone|timestamp with(out)? time zone)(\[\])?|interval"
)
_DECIMAL_DIGITS = 38  # the most that Polars and DuckDB hold


def read(request: Request, address: str) -> Table:
    job = request.job
    with connect_postgres(address) as connection, connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        if job.query is None:
            [(search_path,)] = _rows(cursor, "SELECT current_schemas(false)::text[]")
            table = find_table(request.name, job.table, candidates(_rows(cursor, _TABLES), job.table), search_path)
            source, request = identifier(*table), replace(request, name=table[1])
            declared = dict(_rows(cursor, _DECLARED.format(table=literal(source))))
        else:
            source, request, declared = f"({job.query.rstrip().rstrip(';')}\n)", replace(request, name="the query"), {}
        try:
            return _read(request, cursor, f"{source} AS source", declared)
        except pa.ArrowInvalid as error:  # how the server's errors arrive once rows are flowing
            raise OSError(str(error)) from None


def _read(request: Request, cursor: Any, source: str, declared: dict[str, str]) -> Table:
    types = _column_types(request.name, cursor, source)
    selected = {name: _expression(identifier(name), type_) for name, type_ in types.items()}

    def select(names: list[str]) -> str:
        return f"SELECT {', '.join(f'{selected[name]} AS {identifier(name)}' for name in names)} FROM {source}"

    sent = storable(cursor.execute(f"{select(list(types))} LIMIT 0").fetch_arrow_table().schema)
    meant = {"uuid": pa.uuid(), "numeric": pa.decimal128(_DECIMAL_DIGITS), "money": pa.decimal128(_DECIMAL_DIGITS)}
    schema = request.choose(pa.schema([(f.name, meant.get(types[f.name], f.type)) for f in sent]))
    decimals = {f.name: selected[f.name] for f in schema if pa.types.is_decimal(f.type)}
    exact = _decimal_types(cursor, source, decimals, declared, request.job.key)
    schema = pa.schema([(f.name, exact.get(f.name, f.type)) for f in schema])
    batches = cursor.execute(select(schema.names)).fetch_record_batch()
    return request.collect(schema, (restored(_unwrapped(batch), schema) for batch in batches))


def _rows(cursor: Any, query: str) -> list[tuple]:
    return cursor.execute(query).fetchall()


def _column_types(place: str, cursor: Any, source: str) -> dict[str, str]:
    """Each column's type as the server names it. COALESCE turns a domain into the type beneath it."""
    empty = f"SELECT * FROM {source} LIMIT 0"
    names = cursor.execute(empty).fetch_arrow_table().column_names
    require_distinct(place, names)
    asked = ", ".join(f"pg_typeof(COALESCE(no_rows.{identifier(name)}, NULL))::text" for name in names)
    [types] = _rows(cursor, f"SELECT {asked} FROM (SELECT) AS one_row LEFT JOIN ({empty}) AS no_rows ON true")
    return dict(zip(names, types, strict=True))


def _expression(column: str, type_: str) -> str:
    if type_ in ("numeric", "money"):
        return f"NULLIF({column}::numeric, 'NaN')"
    if type_ in ("numeric[]", "vector"):
        return f"{column}::{'real' if type_ == 'vector' else 'double precision'}[]"
    return column if _NATIVE.fullmatch(type_) else f"{column}::text"


def _decimal_types(
    cursor: Any, source: str, columns: dict[str, str], declared: dict[str, str], key: tuple[str, ...]
) -> dict[str, pa.DataType]:
    """The declared precision and scale, or else those that the values need, which costs a pass on the server."""
    types = {}
    for name in columns:
        digits = re.fullmatch(r"numeric\((\d+),(\d+)\)", declared.get(name, ""))
        if digits and int(digits[2]) <= int(digits[1]) <= _DECIMAL_DIGITS:
            types[name] = pa.decimal128(int(digits[1]), int(digits[2]))
    if unknown := [name for name in columns if name not in types]:
        asked = ", ".join(
            f"ARRAY[max(scale({columns[n]}))::text, trunc(max(abs({columns[n]})))::text]" for n in unknown
        )
        [extents] = _rows(cursor, f"SELECT {asked} FROM {source}")
        for name, (scale, largest) in zip(unknown, extents, strict=True):
            fits = largest != "Infinity" and int(scale or 0) + len((largest or "").lstrip("0")) <= _DECIMAL_DIGITS
            too_wide = pa.string() if name in key else pa.float64()
            types[name] = pa.decimal128(_DECIMAL_DIGITS, int(scale or 0)) if fits else too_wide
    return types


def _unwrapped(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The driver sends NUMERIC as text inside an extension type."""
    return pa.record_batch([getattr(column, "storage", column) for column in batch.columns], batch.column_names)
