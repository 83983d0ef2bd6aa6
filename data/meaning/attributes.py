"""The columns by which clusters are profiled, and how each becomes numbers that compare as DuckDB compares them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa

from ...errors import InputError
from ...job import Job
from ..model.auto.screening import is_time_of_day, why_left_out
from ..model.features import Feature, kind_of
from ..model.identifiers import words_of
from ..model.transform import LARGEST_VALUE
from ..table.arrow_types import is_opaque
from ..table.frames import polars_type

Kind = Literal["number", "flag", "date", "timestamp", "duration", "time", "category", "boolean", "text"]
Role = Literal["feature", "described", "other"]

_MOST_LEVELS = 50
_FEW_LEVELS = 12  # of more values than this, one that very few rows hold may stand for a person
_LEAST_ROWS = 3
_SHORT_LIST = 8  # the elements of a longer list, such as an embedding, mean nothing one by one
_MOST_OTHERS = 40  # columns that are profiled unasked
_PROBE_ROWS = 2048
_PROSE_WORDS = 4
_PERSONAL_WORDS = {"name", "surname", "firstname", "lastname", "fullname", "username", "login", "email", "mail"}
_PERSONAL_WORDS |= {"phone", "telephone", "tel", "mobile", "msisdn", "ssn", "passport", "iban", "address", "ip"}
_DIGIT = re.compile(r"\d")
_CONTACT = re.compile(r"\S+@\S+\.\w+|\+\d[\d ().-]{7,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}")


@dataclass(frozen=True)
class Attribute:
    """A source column, or one element of a short list. A flag is a number that is 0 or 1."""

    column: str
    kind: Kind
    role: Role
    dtype: pl.DataType
    is_asked: bool = False  # whether --target or --describe names it
    levels: tuple[str, ...] = ()  # the commonest first; the rest count as one more
    element: int | None = None
    feature: Feature | None = None

    @property
    def name(self) -> str:
        return self.column if self.element is None else f"{self.column}[{self.element}]"

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "boolean")

    def numbers(self, rows: pl.DataFrame) -> np.ndarray:
        """NaN for a null, and infinity for a NaN, which DuckDB ranks above all numbers.

        A date is days since 1970, a timestamp seconds since then, a time or duration seconds, and a level its position.
        """
        values = rows.get_column(self.column).alias("values")  # Polars takes some names for patterns
        if self.element is not None:
            lists = values.arr if isinstance(values.dtype, pl.Array) else values.list
            values = lists.get(self.element, null_on_oob=True)
        if self.has_levels:
            text = values.cast(pl.String)
            places = text.cast(pl.Enum(self.levels), strict=False).to_physical().fill_null(len(self.levels))
            numbers = places.to_numpy().astype(np.float64)
            return np.where(text.is_null().to_numpy(), np.nan, numbers) if text.has_nulls() else numbers
        if self.kind in ("time", "duration"):
            values = Feature(self.column, self.kind).numbers(values)
        elif self.kind == "timestamp":
            return values.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
        elif isinstance(values.dtype, pl.Decimal) and values.dtype.scale > 6:
            values = values.cast(pl.String)  # dividing by so large a power of ten would round twice
        numbers = (values if values.dtype == pl.Float64 else values.cast(pl.Float64)).to_numpy()
        if values.dtype.is_float() and np.isnan(numbers).sum() > values.null_count():
            return values.fill_nan(np.inf).cast(pl.Float64).to_numpy()
        return numbers

    def measured(self, rows: pl.DataFrame, numbers: np.ndarray) -> np.ndarray:
        """`numbers`, with NaN also for what is too large to add up and for a code that means missing."""
        absent = (numbers >= LARGEST_VALUE) | (numbers <= -LARGEST_VALUE)
        if self.feature and self.feature.missing_codes and not self.has_levels:
            absent |= self.feature.is_coded(rows.get_column(self.column)).to_numpy()
        return np.where(absent, np.nan, numbers) if absent.any() else numbers


def columns_to_profile(job: Job, schema: pa.Schema, features: Sequence[Feature], hidden: Sequence[str]) -> list[str]:
    """The features, the columns that the job names, and others of `schema` that have no role and are not `hidden`."""
    kinds = {field.name: None if is_opaque(field) else kind_of(polars_type(field)) for field in schema}
    for name in job.describe:
        if kinds[name] in (None, "list") and schema.field(name).type != pa.null():
            raise InputError(f'Column "{name}" is of type {schema.field(name).type}. Take it out of --describe.')
    own = [each.name for each in features if each.kind != "distances" and not is_embedding(each)]
    taken = {*hidden, *job.exclude, *job.group, job.per, job.row_weight}
    taken |= {column for each in features for column in each.columns}
    plain = [name for name, kind in kinds.items() if kind not in (None, "list")]
    others = [name for name in plain if name not in taken][:_MOST_OTHERS]
    asked = [name for name in (*job.target, *job.describe) if name in plain]
    return [name for name in dict.fromkeys([*own, *asked, *others]) if kinds.get(name)]


def attributes_of(job: Job, sample: pl.DataFrame, features: Sequence[Feature], n_rows: int) -> Iterator[Attribute]:
    """Those of the sample's columns. One that nobody named is left alone if it might identify a row."""
    by_name = {feature.name: feature for feature in features}
    for values in sample:
        name, feature = values.name, by_name.get(values.name)
        is_asked = name in (*job.target, *job.describe)
        role: Role = "feature" if feature else "described" if is_asked else "other"
        values = values.alias("values")
        if feature and feature.kind == "list":
            inner = values.dtype.inner  # type: ignore[attr-defined]
            yield from (Attribute(name, "number", role, inner, element=index) for index in range(feature.length))
        elif role != "other" or _is_harmless(name, values, n_rows):
            kind = _kind(values, feature, name in job.describe)
            levels = _levels(values) if kind in ("category", "boolean") else ()
            yield Attribute(name, kind, role, values.dtype, is_asked, levels, feature=feature)


def is_embedding(feature: Feature) -> bool:
    return feature.length > _SHORT_LIST


def is_personal(name: str, values: pl.Series) -> bool:
    """Whether a column is called, or looks like, a name, an email address or a telephone number."""
    probe = values[:20].alias("values").cast(pl.String).drop_nulls() if kind_of(values.dtype) == "category" else ()
    by_look = any(map(_CONTACT.fullmatch, probe)) or 2 * sum(map(_is_full_name, probe)) > len(probe)
    return by_look or bool(_PERSONAL_WORDS.intersection(words_of(name)))


def _is_full_name(text: str) -> bool:
    words = text.replace(",", " ").split()
    return 2 <= len(words) <= 5 and all(word[0].isupper() for word in (words[0], words[-1])) and not _DIGIT.search(text)


def _is_harmless(name: str, values: pl.Series, n_rows: int) -> bool:
    probe = values.drop_nulls().gather_every(len(values) // _PROBE_ROWS + 1)
    distinct = probe.n_unique()
    if distinct < 2 or (distinct > _FEW_LEVELS and is_personal(name, probe)) or why_left_out(name, probe, n_rows):
        return False
    if kind_of(probe.dtype) == "category":
        return 2 * distinct <= len(probe)
    is_long_code = probe.dtype.is_numeric() and (probe.cast(pl.Float64).abs() >= 1e6).all()
    return not (is_long_code and 2 * distinct > len(probe))


def _kind(values: pl.Series, feature: Feature | None, is_described: bool) -> Kind:
    kind = kind_of(values.dtype)
    if feature and feature.kind in ("category", "time"):
        return feature.kind
    if kind == "number":
        known = values.drop_nulls().cast(pl.Float64).to_numpy()
        return "flag" if all(((part == 0) | (part == 1)).all() for part in (known[:64], known)) else "number"
    if kind == "category" and is_time_of_day(values):
        return "time"
    if kind == "category" and is_described:
        text = values.cast(pl.String).drop_nulls()
        distinct = text.n_unique()
        is_prose = distinct > _MOST_LEVELS and (text.str.count_matches(" ").to_numpy() + 1).mean() >= _PROSE_WORDS
        return "text" if is_prose or (distinct > _FEW_LEVELS and 2 * distinct > len(text)) else "category"
    return kind  # type: ignore[return-value]


def _levels(values: pl.Series) -> tuple[str, ...]:
    counts = values.cast(pl.String).drop_nulls().value_counts().sort("count", "values", descending=[True, False])
    least = _LEAST_ROWS if counts.height > _FEW_LEVELS else 1
    return tuple(level for level, count in counts[:_MOST_LEVELS].rows() if count >= least and "\0" not in level)
