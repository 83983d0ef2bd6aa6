"""Arithmetic and names as each engine needs them. Snowflake and BigQuery get DuckDB's text, translated by sqlglot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import InputError, suggestion
from ..text import identifier, table_parts
from .select import Steps, too_large

DIALECTS = ("duckdb", "postgres", "snowflake", "bigquery")
_FLAT_TERMS = 32  # longer sums are nested by halves, because parsers limit an expression's depth
_MOST_BYTES = {"snowflake": 1_000_000, "bigquery": 256_000}  # of the query that defines a view
_DAY = 86_400e6
_MICROSECONDS = (
    ("YEAR", 360 * _DAY),
    ("MONTH", 30 * _DAY),
    ("DAY", _DAY),
    ("HOUR", 3600e6),
    ("MINUTE", 60e6),
    ("MICROSECONDS", 1),  # includes the seconds
)
_DBT_RELATION = re.compile(r"\{\{(?P<braced>.+)\}\}|(?P<bare>(ref|source)\s*\(.+\))", re.DOTALL)
_STAND_IN = "_cf_relation"  # for dbt's relation, which is not SQL, until the statement is translated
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

    def numeric(self, column: str) -> str:
        """A numeric column as a double."""
        # PostgreSQL has no such cast for money, but money over money is a double. '1' takes the column's own type.
        return double(f"{column} / '1'" if self.name == "postgres" else column)

    def element(self, column: str, position: int) -> str:
        """A list's element as a double, counting from 0. A PostgreSQL array may start at any subscript."""
        subscript = f"ARRAY_LOWER({column}, 1) + {position}" if self.name == "postgres" else position + 1
        return double(f"{column}[{subscript}]")

    def epoch_seconds(self, column: str, is_date: bool) -> str:
        """Seconds since 1970 UTC, whatever the session's zone. Null for an infinite date."""
        if not self.is_translated:
            return f"CASE WHEN ISFINITE({column}) THEN {double(f'EXTRACT(EPOCH FROM {column})')} END"
        # Each engine's own function, which sqlglot passes through. Snowflake would cast in the session's zone.
        if self.name == "bigquery":
            return f"{double(f'UNIX_MICROS(CAST({column} AS TIMESTAMPTZ))')} / 1e6"
        moment = f"CAST({column} AS TIMESTAMP)" if is_date else column
        return double(f"DATE_PART('epoch_microsecond', {moment})") + " / 1e6"

    def duration_seconds(self, column: str) -> str:
        """A duration's length as the sources read it. EXTRACT(EPOCH …) would count a year as 365.25 days, not 360."""
        if self.is_translated:
            raise InputError(f"The duration {column} cannot be exported to {self.name}. Fit on its seconds instead.")
        fields = (f"{double(f'EXTRACT({field} FROM {column})')} * {number(size)}" for field, size in _MICROSECONDS)
        return f"{total(list(fields))} / 1e6"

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

    def statement(self, steps: Steps, table: str, value: str, label: str, derived: str | None = None) -> str:
        """The table's columns, `value` under the name `label`, and a column that is `derived` from those.

        With dbt's ref() or source() for `table`, it is a dbt model.
        """
        in_dbt = _DBT_RELATION.fullmatch(table.strip())
        parts = _STAND_IN if in_dbt else self.identifier(*table_parts(table)), value, self.identifier(label)
        text = steps.lateral(*parts) if self.name == "postgres" else steps.nested(*parts)
        text = f"SELECT *, {derived}\nFROM (\n{text}) AS labelled" if derived else text
        if self.is_translated:
            text, most = _translated(text, self.name), _MOST_BYTES[self.name]
            if len(text.encode()) > most:
                raise too_large(f"its statement is over the {most // 1000:,} KB that a view may have in {self.name}")
        if not in_dbt:
            return text
        before, _, after = text.rpartition(_STAND_IN)
        return f"{_inert_in_jinja(before)}{{{{ {in_dbt['bare'] or in_dbt['braced'].strip()} }}}}{after}"


def _inert_in_jinja(text: str) -> str:
    """`text` as a template that renders to it. A name or a level may hold Jinja's marks, or a carriage return."""
    return re.sub(r"[{\r]", lambda found: f"{{{{ {found[0]!r} }}}}", text)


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
