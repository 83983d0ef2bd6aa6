"""Reads any source as a Table. docs/sources.md lists the formats and what is made of untidy files."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import pyarrow as pa

from ...errors import InputError
from ...job import Job, flag
from ..databases.database import is_server
from ..location import Location
from ..process import refuse_a_fork
from ..table.scratch import Scratch
from ..table.table import Table
from ..table.workers import Workers
from .files import find_files
from .request import Request, Wanted

__all__ = ["frame_table", "open_table"]

# The formats, each a module here, that the options for choosing a table apply to.
_TAKEN_BY = {"table": ("duck", "database"), "query": ("duck", "database"), "sheet": ("excel",)}


def open_table(job: Job, frame: Any | None, wanted: Wanted, workers: Workers, features: Sequence[str] = ()) -> Table:
    """The rows of `frame`, or else of `job.source`, with the columns that `wanted` picks from the whole schema.

    `features` are the columns of a fitted model, which must keep their types.
    """
    refuse_a_fork()
    request = Request(job, wanted, workers, name="the frame", features=(*job.features, *features))
    if frame is not None:
        return _read("frames", request, frame)
    if job.source is None:
        raise InputError("There is nothing to read. Name a file, folder or database as the source.")
    if is_server(job.source):
        return _read("database", replace(request, name="the database"), job.source)
    name, found = find_files(job.source)
    table = _read(found.format, replace(request, name=name), found.files)
    return replace(table, notes=(*found.notes, *table.notes))


def frame_table(frame: Any) -> pa.Table:
    """The whole of an in-memory frame."""
    never_used = Workers(Scratch(Location(""), hold_bytes=sys.maxsize, part_bytes=sys.maxsize))
    table = open_table(Job(), frame, lambda schema: schema.names, never_used)
    return table.parts[0].read(table.schema.names)


def _read(format_: str, request: Request, source: Any) -> Table:
    for option, formats in _TAKEN_BY.items():
        if getattr(request.job, option) is not None and format_ not in formats:
            raise InputError(f"{flag(option)} does not apply to {request.name}. Drop it.")
    return import_module(f".{format_}", __name__).read(request, source)
