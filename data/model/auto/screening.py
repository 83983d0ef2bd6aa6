"""Tells columns that describe a row from those that name it, or record how it was collected."""

import re

import numpy as np
import polars as pl

from ..features import CLOCK, kind_of
from ..identifiers import named_like_an_id, why_an_identifier, words_of

_CALENDAR = {"year", "yr", "quarter", "qtr", "month", "week", "day", "date", "period", "wave", "yyyymm", "yyyymmdd"}
_CALENDAR |= {"mo", "minute", "second"}
_EVENTS = {"survey", "fiscal", "calendar", "report", "reporting", "data", "sample", "study", "interview", "obs"}
_EVENTS |= {"observation", "order", "sale", "sales", "sold", "purchase", "invoice", "transaction", "issue", "census"}
_FILLERS = {"of", "the", "no", "num", "number", "name", "key"}
_PIPELINE = {"etl", "elt", "dbt", "fivetran", "airbyte", "sdc", "ingest", "ingested", "ingestion", "snapshot", "batch"}
_LOADING = {"load", "loaded", "extract", "extracted", "import", "imported", "sync", "synced", "updated", "modified"}
_STAMPS = _CALENDAR | {"at", "on", "by", "ts", "dt", "time", "timestamp", "hour", "file", "run", "job", "source"}
_BOOKKEEPING = re.compile(r"(source|src) (file|system)( name)?|file ?name|(schema|row|record) version")
_CODES = {"code", "cd", "fips", "sku", "ean", "upc", "isbn", "ssn", "phone", "sic", "naics", "mcc", "postal"}
_CODES |= {"no", "nr", "nbr", "key"}
# Things that are numbered, not counted.
_NUMBERED = {"store", "branch", "account", "order", "invoice", "ticket", "policy", "card", "serial", "part", "flight"}
_NUMBERED |= {"customer", "employee", "product", "route", "site", "firm", "subject", "department", "dept", "phone"}
_SORTS = {"type", "category", "region", "state", "country", "county", "city", "district", "channel", "status"}
_A_CODE = "a numeric code; pass --treat COL=category to use it"
_PERSONAL = re.compile(r"((first|last|middle|given|family|full|sur|fore|user) ?)?name|e ?mail( address)?")
_DATE = r"^(\d{4}[-/]\d\d?([-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}[- ]?Q[1-4]|[A-Za-z]{3}[- ]\d{4})([ T].*)?$"
_PROSE_WORDS = 8
_FEW_NAMES = 12  # a column called "name" with no more values than this names kinds of thing, not people
_COMMON_SHARE, _MOST_LEVELS = 0.005, 50
_PROBE_ROWS = 256
_NAME_IT = "name it in --features to use it"


def why_left_out(name: str, sample: pl.Series, n_rows: int) -> str | None:
    """Why a column is not a feature by default, from a sample of the table's `n_rows` rows; None if it is one."""
    kind, words = kind_of(sample.dtype), words_of(name)
    if sample.null_count() == len(sample):
        return None
    if _is_about_loading(words):
        return f"bookkeeping, by its name; {_NAME_IT}"
    if sample.dtype.is_float() and not _is_calendar(words) and (np.modf(sample[:16].to_numpy())[0] > 0).any():
        return None  # a measurement, and a wide table has thousands
    values = sample.alias("values").drop_nulls()
    if kind == "number":
        return why_an_identifier(sample, n_rows) or _why_no_quantity(words, values)
    if kind == "list":
        lengths = values.list.len() if isinstance(values.dtype, pl.List) else pl.Series([1])
        return "lists of different lengths" if lengths.filter(lengths > 0).n_unique() > 1 else None
    return _why_no_category(name, words, values.cast(pl.String)) if kind == "category" else None


def is_time_of_day(sample: pl.Series) -> bool:
    """Whether a text column holds times such as 07:30 or 19:05:12."""
    return kind_of(sample.dtype) == "category" and _nearly_all(sample.alias("values").cast(pl.String), CLOCK)


def is_numbered_category(name: str, sample: pl.Series) -> bool:
    """Whether a column holds a few whole numbers under a name such as "region" or "payment_type"."""
    is_named = sample.dtype.is_integer() and _names_a_sort(words_of(name))
    return is_named and 2 < sample.alias("values").drop_nulls().n_unique() <= _FEW_NAMES


def is_last_resort(reason: str) -> bool:
    """Whether a column that is left out for this reason is still better than having no feature."""
    return reason.startswith(("a part of the calendar", "bookkeeping"))


def _is_about_loading(words: list[str]) -> bool:
    stamped = bool(_LOADING.intersection(words) and _STAMPS.intersection(words[-1:]))
    by_tool = bool(_PIPELINE.intersection(words[:1])) and not {"size", "count", "weight"}.intersection(words)
    return stamped or by_tool or bool(_BOOKKEEPING.fullmatch(" ".join(words)))


def _is_calendar(words: list[str]) -> bool:
    """As in "year", "survey_year" or "WeekofPurchase", but not "year_built" or "day_minutes"."""
    rest = {word.removesuffix("of") if word.removesuffix("of") in _CALENDAR else word for word in words}
    return bool(rest & _CALENDAR) and rest <= _CALENDAR | _EVENTS | _FILLERS


def _why_no_quantity(words: list[str], values: pl.Series) -> str | None:
    probe = values.head(_PROBE_ROWS).cast(pl.Float64)
    whole, years = bool((probe == probe.floor()).all()), bool(probe.is_between(1800, 2200).all())
    if _is_calendar(words) and (years or (whole and _is_evenly_covered(values))):
        return f"a part of the calendar; {_NAME_IT}"
    if whole and words[-1:] in (["date"], ["dt"]) and probe.is_between(18_000_101, 22_001_231).all():
        return f"a date; {_NAME_IT}"
    is_numbering = words[-1:] in (["number"], ["num"]) and bool(_NUMBERED.intersection(words[-2:-1]))
    if whole and (is_numbering or _CODES.intersection(words[-1:])) and values.n_unique() > 2:
        return _A_CODE
    return _A_CODE if whole and _names_a_sort(words) and values.n_unique() > _FEW_NAMES and values.min() >= 0 else None  # type: ignore[operator]


def _names_a_sort(words: list[str]) -> bool:
    if len(words) == 1:
        return words[0] in _NUMBERED | _SORTS
    return words[-1:] in (["type"], ["category"], ["status"]) and not {"per", "by", "of", "in"}.intersection(words)


def _is_evenly_covered(values: pl.Series) -> bool:
    """Whether the values could be places in a calendar. A column called "day" may also hold a measured amount."""
    return 2 * values.n_unique() <= len(values)


def _why_no_category(name: str, words: list[str], text: pl.Series) -> str | None:
    if named_like_an_id(name):
        return "an id, by its name"
    if is_time_of_day(text):
        return None
    if _nearly_all(text, _DATE):
        return f"a date; {_NAME_IT}"
    counts = text.value_counts()["count"].sort(descending=True)
    if _is_calendar(words) and "day" not in words:
        return f"a part of the calendar; {_NAME_IT}"
    if len(counts) > _FEW_NAMES:
        if _PERSONAL.fullmatch(" ".join(words)):
            return "a name"
        if text.head(_PROBE_ROWS).str.count_matches(" ", literal=True).to_numpy().mean() + 1 >= _PROSE_WORDS:
            return "free text"
        if _nearly_all(text, r"^\d{3,}$"):
            return _A_CODE
    common = counts.head(_MOST_LEVELS)
    common = common.filter(common >= max(_COMMON_SHARE * len(text), 2 if len(text) < 30 else 3))
    return "text in which most values are rare" if 2 * common.sum() < len(text) else None


def _nearly_all(text: pl.Series, pattern: str) -> bool:
    probe = text.drop_nulls().head(_PROBE_ROWS)
    return len(probe) > 0 and probe.str.contains(pattern).sum() >= 0.9 * len(probe)
