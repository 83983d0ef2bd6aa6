"""Reads any source as a Table. docs/sources.md lists the formats and what is made of untidy files."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from ...credentials import reveal
from ...errors import InputError
from ...job import Job, flag
from ..scratch import Scratch
from ..table import Table
from .files import find_files
from .request import Request, Wanted

__all__ = ["open_table"]

# The formats, each a module here, that the options for choosing a table apply to.
_TAKEN_BY = {"table": ("database",), "query": ("database",), "sheet": ("excel",)}


def open_table(job: Job, frame: Any | None, wanted: Wanted, scratch: Scratch) -> Table:
    """The rows of `frame`, or else of `job.source`, with the columns that `wanted` picks from the whole schema."""
    request = Request(job, wanted, scratch, name="the frame")
    if frame is not None:
        return _read("frames", request, frame)
    if job.source is None:
        raise InputError("There is nothing to read. Name a file, folder or database as the source.")
    if job.source.startswith(("postgres", "env:", "secret:")) and "://" in reveal(job.source):
        return _read("database", replace(request, name="the database"), job.source)
    name, format_, files = find_files(job.source)
    return _read(format_, replace(request, name=name), str(files[0].location) if format_ == "database" else files)


def _read(format_: str, request: Request, source: Any) -> Table:
    for option, formats in _TAKEN_BY.items():
        if getattr(request.job, option) is not None and format_ not in formats:
            raise InputError(f"{flag(option)} does not apply to {request.name}. Drop it.")
    return import_module(f".{format_}", __name__).read(request, source)
