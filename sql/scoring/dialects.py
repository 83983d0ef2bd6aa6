"""Arithmetic and names as each engine needs them. Snowflake and BigQuery get DuckDB's text, translated by sqlglot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import InputError, suggestion
from ..text import identifier, table_parts
from .select import Steps, too_large

DIALECTS = ("duckdb", "postgres", "snowflake", "bigquery")
_FLAT_TERMS = 32  # longer sums are nested by halves, because parsers limit an expression's depth
_CLOUD_BYTES = 10**6  # of a statement, in Snowflake and BigQuery
# PostgreSQL raises an error where a product would underflow. Leaving out what is this small changes no label.
NEGLIGIBLE = 1e-60
_LEAST_POWER = 1e-300


@dataclass(frozen=True)
class Dialect:
    name: str

    def __post_init__(self) -> None:
        if self.name not in DIALECTS:
            raise InputError(f'There is no SQL dialect "{self.name}". {suggestion(self.name, DIALECTS)}')

    @property
    def is_translated(self) -> bool:
        return self.name in ("snowflake", "bigquery")

    def identifier(self, *parts: str) -> str:
        """Snowflake stores a name that was not quoted in capitals, so a plain lower-case one means that."""
        folds = self.name == "snowflake"
        return identifier(
            *(part.upper() if folds and re.fullmatch(r"[a-z_][a-z0-9_]*", part) else part for part in parts)
        )

    def seconds(self, column: str, is_duration: bool) -> str:
        """A duration's length, or the time since 1970 UTC."""
        if not self.is_translated:
            return double(f"EXTRACT(EPOCH FROM {column})")
        if is_duration:
            raise InputError(f"The duration {column} cannot be exported to {self.name}. Fit on its seconds instead.")
        # Each engine's own function, which sqlglot passes through.
        function = "UNIX_MICROS(" if self.name == "bigquery" else "DATE_PART('epoch_microsecond', "
        return f"{double(f'{function}CAST({column} AS TIMESTAMPTZ))')} / 1e6"

    def quotient(self, value: str, divisor: float) -> str:
        divided = value if divisor == 1 else f"{value} / {number(divisor)}"
        if self.name != "postgres":
            return divided
        return f"CASE WHEN ABS({value}) < {number(NEGLIGIBLE * divisor)} THEN 0 ELSE {divided} END"

    def power(self, value: str, p: float) -> str:
        """|value| to the power p."""
        if p == 1:
            return f"ABS({value})"
        if self.name == "postgres":
            least = _LEAST_POWER ** (1 / p)
            return f"POWER(LEAST(GREATEST(ABS({value}), {number(least)}), {number(1 / least)}), {number(p)})"
        # Not x * x, even for a square: DuckDB's planning time is quadratic in the number of such products.
        return f"POWER(ABS({value}), {number(p)})"

    def statement(self, steps: Steps, table: str, value: str, label: str) -> str:
        """The table's columns, then `value` under the name `label`."""
        parts = self.identifier(*table_parts(table)), value, self.identifier(label)
        if self.name == "postgres":
            return steps.lateral(*parts)
        text = steps.nested(*parts)
        if self.is_translated and len((text := _translated(text, self.name)).encode()) > _CLOUD_BYTES:
            raise too_large(f"its statement is over the 1 MB that {self.name} takes")
        return text


def _translated(text: str, dialect: str) -> str:
    import sqlglot

    tree = sqlglot.parse_one(text, "duckdb")
    for subscript in tree.find_all(sqlglot.exp.Bracket):
        subscript.this.type = "ARRAY"  # only then does sqlglot count from 0 where the engine does
    return tree.sql(dialect, copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)


def number(value: float) -> str:
    """Every bit of a finite float. The exponent stops DuckDB from reading it as a decimal."""
    digits = repr(float(value))
    digits += "" if "e" in digits else "e0"
    return f"({digits})" if digits.startswith("-") else digits


def double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def minus(value: str, constant: float) -> str:
    return f"({value} {'-' if constant > 0 else '+'} {number(abs(constant))})" if constant else value


def total(terms: Sequence[str]) -> str:
    if len(terms) > _FLAT_TERMS:
        return f"({total(terms[: len(terms) // 2])} + {total(terms[len(terms) // 2 :])})"
    return terms[0] if len(terms) == 1 else f"({' + '.join(terms) or double('0')})"


def dot(values: Sequence[str], weights: Sequence[float]) -> str:
    least = NEGLIGIBLE * max(map(abs, weights))
    return total(
        [f"{number(weight)} * {value}" for value, weight in zip(values, weights, strict=True) if abs(weight) > least]
    )


def extreme(function: str, values: Sequence[str]) -> str:
    """LEAST or GREATEST."""
    return values[0] if len(values) == 1 else f"{function}({', '.join(values)})"
