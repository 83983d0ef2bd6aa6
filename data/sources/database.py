"""A table, view or query in any database, read in one read-only transaction."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from ...errors import InputError
from ...sql.text import identifier
from ..databases.catalogue import Catalogue
from ..databases.database import Scan, ScanColumn, transaction
from ..table.table import Table
from .request import Request, require_distinct

_MICROSECONDS_A_DAY = 86_400 * 10**6
_DAYS_A_MONTH = 30  # as the databases compare intervals


class _Misfit(InputError):
    """A column has a value that Arrow cannot hold in the column's type."""

    def __init__(self, column: str) -> None:
        super().__init__(f'Column "{column}" has an infinite date. Cast it to text, or turn those into nulls.')
        self.column = column


def read(request: Request, address: str) -> Table:
    job = request.job
    with transaction(address, True, request.scratch.hold_bytes if job.memory_limit else None) as database:
        source = job.query or Catalogue(database).source(job.table, request.name)
        request = replace(request, name="the query" if isinstance(source, str) else source.name)
        scan = database.scan(source)
        while True:  # looking for misfits beforehand would cost every job a second pass on the server
            try:
                return read_scan(request, scan)
            except _Misfit as misfit:
                scan = _with_text(scan, misfit.column)


def read_scan(request: Request, scan: Scan) -> Table:
    """The wanted columns. A misfit is missing in a feature, and in any other column it raises an InputError."""
    require_distinct(request.name, [name for name, _ in scan.columns])
    columns, notes = dict(scan.columns), dict.fromkeys(scan.notes)
    sent = scan.select(_select_list(columns), False).read_all().schema
    # Parquet cannot hold intervals.
    types = {field.name: pa.duration("us") if pa.types.is_interval(field.type) else field.type for field in sent}
    chosen = request.choose(pa.schema([(name, column.type or types[name]) for name, column in columns.items()]))
    exact = {
        name: pa.string() if name in request.job.key and pa.types.is_floating(type_) else type_
        for name, type_ in scan.measure(chosen.names).items()
    }
    schema = pa.schema([(field.name, exact.get(field.name, field.type)) for field in chosen])
    features = set(request.features) - set(request.job.key)
    # One further column tells the first of these in which a row has a misfit, so those that stop the read come first.
    watched = sorted((name for name in schema.names if columns[name].misfit), key=lambda name: name in features)
    cases = " ".join(f"WHEN {columns[name].misfit} THEN {place}" for place, name in enumerate(watched))

    def report(place: int) -> None:
        if (name := watched[place]) not in features:
            raise _Misfit(name)
        notes[f'The feature "{name}" has infinite dates or nested arrays, which were read as missing.'] = None

    values = _select_list({name: columns[name] for name in schema.names}) + f", CASE {cases} END" * bool(watched)
    table = request.collect(schema, _batches(scan.select(values, True), schema, report))
    return replace(table, notes=(*table.notes, *notes))


def _with_text(scan: Scan, name: str) -> Scan:
    text = ScanColumn(f"CAST({identifier(name)} AS TEXT)")
    note = f'Column "{name}" has infinite dates or nested arrays, so it was read as text.'
    return scan._replace(columns=list((dict(scan.columns) | {name: text}).items()), notes=(*scan.notes, note))


def _select_list(columns: Mapping[str, ScanColumn]) -> str:
    return ", ".join(
        f"{f'CASE WHEN {misfit} THEN NULL ELSE {value} END' if misfit else value} AS {identifier(name)}"
        for name, (value, _, misfit) in columns.items()
    )


def _batches(sent: pa.RecordBatchReader, schema: pa.Schema, report: Callable[[int], None]) -> Iterator[pa.RecordBatch]:
    for batch in sent:
        for places in batch.columns[len(schema) :]:
            for place in places.drop_null().unique().to_pylist():
                report(place)
        yield pa.RecordBatch.from_arrays(list(map(_restored, batch.columns, schema.types)), schema=schema)


def _restored(values: pa.Array, type_: pa.DataType) -> pa.Array:
    """A driver's column in the type that it means: uuids and decimals may come as text, intervals in three pieces."""
    if values.type == type_:
        return values
    values = getattr(values, "storage", values)
    if type_ == pa.uuid():
        raw = pl.Series(values).str.replace_all("-", "", literal=True).str.decode("hex").to_arrow()
        return pa.ExtensionArray.from_storage(type_, raw.cast(pa.binary(16)))
    if pa.types.is_interval(values.type):
        pieces = np.frombuffer(values.buffers()[1], "i4,i4,i8", len(values), 16 * values.offset)
        days = pieces["f0"].astype(np.int64) * _DAYS_A_MONTH + pieces["f1"]
        microseconds = days * _MICROSECONDS_A_DAY + pieces["f2"] // 1000
        return pa.array(microseconds, type_, mask=np.asarray(values.is_null()))
    return values.cast(type_)
