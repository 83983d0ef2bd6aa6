"""Names and values as SQL that DuckDB and PostgreSQL both read, so that whatever they hold stays text."""

import datetime
import math
import re
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any

from ..errors import InputError


def identifier(*parts: str) -> str:
    """A quoted name; with several parts, a qualified one."""
    return ".".join(_quoted(part, '"') for part in parts)


def table_parts(name: str) -> tuple[str, ...]:
    """A table's name as a user typed it, split at the dots that are not inside double quotes."""
    parts = re.findall(r'(?:^|\.)(?:"((?:[^"]|"")+)"(?=\.|$)|([^.]*))', name)
    if not 1 <= len(parts) <= 3 or name.startswith(".") or not all(map(any, parts)):
        raise InputError(f"{name!r} is not a table's name. Write TABLE or SCHEMA.TABLE, quoting a part that has a dot.")
    return tuple(quoted.replace('""', '"') or bare for quoted, bare in parts)


def literal(value: Any) -> str:
    """None, a boolean, a number, text, a date or a timestamp. A float keeps every bit."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | Decimal():
            return f"({value})" if value < 0 else str(value)
        case float():
            # Without an exponent DuckDB reads a decimal, and can round twice.
            digits = repr(float(value)) if math.isfinite(value) else str(Decimal(value))
            return f"CAST({literal(digits)} AS DOUBLE PRECISION)"
        case datetime.datetime():
            return f"CAST('{value.isoformat(' ')}' AS {'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'})"
        case datetime.date():
            return f"CAST('{value.isoformat()}' AS DATE)"
        case str():
            return _quoted(value, "'")
    raise TypeError(f"No SQL literal for {type(value).__name__}")


@cache
def template(file_name: str) -> str:
    """The text of a .sql file in this folder, whose {placeholders} are for `str.format`."""
    return (files(__package__) / file_name).read_text(encoding="utf-8")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} holds a NUL character, which SQL cannot. Remove it in the source.")
    return mark + text.replace(mark, mark * 2) + mark
