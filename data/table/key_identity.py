"""When two keys are the same key, although they were read as different types.

A value's *spelling* is its text, which is the same for 7, 7.0 and "7". Its *identity* also sets aside the ways in which
text can write one value: "007", "2022-1-8", a uuid in capitals. Equal spellings are one key. Equal identities may be
two, as the ids "1.1" and "1.10" are, so they count only where no spelling is equal.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import polars as pl

_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?$"
_MOMENT = r"^[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}([ T][0-9]|$)"
_MOMENT_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f%#z")
_HEXADECIMAL = r"(?i)^((\\x|0x)?[0-9a-f]+|\{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?)$"
_BOOLEAN = "(?i)^(true|false)$"
_UUID_PARTS, _DASHED = "".join(f"([0-9a-f]{{{width}}})" for width in (8, 4, 4, 4, 12)), "$1-$2-$3-$4-$5"
# Two passes that spare most keys all the others.
_CANONICAL = "^([1-9][0-9]{0,18}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$"
_MAY_VARY = "|".join(f"({pattern})" for pattern in (r"^\s|\s$", _NUMBER, _MOMENT, _HEXADECIMAL, _BOOLEAN))
# The hexadecimal of well-formed UTF-8 (RFC 3629) with no control character or backslash. T is a trailing byte.
_PRINTABLE = (
    "^([2-46].|5[^c]|7[^f]|c2[ab].|c[3-9a-f]T|d.T|e0[ab].T|e[^0d]TT|ed[89].T|f0[9ab].TT|f[1-3]TTT|f48.TT)+$"
).replace("T", "[89ab].")


@dataclass(frozen=True)
class KeyForm:
    """The form in which the keys of some tables are compared. `types` has, for each key column, all that it has had."""

    types: tuple[frozenset[pl.DataType], ...]

    @classmethod
    def of(cls, schemas: Iterable[pl.Schema]) -> "KeyForm":
        """For tables whose key columns have these `schemas`."""
        return cls(tuple(map(frozenset, zip(*(schema.dtypes() for schema in schemas), strict=True))))

    @property
    def common_types(self) -> list[pl.DataType]:
        """For each column, a type that holds the keys of all the tables without loss: text, if no other does."""
        return [_common_type(types) for types in self.types]

    @property
    def has_text(self) -> bool:
        """Whether some keys are compared as text, and so may be spelt in several ways."""
        return pl.String in self.common_types

    def common(self, keys: pl.DataFrame) -> pl.DataFrame:
        """One table's key columns, in the common types."""
        pairs = zip(keys, self.common_types, strict=True)
        return pl.DataFrame([spelling(column) if dtype == pl.String else column.cast(dtype) for column, dtype in pairs])

    def identities(self, common: pl.DataFrame) -> pl.DataFrame:
        """The identities of keys that are in the common types."""
        pairs = zip(common, self.types, strict=True)
        return pl.DataFrame([_identity(keys, types) if keys.dtype == pl.String else keys for keys, types in pairs])


def spelling(values: pl.Series) -> pl.Series:
    """Each value as text, which depends on the value and not on its type. Different values are spelt differently."""
    dtype = values.dtype
    if dtype == pl.Binary:
        escaped = ("\\x" + values.bin.encode("hex")).str.replace(rf"^\\x{_UUID_PARTS}$", _DASHED)
        return _printable(values).fill_null(escaped)
    if dtype.is_float():
        whole = values.cast(pl.Int128, strict=False).set((values != values.floor()).fill_null(False), None)
        return whole.cast(pl.String).fill_null(values.cast(pl.String))
    if dtype.is_decimal():
        return _without_spare_zeros(values.cast(pl.String))
    if isinstance(dtype, pl.Datetime):
        in_utc = values.dt.convert_time_zone("UTC") if dtype.time_zone else values
        return in_utc.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    if dtype.is_nested():
        return pl.Series(values.name, [None if value is None else str(value) for value in values.to_list()], pl.String)
    return (values.cast(pl.Int8) if dtype == pl.Boolean else values).cast(pl.String)


def zone_is_unclear(types: Iterable[pl.DataType]) -> bool:
    """Whether times with no zone meet times in a local one, so that the same clock time may be another instant."""
    zones = {getattr(dtype, "time_zone", None) for dtype in types}
    return None in zones and bool(zones - {None, "UTC", "Etc/UTC"})


def _common_type(types: frozenset[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return next(iter(types))
    fits = all(dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128) for dtype in types)
    return pl.Int64() if fits else pl.String()


def _identity(texts: pl.Series, types: frozenset[pl.DataType]) -> pl.Series:
    if types & {pl.Binary, pl.Float32, pl.Float64}:
        return _canonical(texts, types)
    unusual = texts.set(texts.str.contains(_CANONICAL).fill_null(False), None)
    return _rewritten(unusual, _MAY_VARY, partial(_canonical, types=types)).fill_null(texts)


def _canonical(texts: pl.Series, types: frozenset[pl.DataType]) -> pl.Series:
    texts = _rewritten(texts.str.strip_chars(), _HEXADECIMAL, _bare_digits)
    # Bytes that happen to be printable were spelt as text, and their hexadecimal was not. Digits alone are a number.
    may_be_bytes = "." if pl.Binary in types else "[a-f]"
    while not (decoded := _rewritten(texts, may_be_bytes, _decoded)).equals(texts):
        texts = _rewritten(decoded.str.strip_chars(), _HEXADECIMAL, _bare_digits)
    texts = texts.str.replace(f"^{_UUID_PARTS}$", _DASHED)
    texts = _rewritten(texts, _BOOLEAN, lambda words: spelling(words.str.len_bytes() == len("true")))
    texts = _rewritten(texts, _MOMENT, _microseconds)
    if narrowest := next((dtype for dtype in (pl.Float32, pl.Float64) if dtype in types), None):
        return _rewritten(texts, _NUMBER, lambda numbers: spelling(numbers.cast(pl.Float64).cast(narrowest)))
    return _rewritten(texts, r"^[-+]?[0-9]+(\.[0-9]*)?$", _without_spare_zeros)


def _rewritten(texts: pl.Series, pattern: str, rewrite: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`texts`, with those that match `pattern` put through `rewrite`, unless that gives null."""
    matches = texts.str.contains(pattern).fill_null(False)
    if not matches.any():
        return texts
    return rewrite(texts.set(~matches, None)).fill_null(texts).alias(texts.name)


def _printable(values: pl.Series) -> pl.Series:
    """Bytes as the text that they encode, or null if they are not printable UTF-8."""
    digits = values.bin.encode("hex")  # decoded again because older Polars would cast the bytes beneath a null too
    return digits.set(~digits.str.contains(_PRINTABLE).fill_null(False), None).str.decode("hex").cast(pl.String)


def _decoded(hexadecimal: pl.Series) -> pl.Series:
    return _printable(hexadecimal.str.decode("hex", strict=False))


def _bare_digits(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.replace_all(r"^(\\x|0x)|[-{}]", "")


def _without_spare_zeros(numbers: pl.Series) -> pl.Series:
    return numbers.str.replace(r"^\+?(-?)0*([0-9])", "$1$2").str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "$1")


def _microseconds(moments: pl.Series) -> pl.Series:
    moments = moments.str.replace_many(["/", "T", " UTC"], ["-", " ", "Z"])
    readings = (moments.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us") for form in _MOMENT_FORMATS)
    return "@" + pl.select(pl.coalesce(map(pl.lit, readings))).to_series().cast(pl.String)
