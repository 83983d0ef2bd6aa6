"""What every reader is asked for, and the steps that they share."""

import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import pyarrow as pa

from ...credentials import scrub
from ...errors import ClusterflowError, InputError, TransientError, missing_extra
from ...job import Job
from ..aws import PASSING_S3_FAULT
from ..table.arrow_types import decoded_type, without_views
from ..table.parts import MemoryPart, Part, footprint
from ..table.scratch import Scratch
from ..table.table import Table
from ..table.workers import Workers

Wanted = Callable[[pa.Schema], Sequence[str]]

BATCH_ROWS = 2**16  # small beside any memory limit, large enough to hide the cost of a batch


@dataclass(frozen=True)
class Request:
    job: Job
    wanted: Wanted
    workers: Workers
    name: str  # what messages call the source
    features: Sequence[str] = ()  # the columns that are known to be features

    @property
    def scratch(self) -> Scratch:
        return self.workers.scratch

    def choose(self, schema: pa.Schema) -> pa.Schema:
        """The wanted columns of the source's whole `schema`."""
        require_distinct(self.name, schema.names)
        return pa.schema([schema.field(name) for name in self.wanted(schema.remove_metadata())])

    def collect(self, schema: pa.Schema, pieces: Iterable[pa.Table | pa.RecordBatch]) -> Table:
        """A table of the `schema` columns of a stream of rows."""
        return self.table(schema, self.parts(conform(piece, schema) for piece in pieces))

    def parts(self, pieces: Iterable[pa.Table]) -> tuple[Part, ...]:
        return self.scratch.collect(cut for piece in pieces for cut in self._cut(piece))

    def table(self, schema: pa.Schema, parts: Iterable[Part]) -> Table:
        return Table(self.name, schema, tuple(parts) or (MemoryPart(pa.Table.from_batches([], schema)),), self.workers)

    def _cut(self, rows: pa.Table) -> Iterator[pa.Table]:
        step = max(1, rows.num_rows * self.scratch.part_bytes // max(1, footprint([MemoryPart(rows)])))
        return (rows.slice(start, step) for start in range(0, rows.num_rows, step))


def conform(rows: pa.Table | pa.RecordBatch, schema: pa.Schema) -> pa.Table:
    """`rows` with exactly the columns of `schema`; those that it lacks are null."""
    present = set(rows.column_names)
    columns = [_cast(rows[f.name], f) if f.name in present else pa.nulls(len(rows), f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _cast(values: pa.Array | pa.ChunkedArray, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    if values.type == field.type:
        return values
    try:
        return values.cast(without_views(values.type)).cast(field.type)  # Arrow cannot decode a dictionary of views
    except pa.ArrowInvalid as error:
        raise InputError(
            f'Column "{field.name}" is {values.type} in some files and {field.type} in others: {error}. '
            "Write them with one type for it."
        ) from None


def common_schema(name: str, schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The schema that holds the rows of files whose columns were reordered, added or widened."""
    require_distinct(name, schemas[0].names)
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    versions: dict[str, list[pa.Field]] = {}
    for schema in schemas:
        require_distinct(name, schema.names)
        for field in schema:
            versions.setdefault(field.name, []).append(field)
    try:
        return pa.schema([_common_field(fields).with_nullable(True) for fields in versions.values()])
    except pa.ArrowException as error:
        raise InputError(f"The files of {name} disagree: {error}. Write them with one type for it.") from None


def _common_field(fields: list[pa.Field]) -> pa.Field:
    """The field that holds the values of all `fields`, in a plain layout if theirs differ."""

    def unified(fields: Iterable[pa.Field]) -> pa.Field:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive").field(0)

    with suppress(pa.ArrowException):
        return unified(fields)
    return unified(field.with_type(without_views(decoded_type(field.type))) for field in fields)


def require_distinct(place: str, names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f'{place} has two columns named "{name}". Rename one.')
        seen.add(name)


def driver(module: str, purpose: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra(purpose, extra) from None


@contextmanager
def reading(name: str, format_: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a damaged or unreadable file into one InputError."""
    try:
        yield
    except (ClusterflowError, MemoryError):
        raise
    except PermissionError:
        raise InputError(f"There is no permission to read {name}. Grant it, or copy the file.") from None
    except (pa.ArrowException, OSError, *faults) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:  # the scratch folder's fault, not the source's
            raise
        cause = scrub(str(error)).strip().partition("\n")[0].rstrip(".")
        if PASSING_S3_FAULT.search(cause):
            raise TransientError(f"Cannot reach {name}: {cause}. Check the connection, then run again.") from None
        raise InputError(f"Cannot read {name} as {format_}: {cause}. Check it, or export it again.") from None
