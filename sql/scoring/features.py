"""The feature transform as SQL: from a table's columns to scaled numbers."""

import datetime
import re
import uuid
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..text import literal
from .dialects import Dialect, dot, double, minus, number, total
from .select import Steps

STEPS = ("number", "lack", "scaled", "rotated")
_UNUSABLE = 10**6  # counts as more missing features than any row may have
_NUMBER = re.compile(r"-?\d+(\.\d*[1-9]\d*)?")
_HEX = re.compile(r"([0-9a-f]{2})*")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3,9}([+-]\d\d:\d\d)?")


class Input(NamedTuple):
    """A feature, with the fields of `data.features.Feature`, which says what each kind means."""

    name: str
    kind: str
    levels: tuple[str, ...]
    length: int
    log_knee: float | None


class Scaling(NamedTuple):
    """X = ((encoded, with `fill` where missing) − centre) / scale, then @ components if there are any."""

    inputs: tuple[Input, ...]
    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    components: np.ndarray | None
    max_missing: int


class Encoded(NamedTuple):
    values: list[str]  # meaningful only where `lack` is 0
    lack: str  # 0, 1 if the feature is missing, or _UNUSABLE where `predict` would refuse the row


def encode(steps: Steps, dialect: Dialect, feature: Input, largest: float) -> Encoded:
    """Add the columns that read one feature. A value of `largest` or more in size is unusable."""
    numbers = steps.add("number", _numbers(dialect, feature))
    size = total([f"ABS({name})" for name in numbers])
    # NaN fails both tests in every engine, whether it sorts last or compares with nothing.
    cases = f"WHEN {size} < {number(largest)} THEN 0 WHEN {size} <= {literal(np.inf)} THEN {_UNUSABLE}"
    if feature.kind == "list":
        cases += f" WHEN {_length(dialect, feature)} NOT IN (0, {feature.length}) THEN {_UNUSABLE}"
    (lack,) = steps.add("lack", [f"CASE {cases} ELSE 1 END"])
    if feature.kind == "category":
        numbers = [
            double(f"CASE WHEN {numbers[0]} = {level} THEN 1 ELSE 0 END") for level in range(len(feature.levels))
        ]
    if feature.log_knee:
        numbers = [f"SIGN({name}) * LN(1 + ABS({name}) / {number(feature.log_knee)})" for name in numbers]
    return Encoded(numbers, lack)


def scale(steps: Steps, dialect: Dialect, scaling: Scaling, encoded: Sequence[Encoded]) -> list[str]:
    """Add the columns that a rule sees, and return their names."""
    values = [(value, feature.lack) for feature in encoded for value in feature.values]
    expressions = [
        f"CASE WHEN {lack} = 0 THEN {dialect.quotient(minus(value, centre), spread)} "
        f"ELSE {number((fill - centre) / spread)} END"
        for (value, lack), fill, centre, spread in zip(values, scaling.fill, scaling.centre, scaling.scale, strict=True)
    ]
    scaled = steps.add("scaled", expressions)
    if scaling.components is None:
        return scaled
    return steps.add("rotated", [dot(scaled, axis) for axis in scaling.components.T])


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


def _numbers(dialect: Dialect, feature: Input) -> list[str]:
    """Its values as doubles, null where missing. A level is its position, or −1."""
    column = dialect.identifier(feature.name)
    match feature.kind:
        case "boolean":
            return [double(f"CAST({column} AS INTEGER)")]
        case "date" | "timestamp":
            return [f"{dialect.epoch_seconds(column, is_date=feature.kind == 'date')} / 86400"]
        case "duration":
            return [dialect.duration_seconds(column)]
        case "category":
            return [double(f"CASE {position_among(column, feature.levels)} WHEN {column} IS NOT NULL THEN -1 END")]
        case "list":
            is_whole = f"{_length(dialect, feature)} = {feature.length}"
            return [f"CASE WHEN {is_whole} THEN {dialect.element(column, at)} END" for at in range(feature.length)]
        case "distances":
            return [double(dialect.identifier(name)) for name in feature.levels]
    return [dialect.numeric(column)]


def _length(dialect: Dialect, feature: Input) -> str:
    return f"ARRAY_LENGTH({dialect.identifier(feature.name)}, 1)"
