"""Finds a column's value among levels or segments that were saved as text, whatever the column's type."""

import datetime
import re
import uuid
from collections.abc import Sequence

from ..text import literal

_NUMBER = re.compile(r"-?\d+(\.\d*[1-9]\d*)?")
_HEX = re.compile(r"([0-9a-f]{2})*")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3,9}([+-]\d\d:\d\d)?")


def position_among(column: str, values: Sequence[str | None]) -> str:
    """WHEN clauses that give the position of a column's value among `values`, which are as Polars spells them."""
    texts = {value for value in values if value is not None}
    clauses = []
    for position, value in enumerate(values):
        test = f"{column} IS NULL" if value is None else _equals(column, value, texts)
        clauses.append(f"WHEN {test} THEN {position}")
    return " ".join(clauses)


def segment_among(column: str, values: Sequence[str | None]) -> str:
    """Like `position_among`, for values as `data.segments.segment_text` spells them, which hides the column's type."""
    texts, text = {value for value in values if value is not None}, f"CAST({column} AS TEXT)"
    numbers, binary = (bool(texts) and all(map(pattern.fullmatch, texts)) for pattern in (_NUMBER, _HEX))
    if not (numbers or binary):
        return position_among(column, values)
    text = f"REGEXP_REPLACE({text}, '[.]0+$', '')" if numbers else text

    def test(value: str | None) -> str:
        if value is None:
            return f"{column} IS NULL" + f" OR {text} IN ('nan', '-nan', 'NaN')" * numbers
        spellings = [value, *(other for other in _as_bytes(value) if other not in texts)] if binary else [value]
        return f"{text} IN ({', '.join(map(literal, spellings))})"

    return " ".join(f"WHEN {test(value)} THEN {position}" for position, value in enumerate(values))


def _as_bytes(digits: str) -> list[str]:
    """How PostgreSQL and DuckDB spell the bytes that `digits` stand for, and the uuid if there are 16."""
    raw = bytes.fromhex(digits)
    blob = "".join(chr(byte) if 32 <= byte < 127 and chr(byte) not in "\\'\"" else f"\\x{byte:02X}" for byte in raw)
    # A blob of digits is left out, or in a column of numbers an unseen 3 would be taken for 33.
    return [f"\\x{digits}", *[blob] * (not blob.isdigit()), *([str(uuid.UUID(digits))] if len(raw) == 16 else [])]


def _equals(column: str, value: str, texts: set[str]) -> str:
    if all(map(_TIMESTAMP.fullmatch, texts)):
        moment = datetime.datetime.fromisoformat(value)
        return f"CAST({column} AS {'TIMESTAMPTZ' if moment.tzinfo else 'TIMESTAMP'}) = {literal(moment)}"
    # PostgreSQL spells the float 1.0 as 1, and drops the padding of a CHAR(n).
    short = value
    if all(re.fullmatch(r"-?\d+\.\d+", text) for text in texts):
        short = value.removesuffix(".0")
    elif value.endswith(" ") and len(set(map(len, texts))) == 1:
        short = value.rstrip(" ")
    return f"CAST({column} AS TEXT) IN ({', '.join(map(literal, dict.fromkeys([value, short])))})"
