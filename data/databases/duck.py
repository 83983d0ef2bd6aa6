"""A DuckDB file."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ...clustering.jit.threads import thread_count
from ...credentials import has_password, reveal
from ...errors import ClusterflowError, InputError, TransientError
from ...sql.text import identifier, literal
from .database import Database, Relation, Scan, ScanColumn, Staged, mentions

LOCK_SECONDS = 10.0  # outlasts another job's brief connection; a person's open session will not end by waiting
_LEAST_MEMORY = 2**28  # it needs about this much to scan wide rows
_BATCH_ROWS = 2**16
_LOCKED = re.compile(r"set lock|Conflicting lock|being used by another process|already open in")
_HELD_HERE = re.compile(r"different configuration|Unique file handle conflict")
# DuckDB opens an existing data file as a view in memory, so what was written there would vanish.
_NOT_DATABASES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx", ".sqlite")
_AS_TEXT = ("BIT", "BIGNUM", "VARINT", "TIME WITH TIME ZONE")  # Arrow would get private bytes, or lose the offset
_MOMENT = re.compile(r"(DATE|TIMESTAMP[A-Z_ ]*)(?P<list>\[\d*\])?")


class DuckDB(Database):
    dialect = "duckdb"
    errors = (duckdb.Error,)
    widenings = (("TINYINT", "SMALLINT", "INTEGER", "BIGINT"), ("FLOAT", "DOUBLE"))

    @classmethod
    def is_new(cls, address: str) -> bool:
        path = database_file(address)
        like_a_url = "://" in (text := reveal(address)) or has_password(text) or path.name == ":memory:"
        if like_a_url or "=" in path.name or path.is_dir() or path.suffix.lower() in _NOT_DATABASES:
            raise InputError(f"--write-to {address} is not a database. Give a .duckdb file or a postgresql:// URL.")
        nearest = next(place for place in (path, *path.parents) if place.exists())
        if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
            raise InputError(
                f"Cannot write to {nearest}, for --write-to. Check its permissions, or choose another place."
            )
        return nearest != path

    @contextmanager
    def connect(self) -> Iterator[None]:
        limits: dict[str, Any] = {"threads": thread_count()}
        if self.memory_limit:  # it would cache what it scans, up to most of the machine
            limits["memory_limit"] = f"{max(_LEAST_MEMORY, self.memory_limit)} bytes"
        with self._open() as self.cursor, ExitStack() as settings:
            for name, value in limits.items():  # any other connection of this process to the file shares them
                ((before,),) = self.cursor.execute(f"SELECT current_setting('{name}')").fetchall()
                self.cursor.execute(f"SET {name} = {literal(value)}")
                settings.callback(self.cursor.execute, f"SET {name} = {literal(before)}")
            self.cursor.execute("SET TimeZone = 'UTC'; BEGIN")
            try:
                yield
            except BaseException:
                self.cursor.execute("ROLLBACK")  # a failed transaction would refuse to restore the settings
                raise
            self.cursor.execute("COMMIT")

    def _open(self) -> duckdb.DuckDBPyConnection:
        path = reveal(self.address)
        settings: dict[str, Any] = {"autoinstall_known_extensions": False}
        if path != ":memory:":
            path = str(database_file(self.address))
            settings["storage_compatibility_version"] = "v1.0.0"
            if not self.read_only:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                return duckdb.connect(path, read_only=self.read_only, config=settings)
            except duckdb.Error as error:
                if _HELD_HERE.search(str(error)):
                    # A notebook's own connection, say. DuckDB shares the file only with one of the same settings.
                    for mode in {self.read_only, False}:
                        with suppress(duckdb.ConnectionException):
                            return duckdb.connect(path, read_only=mode)
                elif not _LOCKED.search(str(error)):
                    raise
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    def cancel(self) -> None:
        self.cursor.interrupt()

    def explain(self, error: Exception, message: str) -> ClusterflowError:
        if isinstance(error, duckdb.OutOfMemoryException):
            return ClusterflowError(f"{message} Raise --memory-limit.")
        if _HELD_HERE.search(message):
            return InputError(f"{self.address} is already open in this process. Close that connection first.")
        if _LOCKED.search(message):
            return TransientError(
                f"{self.address} is locked by another program. Close it there and run again. ({error})"
            )
        if isinstance(error, duckdb.TransactionException) or "No space left" in message:
            return TransientError(f"{message} Run again once that has passed.")
        return InputError(message)

    def schemas(self) -> dict[str, str]:
        """DuckDB also reads FILE.TABLE as a table in the default schema."""
        listed = self.query("SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()")
        return {self.catalog: self.default_schema} | {name: name for (name,) in listed}

    def columns(self, relation: Relation) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.query(f"DESCRIBE {self.sql_name(relation)}")}

    def lineage(self, relations: Sequence[Relation]) -> set[Relation]:
        """DuckDB records no dependencies of views, so this goes by the names in their text."""
        listed = self.query("SELECT schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal")
        definitions, others = {(schema, name): sql for schema, name, sql in listed}, set(self.relations())
        found, added = set(), set(relations)
        while added:
            found |= added
            text = "\n".join(definitions.get((view.schema, view.name), "") for view in added)
            added = {other for other in others - found if mentions(text, other.name)}
        return found

    def search_path_at(self, address: str) -> list[str] | None:
        return self.search_path() if database_file(address).samefile(database_file(self.address)) else None

    def sql_name(self, relation: Relation) -> str:
        """Without the file's name if that is unambiguous, so that a view still works in a renamed copy."""
        ambiguous = relation.schema.lower() == self.catalog.lower()
        return identifier(*[self.catalog] * ambiguous, relation.schema, relation.name)

    def compared_name(self, column: str) -> str:
        return column.lower()

    def scan(self, source: Relation | str) -> Scan:
        if isinstance(source, Relation):
            source = f"FROM {self.sql_name(source)}"
        elif [statement.type for statement in self.cursor.extract_statements(source)] != [duckdb.StatementType.SELECT]:
            raise InputError("--query must be one SELECT. Run any other statement in the database first.")
        return scan_relation(self.call(self.cursor.sql, source), self.select)

    def stage(self, name: str, schema: pa.Schema) -> list[Staged]:
        self.cursor.register(name, self.stream(schema, []).read_all())
        described = self.query(f"DESCRIBE {name}")
        return [Staged(column, "VARCHAR" if kind == '"NULL"' else kind) for column, kind, *_ in described]

    def insert(
        self, table: Relation, columns: Mapping[str, Staged], stage: str, schema: pa.Schema, rows: Iterable[pa.Table]
    ) -> None:
        self.cursor.register(stage, self.stream(schema, rows))
        self.insert_staged(table, columns, stage)


def database_file(address: str) -> Path:
    """Absolute, so that a prefix such as md: is part of a file's name and never a service to call."""
    return Path(os.path.expanduser(reveal(address))).absolute()  # Path.expanduser raises for ~nobody


def scan_relation(relation: duckdb.DuckDBPyRelation, start: Callable[..., Any] = lambda execute: execute()) -> Scan:
    """The scan of any relation, such as one from a caller's own connection. `start` is as `Database.select`."""

    def select(values: str, with_rows: bool) -> pa.RecordBatchReader:
        rows = relation.project(values)
        return start(lambda: (rows if with_rows else rows.limit(0)).to_arrow_reader(_BATCH_ROWS))

    described = zip(relation.columns, map(str, relation.types), strict=True)
    return Scan([(name, _column(identifier(name), type_)) for name, type_ in described], select)


def _column(name: str, type_: str) -> ScanColumn:
    if moment := _MOMENT.fullmatch(type_):
        ends = [f"isinf(list_{end}({name}))" for end in ("min", "max")] if moment["list"] else [f"isinf({name})"]
        return ScanColumn(name, misfit=" OR ".join(ends))
    return ScanColumn(f"{name}::VARCHAR" if type_ in _AS_TEXT else name, pa.uuid() if type_ == "UUID" else None)
