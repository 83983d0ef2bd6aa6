"""A PostgreSQL server, through ADBC."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pyarrow as pa

from ...credentials import reveal
from ...errors import ClusterflowError, InputError, TransientError, missing_extra
from ...sql.text import identifier, template
from .database import Relation, Scan, ScanColumn, Staged
from .postgres_access import PostgresAccess

try:
    import adbc_driver_manager
    from adbc_driver_postgresql import dbapi
except ImportError:
    raise missing_extra("PostgreSQL", "postgres") from None

_CONNECT_SECONDS = 15  # libpq would wait for ever
# SQLSTATE classes: connection, deadlock or conflict, resources, lock not available, shutdown or cancellation, I/O.
_PASSING_STATES = ("08", "40", "53", "55P03", "57", "58")
# The driver gives no state while it connects, or once rows are flowing.
_PASSING_WORDS = re.compile(
    r"refused|timeout expired|timed out|unreachable|no route|temporary failure|closed the connection|connection reset"
    r"|starting up|shutting down|recovery mode|too many (clients|connections)|connection slots|terminating connection"
    r"|no connection to the server|is the server running|canceling statement|conflict with recovery|deadlock detected",
    re.IGNORECASE,
)
# The driver has an Arrow type for these and their arrays. It would send any other as the server's private bytes.
_NATIVE = re.compile(
    r"(boolean|smallint|integer|bigint|real|double precision|text|character( varying)?|bytea"
    r"|time without time zone|(?P<moment>date|timestamp with(out)? time zone))(\[\])?|interval|numeric\[\]"
)
_DECIMAL_DIGITS = 38  # the most that Polars and DuckDB hold
_UNMEASURED = pa.decimal256(76)  # stands for a decimal whose scale is not declared


class Postgres(PostgresAccess):
    dialect = "postgres"
    errors = (adbc_driver_manager.Error, OSError, pa.ArrowInvalid)
    name_bytes = 63
    max_columns = 900  # a row of more doubles may not fit in a page
    widenings = (("smallint", "integer", "bigint"), ("real", "double precision"), ("text", "character varying", "text"))

    @contextmanager
    def connect(self) -> Iterator[None]:
        # SQLAlchemy's spelling, postgresql+psycopg://, is the one that many users have at hand.
        url = re.sub(r"^\w+(\+\w+)?://", "postgresql://", reveal(self.address))
        url += f"{'&' if '?' in url else '?'}client_encoding=UTF8"
        url += "" if "connect_timeout=" in url else f"&connect_timeout={_CONNECT_SECONDS}"
        with dbapi.connect(url) as connection, connection.cursor() as self.cursor:
            if self.read_only:
                self.cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            else:  # a writer that has waited its turn must see what the one before it committed
                self.cursor.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            self.cursor.execute("SET LOCAL standard_conforming_strings = on")
            yield
            if not self.read_only:
                connection.commit()

    def cancel(self) -> None:
        self.cursor.adbc_cancel()

    def explain(self, error: Exception, message: str) -> ClusterflowError:
        state = getattr(error, "sqlstate", None)
        if state.startswith(_PASSING_STATES) if state else _PASSING_WORDS.search(message):
            return TransientError(f"{message} Check the server, then run again.")
        if "password" in str(error).lower():
            return InputError(f"{message} Give the right password in PGPASSWORD, or the whole URL as env:NAME.")
        return InputError(message)

    def schemas(self) -> dict[str, str]:
        return dict(self.query("SELECT nspname::text AS name, nspname::text FROM pg_namespace"))

    def columns(self, relation: Relation) -> dict[str, str]:
        return dict(self.query(template("catalogue/postgres_columns.sql"), self.sql_name(relation)))

    def lineage(self, relations: Sequence[Relation]) -> set[Relation]:
        ids = self.row_security_beneath(relations)
        return {relation for relation in self.relations() if relation.id in ids}

    def search_path_at(self, address: str) -> list[str] | None:
        identity = template("catalogue/postgres_identity.sql")
        cluster = "SELECT system_identifier FROM pg_control_system()"
        with Postgres(address, read_only=True) as other:
            ((name, may_ask, _, started),) = self.query(identity)
            ((other_name, other_may_ask, is_replica, other_started),) = other.query(identity)
            if may_ask and other_may_ask:
                same_cluster = self.query(cluster) == other.query(cluster)
            else:  # a replica cannot be told from ours, and to take it for ours is the safe mistake
                same_cluster = is_replica or started == other_started
            return other.search_path() if same_cluster and name == other_name else None

    def scan(self, source: Relation | str) -> Scan:
        declared: dict[str, str] = {}
        notes = []
        if isinstance(source, Relation):
            declared, table = self.columns(source), self.sql_name(source)
            if self.query("SELECT has_table_privilege($1, 'SELECT')", table) == [(False,)]:
                notes.append(f"This role may read only some columns of {source}. Any others were left out.")
            source = f"SELECT {', '.join(map(identifier, declared)) or '*'} FROM {table}"
        rows = f"({source.rstrip().rstrip(';')}\n) AS source"

        def select(values: str, with_rows: bool) -> pa.RecordBatchReader:
            statement = f"SELECT {values} FROM {rows}{'' if with_rows else ' LIMIT 0'}"
            return self.select(lambda: self.cursor.execute(statement).fetch_record_batch())

        names = select("*", False).read_all().column_names
        columns = {
            name: _column(identifier(name), type_, declared.get(name, ""))
            for name, type_ in zip(names, self._types(rows, len(names)), strict=True)
        }

        def measure(chosen: list[str]) -> dict[str, pa.DataType]:
            """The scale that undeclared decimals need, which costs a pass on the server."""
            values = {name: columns[name].value for name in chosen if columns[name].type == _UNMEASURED}
            asked = [f"ARRAY[max(scale({value}))::text, trunc(max(abs({value})))::text]" for value in values.values()]
            (extents,) = self.query(f"SELECT {', '.join(asked)} FROM {rows}") if asked else [()]
            return {name: _decimal(*extent) for name, extent in zip(values, extents, strict=True)}

        return Scan([(name, columns[name]) for name in names], select, measure, notes)

    def _types(self, rows: str, width: int) -> Sequence[str]:
        """Each column's type as the server names it. COALESCE turns a domain into the type beneath it."""
        places = [f"c{index}" for index in range(width)]
        asked = ", ".join(f"pg_typeof(COALESCE({place}, NULL))::text AS {place}" for place in places)
        empty = f"(SELECT * FROM {rows} LIMIT 0) AS no_rows({', '.join(places)})"
        return self.query(f"SELECT {asked} FROM (SELECT) AS one_row LEFT JOIN {empty} ON true")[0]

    def stage(self, name: str, schema: pa.Schema) -> list[Staged]:
        self.call(self.cursor.adbc_ingest, name, self.stream(_carried(schema), []), temporary=True)
        meanings = (_carrier(field.type)[1] for field in schema)
        return [
            Staged(f"encode({column}, 'hex')" if (meant, kind) == ("uuid", "bytea") else column, meant or kind)
            for (column, kind), meant in zip(self.columns(Relation("pg_temp", name)).items(), meanings, strict=True)
        ]

    def insert(
        self, table: Relation, columns: Mapping[str, Staged], stage: str, schema: pa.Schema, rows: Iterable[pa.Table]
    ) -> None:
        """Straight in only if the types are the driver's own: appending to others stores garbage without a word."""
        sent, ingest = _carried(schema), self.cursor.adbc_ingest
        rows = (piece if piece.schema.types == sent.types else piece.cast(sent) for piece in rows)
        if list(columns.values()) == list(self.columns(Relation("pg_temp", stage)).items()):
            self.call(ingest, table.name, self.stream(sent, rows, list(columns)), "append", db_schema_name=table.schema)
        else:
            self.call(ingest, stage, self.stream(sent, rows), "append", temporary=True)
            self.insert_staged(table, columns, stage)

    def view_columns(self, view: Relation) -> dict[str, str]:
        return self.columns(view)


def _column(name: str, type_: str, declared: str) -> ScanColumn:
    """How to read the column `name`. `declared` is its type with any precision, if it is a table's."""
    if type_ in ("numeric", "money"):
        digits = re.fullmatch(r"numeric\((\d+),(\d+)\)", declared)
        fits = digits and int(digits[2]) <= int(digits[1]) <= _DECIMAL_DIGITS
        meant = pa.decimal128(*map(int, digits.groups())) if digits and fits else _UNMEASURED
        return ScanColumn(f"NULLIF({name}::numeric, 'NaN')", meant)
    if type_ == "vector":
        return ScanColumn(f"{name}::real[]")
    if not (native := _NATIVE.fullmatch(type_)):
        return ScanColumn(f"{name}::text", pa.uuid() if type_ == "uuid" else None)
    if not type_.endswith("[]"):
        return ScanColumn(name, misfit=f"NOT isfinite({name})" if native["moment"] or type_ == "interval" else "")
    misfit = f"array_ndims({name}) > 1" + (f" OR {name} && '{{infinity,-infinity}}'" if native["moment"] else "")
    return ScanColumn(f"{name}::double precision[]" if type_ == "numeric[]" else name, misfit=misfit)


def _decimal(scale: str | None, largest: str | None) -> pa.DataType:
    fits = largest != "Infinity" and int(scale or 0) + len((largest or "").lstrip("0")) <= _DECIMAL_DIGITS
    return pa.decimal128(_DECIMAL_DIGITS, int(scale or 0)) if fits else pa.float64()


def _carried(schema: pa.Schema) -> pa.Schema:
    return pa.schema((field.name, _carrier(field.type)[0]) for field in schema)


def _carrier(kind: pa.DataType) -> tuple[pa.DataType, str | None]:
    """A type in which the driver sends these values exactly, and PostgreSQL's type for them if it is another."""
    if isinstance(kind, pa.UuidType):
        return kind.storage_type, "uuid"
    if isinstance(kind, pa.BaseExtensionType):
        return _carrier(kind.storage_type)[0], "numeric" if getattr(kind, "type_name", "") == "numeric" else None
    if pa.types.is_dictionary(kind):
        return _carrier(kind.value_type)
    if pa.types.is_decimal(kind) or kind == pa.uint64():
        return pa.large_string(), "numeric"
    return pa.large_string() if pa.types.is_null(kind) else kind, None
