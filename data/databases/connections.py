"""Connections to DuckDB files and PostgreSQL. What goes wrong inside one comes out explained, without its password."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ...credentials import redact, reveal, scrub
from ...errors import ClusterflowError, InputError, TransientError, missing_extra
from ...sql.text import literal

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Connection as PostgresConnection
    from duckdb import DuckDBPyConnection

MARK = "Written by clusterflow"  # how the comment on each of our tables and views starts
LOCK_SECONDS = 10.0  # outlasts another job's brief connection; a person's open session will not end by waiting
_CONNECT_SECONDS = 15  # libpq would wait for ever
_LEAST_DUCKDB_MEMORY = 2**28  # it needs about this much to scan wide rows
_DUCKDB_LOCKED = re.compile(r"set lock|Conflicting lock|being used by another process|already open in")
_DUCKDB_HELD_HERE = re.compile(r"different configuration|Unique file handle conflict")
# SQLSTATE classes: connection, deadlock, resources, lock not available, shutdown or cancellation, I/O.
_PASSING_STATES = ("08", "40", "53", "55P03", "57", "58")
_UNREACHABLE = re.compile(
    r"refused|timeout expired|timed out|unreachable|no route|temporary failure|closed the connection|connection reset"
    r"|starting up|shutting down|recovery mode|too many (clients|connections)|connection slots|terminating connection"
    r"|no connection to the server|is the server running",
    re.IGNORECASE,
)

Connection = TypeVar("Connection", bound=AbstractContextManager)


def is_postgres(address: str) -> bool:
    """Whether `address`, or the URL that it refers to, names a PostgreSQL database."""
    return bool(re.match(r"postgres(ql)?(\+\w+)?:/", reveal(address), re.IGNORECASE))


def database_file(address: str) -> Path:
    """Absolute, so that a prefix such as md: is part of a file's name and never a service to call."""
    return Path(os.path.expanduser(reveal(address))).absolute()  # Path.expanduser raises for ~nobody


def connect_duckdb(address: str = ":memory:", read_only: bool = False) -> AbstractContextManager["DuckDBPyConnection"]:
    """For a `with` block. Keep it short: any other process's writer has to wait for it."""
    import duckdb

    def explain(error: Exception) -> ClusterflowError:
        message = f"{redact(address)}: {_first_lines(error)}"
        if isinstance(error, duckdb.OutOfMemoryException):
            return ClusterflowError(f"{message} Raise --memory-limit.")
        if _DUCKDB_HELD_HERE.search(str(error)):
            return InputError(f"{address} is already open in this process. Close that connection first.")
        if _DUCKDB_LOCKED.search(str(error)):
            return TransientError(f"{address} is locked by another program. Close it there and run again. ({error})")
        if isinstance(error, duckdb.TransactionException) or "No space left" in str(error):
            return TransientError(f"{message} Run again once that has passed.")
        return InputError(message)

    return _Explained(lambda: _open_duckdb(address, read_only), duckdb.Error, explain)


@contextmanager
def duckdb_memory(connection: "DuckDBPyConnection", limit: int | None) -> Iterator[None]:
    """DuckDB would cache what it scans, up to most of the machine. Its setting is shared within the process."""
    if limit is None:
        yield
        return
    [(before,)] = connection.execute("SELECT current_setting('memory_limit')").fetchall()
    connection.execute(f"SET memory_limit = '{max(_LEAST_DUCKDB_MEMORY, limit)} bytes'")
    try:
        yield
    finally:
        connection.execute(f"SET memory_limit = {literal(before)}")


def connect_postgres(address: str) -> AbstractContextManager["PostgresConnection"]:
    """For a `with` block, which is one transaction: whatever it does not commit is rolled back."""
    driver = postgres_driver()

    def open_connection() -> "PostgresConnection":
        # SQLAlchemy's spelling, postgresql+psycopg://, is the one that many users have at hand.
        url = re.sub(r"^\w+(\+\w+)?://", "postgresql://", reveal(address))
        if "connect_timeout=" not in url:
            url += f"{'&' if '?' in url else '?'}connect_timeout={_CONNECT_SECONDS}"
        return driver.connect(url)

    def explain(error: Exception) -> ClusterflowError:
        message, state = f"{redact(address)}: {_first_lines(error)}", getattr(error, "sqlstate", None)
        if state.startswith(_PASSING_STATES) if state else _UNREACHABLE.search(str(error)):
            return TransientError(f"{message} Check the server, then run again.")
        if "password" in str(error).lower():
            return InputError(f"{message} Give the right password in PGPASSWORD, or the whole URL as env:NAME.")
        return InputError(message)

    return _Explained(open_connection, (driver.adbc_driver_manager.Error, OSError), explain)


def postgres_driver() -> Any:
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    return dbapi


def _open_duckdb(address: str, read_only: bool) -> "DuckDBPyConnection":
    import duckdb

    path = reveal(address)
    settings: dict[str, Any] = {"autoinstall_known_extensions": False}
    if path != ":memory:":
        path = str(database_file(address))
        settings["storage_compatibility_version"] = "v1.0.0"
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            return duckdb.connect(path, read_only=read_only, config=settings)
        except duckdb.Error as error:
            if _DUCKDB_HELD_HERE.search(str(error)):
                # A notebook's own connection, say. DuckDB shares the file only with one of the same settings.
                for mode in {read_only, False}:
                    with suppress(duckdb.ConnectionException):
                        return duckdb.connect(path, read_only=mode)
            elif not _DUCKDB_LOCKED.search(str(error)):
                raise
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)


def _first_lines(error: Exception) -> str:
    """The driver's message on one line, without the statement that it echoes."""
    text = re.split(r"\n\s*LINE \d+:|\n?Query was:", scrub(str(error)))[0]
    text = re.sub(r"^[A-Z_]+: (\[libpq\] )?", "", text)
    return " ".join(text.split()).rstrip(".") + ("" if text.rstrip().endswith(("?", "!")) else ".")


class _Explained(Generic[Connection]):
    """A connection whose driver's errors are replaced. They are not chained, because they may quote a password."""

    def __init__(
        self, open_connection: Callable[[], Connection], errors: Any, explain: Callable[[Exception], ClusterflowError]
    ) -> None:
        self._open, self._errors, self._explain = open_connection, errors, explain
        self._stack = ExitStack()

    def __enter__(self) -> Connection:
        try:
            return self._stack.enter_context(self._open())
        except self._errors as error:
            explained = self._explain(error)
        raise explained from None

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            self._stack.close()
        except self._errors as failure:
            error = error or failure
        if isinstance(error, Exception) and isinstance(error, self._errors):
            try:
                raise self._explain(error) from None
            except ClusterflowError as explained:
                explained.__context__ = None
                raise
