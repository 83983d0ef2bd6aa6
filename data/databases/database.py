"""What write-back needs from a database, and how DuckDB and PostgreSQL each give it."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from ...errors import InputError
from ...sql.text import identifier, literal, template
from .connections import MARK, connect_duckdb, connect_postgres, duckdb_memory, is_postgres

_LOCK_TIMEOUT = "60s"  # changing a table's columns waits for its readers, and new readers wait behind that


class Relation(NamedTuple):
    """A table or view. The fields after its name are None and empty if it does not exist yet."""

    schema: str
    name: str
    is_view: bool | None = None
    comment: str = ""
    definition: str = ""

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def exists(self) -> bool:
        return self.is_view is not None

    @property
    def is_ours(self) -> bool:
        return self.comment.startswith(MARK)

    @property
    def command(self) -> str | None:
        """The command whose rows it holds, if it is one of our tables."""
        found = re.match(rf"{MARK} (\w+),", self.comment)
        return found[1] if found else None


class Staged(NamedTuple):
    """A column of rows on their way in: the SQL that reads it, and the type that suits it."""

    value: str
    type: str


class Database(ABC):
    """An open transaction."""

    dialect: ClassVar[str]
    name_bytes: ClassVar[int]  # the longest name
    max_columns: ClassVar[int]
    binds_views: ClassVar[bool]  # whether a view is tied to columns when it is made, and not each time it is read

    def __init__(self, cursor: Any) -> None:
        self.cursor = cursor
        ((self.catalog, self.default_schema),) = self.query("SELECT current_database()::text, current_schema()::text")

    def execute(self, statement: str) -> None:
        self.cursor.execute(statement)

    def query(self, statement: str, *parameters: str) -> list[Any]:
        return self.cursor.execute(statement, parameters or None).fetchall()

    def relations(self, name: str = "", schema: str = "") -> list[Relation]:
        return [Relation(*row) for row in self.query(template(f"write_back/{self.dialect}_find.sql"), name, schema)]

    def find(self, *parts: str) -> Relation:
        """The relation of this [[database,] schema,] name, in any case, or the one that would be created."""
        *outer, name = parts
        if len(outer) == 2 and (catalog := outer.pop(0)).lower() != self.catalog.lower():
            raise InputError(f'{".".join(parts)} is in the database "{catalog}", not "{self.catalog}". Correct one.')
        schema = self.schema_named(outer[0]) if outer else ""
        found = self.relations(name, schema)
        return found[0] if found else Relation(schema or self.default_schema or "public", name)

    def schema_named(self, name: str) -> str:
        """The schema's name as the database spells it."""
        return next((schema for schema in self.schemas() if schema.lower() == name.lower()), name)

    def schemas(self) -> list[str]:
        query = "SELECT schema_name::text FROM information_schema.schemata WHERE catalog_name = current_database()"
        return [name for (name,) in self.query(query)]

    def search_path(self) -> list[str]:
        return self.query("SELECT current_schemas(false)::text[]")[0][0] or [self.default_schema]

    def sql_name(self, relation: Relation) -> str:
        return identifier(relation.schema, relation.name)

    def drop(self, relation: Relation) -> None:
        self.execute(f"DROP {'VIEW' if relation.is_view else 'TABLE'} {self.sql_name(relation)}")

    def comment(self, relation: Relation, text: str) -> None:
        self.execute(
            f"COMMENT ON {'VIEW' if relation.is_view else 'TABLE'} {self.sql_name(relation)} IS {literal(text)}"
        )

    def stored_name(self, column: str) -> str:
        """What the database would keep of a column's name."""
        return column.encode()[: self.name_bytes].decode(errors="ignore")

    @abstractmethod
    def compared_name(self, column: str) -> str:
        """A text that is equal for two names just when the database takes them for the same column."""

    @abstractmethod
    def columns(self, relation: Relation) -> dict[str, str]:
        """Each column's type, by name, in order."""

    @abstractmethod
    def stage(self, name: str, schema: pa.Schema) -> list[Staged]:
        """Make a place, `name`, through which rows of `schema` can come in."""

    @abstractmethod
    def insert(
        self, table: Relation, columns: Mapping[str, Staged], stage: str, schema: pa.Schema, rows: Iterable[pa.Table]
    ) -> None:
        """Add `rows` to `table`, holding one of them in memory at a time."""

    def _insert_staged(self, table: Relation, columns: Mapping[str, Staged], stage: str) -> None:
        values = ", ".join(f"CAST({value} AS {kind})" for value, kind in columns.values())
        names = ", ".join(map(identifier, columns))
        self.execute(f"INSERT INTO {self.sql_name(table)} ({names}) SELECT {values} FROM {stage}")

    @abstractmethod
    def grants(self, view: Relation) -> list[str]:
        """The statements that would restore a view's privileges."""

    @abstractmethod
    def await_other_writers(self) -> None: ...


class DuckDB(Database):
    dialect = "duckdb"
    name_bytes = max_columns = sys.maxsize
    binds_views = False

    def schema_named(self, name: str) -> str:
        """DuckDB also reads FILE.TABLE as a table in the default schema."""
        schema = super().schema_named(name)
        return self.default_schema if name == self.catalog and schema not in self.schemas() else schema

    def sql_name(self, relation: Relation) -> str:
        """Without the file's name if that is unambiguous, so that a view still works in a renamed copy."""
        ambiguous = relation.schema.lower() == self.catalog.lower()
        return identifier(*[self.catalog] * ambiguous, relation.schema, relation.name)

    def compared_name(self, column: str) -> str:
        return column.lower()

    def columns(self, relation: Relation) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.query(f"DESCRIBE {self.sql_name(relation)}")}

    def stage(self, name: str, schema: pa.Schema) -> list[Staged]:
        self.cursor.register(name, _stream(schema, []).read_all())
        described = self.query(f"DESCRIBE {name}")
        return [Staged(column, "VARCHAR" if kind == '"NULL"' else kind) for column, kind, *_ in described]

    def insert(
        self, table: Relation, columns: Mapping[str, Staged], stage: str, schema: pa.Schema, rows: Iterable[pa.Table]
    ) -> None:
        self.cursor.register(stage, _stream(schema, rows))
        self._insert_staged(table, columns, stage)

    def grants(self, view: Relation) -> list[str]:
        return []

    def await_other_writers(self) -> None:
        """The lock on the file has done that."""


class Postgres(Database):
    dialect = "postgres"
    name_bytes = 63
    binds_views = True
    max_columns = 900  # a row of more doubles may not fit in a page

    def compared_name(self, column: str) -> str:
        return self.stored_name(column)

    def columns(self, relation: Relation) -> dict[str, str]:
        return dict(self.query(template("write_back/postgres_columns.sql"), self.sql_name(relation)))

    def stage(self, name: str, schema: pa.Schema) -> list[Staged]:
        carriers = [_carrier(field.type) for field in schema]
        self.cursor.adbc_ingest(name, _stream(_carried(schema), []), temporary=True)
        columns = self.columns(Relation("pg_temp", name)).items()
        return [
            Staged(f"encode({column}, 'hex')" if (meant, kind) == ("uuid", "bytea") else column, meant or kind)
            for (column, kind), (_, meant) in zip(columns, carriers, strict=True)
        ]

    def insert(
        self, table: Relation, columns: Mapping[str, Staged], stage: str, schema: pa.Schema, rows: Iterable[pa.Table]
    ) -> None:
        """Straight in only if the types are the driver's own: appending to others stores garbage without a word."""
        sent = _carried(schema)
        rows = (piece if piece.schema.types == sent.types else piece.cast(sent) for piece in rows)
        if list(columns.values()) == list(self.columns(Relation("pg_temp", stage)).items()):
            stream = _stream(sent, rows, list(columns))
            self.cursor.adbc_ingest(table.name, stream, "append", db_schema_name=table.schema)
        else:
            self.cursor.adbc_ingest(stage, _stream(sent, rows), "append", temporary=True)
            self._insert_staged(table, columns, stage)

    def grants(self, view: Relation) -> list[str]:
        return [grant for (grant,) in self.query(template("write_back/postgres_grants.sql"), self.sql_name(view))]

    def await_other_writers(self) -> None:
        """Otherwise neither of two runs would delete the rows that the other is inserting."""
        self.query(f"SELECT pg_advisory_xact_lock(hashtext({literal(MARK)})) IS NULL")
        self.execute(f"SET LOCAL lock_timeout = {literal(_LOCK_TIMEOUT)}")


@contextmanager
def transaction(address: str, read_only: bool = False, memory_limit: int | None = None) -> Iterator[Database]:
    """Committed if the block ends without an error."""
    if is_postgres(address):
        with connect_postgres(address) as connection, connection.cursor() as cursor:
            yield Postgres(cursor)
            connection.commit()
    else:
        limit = memory_limit // 2 if memory_limit else None
        with connect_duckdb(address, read_only) as file, duckdb_memory(file, limit):
            file.execute("BEGIN")
            try:
                yield DuckDB(file)
            except BaseException:
                file.execute("ROLLBACK")  # a failed transaction would refuse to restore the memory setting
                raise
            file.execute("COMMIT")


def _stream(schema: pa.Schema, tables: Iterable[pa.Table], names: Sequence[str] = ()) -> pa.RecordBatchReader:
    """Its columns are `names`, or else c0, c1, …, which need no quotes."""
    names = names or [f"c{index}" for index in range(len(schema))]
    named = pa.schema(field.with_name(name).with_nullable(True) for name, field in zip(names, schema, strict=True))
    batches = (batch for table in tables for batch in table.to_batches())
    return pa.RecordBatchReader.from_batches(named, (pa.record_batch(rows.columns, named) for rows in batches))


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
    if pa.types.is_null(kind):
        return pa.large_string(), None
    return kind, None
