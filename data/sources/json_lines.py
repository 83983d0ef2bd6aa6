"""JSON Lines, or one JSON array of objects. Polars reads regular blocks; Python's json explains or mends the others."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from ...errors import InputError
from ..table.table import Table
from .files import SourceFile
from .request import Request
from .text.encoding import blocks, occurrences, overlapped
from .text.inference import Chunk, Inference

_HEAD_BYTES = 2**15  # of a block, whose lines suggest its types: inferring them from all is four times slower


def read(request: Request, files: list[SourceFile]) -> Table:
    return Inference(request).table(files, _chunks)


def _chunks(file: SourceFile, inference: Inference) -> Iterator[Chunk]:
    stream, line = blocks(inference.request, file, inference.notes), 1
    first = next(stream, b"")
    if re.match(rb"\s*\[", first):
        records = _parse(b"".join(chain([first], stream)), file, line)
        cells = _from_records((f"{file.name} record {n}", record) for n, record in enumerate(records, 1))
        yield Chunk(cells, lambda row: f"{file.name} record {row + 1}", ",")
        return
    for block, parsed in overlapped(_by_polars, chain([first], stream)):
        if block and not block.isspace():
            yield _chunk(block, parsed, file, line)
        line += occurrences(block, "\n") or occurrences(block, "\r")


def _chunk(block: bytes, cells: pl.DataFrame | None, file: SourceFile, line: int) -> Chunk:
    def lines() -> list[tuple[int, bytes]]:
        return [(number, text) for number, text in enumerate(block.splitlines(), line) if text.strip()]

    def place(row: int) -> str:
        return f"{file.name} line {lines()[row][0]}"

    if cells is None:
        cells = _from_records((f"{file.name} line {n}", _parse(text, file, n)) for n, text in lines())
    return Chunk(cells, place, ",")


def _by_polars(block: bytes) -> pl.DataFrame | None:
    for attempt in (_like_its_head, _from_lines):
        with suppress(pl.exceptions.PolarsError):
            if (cells := attempt(block)) is not None:
                return cells
    return None


def _like_its_head(block: bytes) -> pl.DataFrame | None:
    """The block in the types of its first lines, or None wherever that might differ from `_from_lines`.

    Given types, Polars refuses a wrong value in a column of numbers, but passes over new names and makes text of
    anything. So each quote in the block has to be accounted for, by a known name or a text.
    """
    head = block[: block.find(b"\n", _HEAD_BYTES) + 1]
    schema = _from_lines(head).schema if head else None
    if not schema or any(dtype.is_nested() for dtype in schema.values()):
        return None
    cells = pl.read_ndjson(block, schema=schema)
    texts = [column for column in cells if column.dtype == pl.String]
    if any(text.str.starts_with(bracket).any() for text in texts for bracket in "[{"):
        return None
    n_values, size = sum(column.count() for column in cells), cells.height * cells.width
    escaped = sum(text.str.count_matches('"', literal=True).sum() for text in texts) if b"\\" in block else 0
    n_names = (occurrences(block, '"') - escaped) / 2 - sum(text.count() for text in texts)
    return cells if n_names == n_values or n_names == size == n_values + block.count(b"null") else None


def _from_lines(block: bytes) -> pl.DataFrame:
    cells = pl.read_ndjson(block, infer_schema_length=None)
    empty = [name for name, dtype in cells.schema.items() if dtype == pl.Struct({}) and not dtype.fields]  # type: ignore[attr-defined]
    return cells.with_columns(pl.lit(None).alias(name) for name in empty)


def _parse(text: bytes, file: SourceFile, line: int) -> Any:
    try:
        return json.loads(text, parse_constant=lambda word: None if word == "NaN" else word)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file.name} line {line + error.lineno - 1} is not valid JSON: {error.msg} at character {error.colno}. "
            "Fix it, and write one object on each line."
        ) from None


def _from_records(records: Iterable[tuple[str, Any]]) -> pl.DataFrame:
    """Records whose single values may differ in type, so they are all made text, to be typed as a CSV's are."""
    shapes: dict[str, str] = {}
    lines, place = [], ""
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(f'{place} is not an object. Write each row as {{"column": value, …}}.')
        for name, value in record.items():
            shape = "a list" if isinstance(value, list) else "an object" if isinstance(value, dict) else "one value"
            if value is not None and shapes.setdefault(name, shape) != shape:
                raise InputError(f"{place}: {name} is {shape}, but earlier {shapes[name]}. Give it one shape.")
        lines.append(json.dumps({k: str(v) if isinstance(v, int | float) else v for k, v in record.items()}))
    try:
        return _from_lines("\n".join(lines).encode()) if lines else pl.DataFrame()
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Up to {place}, nested values differ in type: {cause}. Give each one type.") from None
