"""What clusterflow needs from a database: its catalogue, its rows, and somewhere to write labels."""

import hashlib
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import copy_context
from importlib import import_module
from itertools import takewhile
from types import TracebackType
from typing import Any, ClassVar, NamedTuple, Self

import pyarrow as pa

from ...credentials import redact, reveal, scrub
from ...errors import ClusterflowError
from ...sql.text import identifier, literal, template

MARK = "Written by clusterflow"  # how the comment on each of our tables and views starts
# Each server's URL scheme, with the module here and the class that speak to it. Any other address is a DuckDB file.
_SERVERS = {r"postgres(ql)?(\+\w+)?": ("postgres", "Postgres")}
_POLL_SECONDS = 0.2  # a wait with no limit does not end for Ctrl-C on every system


class Relation(NamedTuple):
    """A table or view. It has only a name if it does not exist yet."""

    schema: str
    name: str
    kind: str = ""  # as DROP would say it: TABLE, VIEW, …
    comment: str = ""
    id: int = 0  # tells it from a successor of the same name, where views do too

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def exists(self) -> bool:
        return bool(self.kind)

    @property
    def is_ours(self) -> bool:
        """Whether clusterflow created it, from whichever folder."""
        return self.comment.startswith(MARK)


class ScanColumn(NamedTuple):
    """How to read one column of a source."""

    value: str  # SQL
    type: pa.DataType | None = None  # what it means, if the driver sends it as something else
    misfit: str = ""  # an SQL condition for the values that Arrow cannot hold


class Scan(NamedTuple):
    """A source that is ready to be read."""

    columns: list[tuple[str, ScanColumn]]  # with their names, which a query may repeat
    select: Callable[[str, bool], pa.RecordBatchReader]  # the rows of a select list or, given False, none of them
    measure: Callable[[list[str]], dict[str, pa.DataType]] = lambda names: {}  # types that only the values can settle
    notes: Sequence[str] = ()


class Staged(NamedTuple):
    """A column of rows on their way in: the SQL that reads it, and the type that suits it."""

    value: str
    type: str


class Database(ABC):
    """One transaction, for a `with` block. It commits if the block ends well.

    The driver's errors come out explained. They are not chained, because they may quote a password.
    """

    dialect: ClassVar[str]  # the prefix of its files in sql/
    errors: ClassVar[tuple[type[Exception], ...]]  # the driver's
    name_bytes: ClassVar[int] = sys.maxsize  # the longest name
    max_columns: ClassVar[int] = sys.maxsize
    widenings: ClassVar[tuple[tuple[str, ...], ...]] = ()  # types, each of which holds all the values of those before

    cursor: Any  # the driver's, as the DB-API has it

    def __init__(self, address: str, read_only: bool = False, memory_limit: int | None = None) -> None:
        self.address, self.read_only, self.memory_limit = address, read_only, memory_limit
        self._stack = ExitStack()
        self._interrupted = False
        self._stream_error: Exception | None = None

    def __enter__(self) -> Self:
        try:
            self._stack.enter_context(self.connect())
            self._thread = self._stack.enter_context(ThreadPoolExecutor(1))
            ((self.catalog, self.default_schema),) = self.query("SELECT current_database(), current_schema()")
        except BaseException as error:
            self.__exit__(type(error), error, error.__traceback__)
            raise
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            self._stack.__exit__(kind, error, traceback)
        except self.errors as failure:
            error = error or failure
        if isinstance(error, self.errors):
            text = re.split(r"\n\s*LINE \d+:|\n?Query was:", scrub(str(error)))[0]  # without the echoed statement
            text = " ".join(re.sub(r"^[A-Z_]+: (\[libpq\] )?", "", text).split()).rstrip(".")
            message = f"{redact(self.address)}: {text}{'' if text.endswith(('?', '!')) else '.'}"
            try:
                raise self._stream_error or self.explain(error, message) from None
            except Exception as explained:
                explained.__context__ = None
                raise

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Call the driver in another thread. In this one it would swallow Ctrl-C, or pass it off as its own error."""
        future = self._thread.submit(copy_context().run, function, *arguments, **keywords)
        try:
            while wait([future], _POLL_SECONDS).not_done:
                pass
            return future.result()
        finally:
            while not future.done():
                self._interrupted = True
                self.cancel()
                wait([future], _POLL_SECONDS)

    def execute(self, *statements: str) -> None:
        for statement in statements:
            self.call(self.cursor.execute, statement)

    def query(self, statement: str, *parameters: str) -> list[Any]:
        return self.call(lambda: self.cursor.execute(statement, parameters or None).fetchall())

    # The connection

    @classmethod
    def is_new(cls, address: str) -> bool:
        """Whether writing to `address` would create the database. Refuses an address that cannot be written."""
        return False

    @abstractmethod
    def connect(self) -> AbstractContextManager[None]:
        """Set `cursor`, in a transaction that commits if the block ends well."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the statement that another thread is running."""

    @abstractmethod
    def explain(self, error: Exception, message: str) -> ClusterflowError:
        """The error to raise for one of the driver's, whose text is safe to show as `message`."""

    # The catalogue

    def relations(self) -> list[Relation]:
        return [Relation(*row) for row in self.query(template(f"catalogue/{self.dialect}_relations.sql"))]

    def search_path(self) -> list[str]:
        return self.query("SELECT current_schemas(false)::text[]")[0][0] or [self.default_schema or "public"]

    @abstractmethod
    def schemas(self) -> dict[str, str]:
        """Each schema, by every name that may stand for it."""

    @abstractmethod
    def columns(self, relation: Relation) -> dict[str, str]:
        """The type of each column that may be read, by name, in order."""

    @abstractmethod
    def lineage(self, relations: Sequence[Relation]) -> set[Relation]:
        """These relations and all that they take rows from."""

    @abstractmethod
    def search_path_at(self, address: str) -> list[str] | None:
        """The search path of a session at another `address`, or None if that leads neither here nor to a replica."""

    def sql_name(self, relation: Relation) -> str:
        return identifier(relation.schema, relation.name)

    def stored_name(self, column: str) -> str:
        """What the database would keep of a column's name."""
        return column.encode()[: self.name_bytes].decode(errors="ignore")

    def compared_name(self, column: str) -> str:
        """A text that is equal for two names just when the database takes them for the same column."""
        return self.stored_name(column)

    def holds(self, wider: str, narrower: str) -> bool:
        """Whether every value of one type is also a value of another."""
        ladders = (types[types.index(narrower) :] for types in self.widenings if narrower in types)
        return wider == narrower or any(wider in types for types in ladders)

    # Reading

    @abstractmethod
    def scan(self, source: Relation | str) -> Scan:
        """Prepare to read a relation or a user's SELECT."""

    def select(self, execute: Callable[[], pa.RecordBatchReader]) -> pa.RecordBatchReader:
        """The reader that `execute` gives, made so that Ctrl-C stops it while it waits for rows."""
        reader = self.call(execute)
        return pa.RecordBatchReader.from_batches(reader.schema, iter(lambda: self.call(next, reader, None), None))

    # Writing

    @abstractmethod
    def stage(self, name: str, schema: pa.Schema) -> list[Staged]:
        """Make a place, `name`, through which rows of `schema` can come in."""

    @abstractmethod
    def insert(
        self, table: Relation, columns: Mapping[str, Staged], stage: str, schema: pa.Schema, rows: Iterable[pa.Table]
    ) -> None:
        """Add `rows` to `table`, holding one of them in memory at a time."""

    def insert_staged(self, table: Relation, columns: Mapping[str, Staged], stage: str) -> None:
        values = ", ".join(f"CAST({value} AS {kind})" for value, kind in columns.values())
        names = ", ".join(map(identifier, columns))
        self.execute(f"INSERT INTO {self.sql_name(table)} ({names}) SELECT {values} FROM {stage}")

    def stream(self, schema: pa.Schema, tables: Iterable[pa.Table], names: Sequence[str] = ()) -> pa.RecordBatchReader:
        """`tables` for the driver to pull. The columns are `names`, or else c0, c1, …, which need no quotes."""
        names = names or [f"c{index}" for index in range(len(schema))]
        named = pa.schema(field.with_name(name).with_nullable(True) for name, field in zip(names, schema, strict=True))

        def batches() -> Iterator[pa.RecordBatch]:
            try:
                for table in takewhile(lambda _: not self._interrupted, tables):  # it may ignore `cancel` until then
                    yield from (pa.record_batch(rows.columns, named) for rows in table.to_batches())
            except Exception as error:
                self._stream_error = error  # the driver passes on only its text
                raise

        return pa.RecordBatchReader.from_batches(named, batches())

    def drop(self, relation: Relation) -> Relation:
        self.execute(f"DROP {relation.kind} {self.sql_name(relation)}")
        return Relation(relation.schema, relation.name)

    def comment(self, relation: Relation, text: str) -> None:
        self.execute(f"COMMENT ON {relation.kind or 'TABLE'} {self.sql_name(relation)} IS {literal(text)}")

    def view_columns(self, view: Relation) -> dict[str, str]:
        """The columns that a view must keep, in order, to be replaced in place."""
        return {}

    # Writing beside other sessions and roles. A database that has neither needs none of these.

    def obstacle(self, relation: Relation) -> str | None:
        """Why this session could not write a relation, with the remedy."""
        return None

    def await_other_writers(self, name: str) -> None:
        """Wait until no other write-back holds `name`, and hold it until this transaction ends."""
        return

    def allow_changes(self, table: Relation, retyping: bool) -> None:
        """Remove what would stop a table's rows from being deleted or, with `retyping`, its columns being altered."""
        return

    def keeping_access(self, view: Relation) -> AbstractContextManager[None]:
        """A view that is replaced within this keeps its owner, options and privileges."""
        return nullcontext()

    def restrict(self, made: Relation, sources: Sequence[Relation], key: Sequence[str]) -> list[str]:
        """Let `made` show no role more than `sources` do. Returns a sentence for each thing that it changed.

        `made` is as it was before this transaction. With `key`, its rows are those of the one source, by that key.
        """
        return []


def is_server(address: str) -> bool:
    """Whether `address`, or the URL that it refers to, names a database server and not a file."""
    return _server(address) is not None


def database_class(address: str) -> type[Database]:
    module, name = _server(address) or ("duck", "DuckDB")
    return getattr(import_module(f".{module}", __package__), name)


def transaction(address: str, read_only: bool = False, memory_limit: int | None = None) -> Database:
    """The database at `address`, for a `with` block. Keep that short: a writer may have to wait for it."""
    return database_class(address)(address, read_only, memory_limit)


def mentions(sql: str, name: str) -> bool:
    """Whether `name` is a word of `sql`, in any case."""
    spelt = name.replace('"', '""')
    return spelt.lower() in sql.lower() and bool(re.search(rf"(?<!\w){re.escape(spelt)}(?!\w)", sql, re.IGNORECASE))


def digest(*parts: object) -> str:
    """A short text that changes when any of `parts` does, to tell whether a view or a policy is out of date."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _server(address: str) -> tuple[str, str] | None:
    url = reveal(address)
    return next((server for scheme, server in _SERVERS.items() if re.match(f"{scheme}:/", url, re.IGNORECASE)), None)
