"""Tells numbers that name a row, or another table's row, from numbers that measure something."""

import re

import polars as pl

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ID_WORDS = {"id", "uid", "uuid", "guid", "pk", "fk", "sk", "rowid", "zip", "zipcode", "postcode"}
_ID_WORDS_IF_UNIQUE = {"key", "no", "nr", "num", "number", "code", "ref", "seq"}  # also in "room number", "num"…
_POSITIONS = re.compile(r"index|idx|row ?(n|no|nr|num|number|names?|index|idx)?|unnamed( \d+)?|index level \d+|level 0")
_RUN_TOGETHER = re.compile(r"(user|customer|cust|client|account|order|product|item|member|employee|emp|store|movie)id")
_FEWEST_COUNTED = 10  # a shorter run of consecutive numbers is as likely a measurement
_UNLIKELY_REPEATS = 10  # measurements would have repeated this often, and e^−10 is no coincidence


def named_like_an_id(name: str) -> bool:
    words = words_of(name)
    ends = {*words[:1], *words[-1:]}
    whole = " ".join(words)
    by_word = "id" in ends or bool(set(words[-1:]) & _ID_WORDS) or whole.endswith(("zip code", "postal code"))
    return by_word or bool(_POSITIONS.fullmatch(whole) or _RUN_TOGETHER.fullmatch(whole))


def why_an_identifier(sample: pl.Series, n_rows: int) -> str | None:
    """Why a numeric column is no measurement, from a sample of the table's `n_rows` rows; None if it may be one."""
    by_name = named_like_an_id(sample.name)
    values = sample.alias("values").drop_nulls()
    if not len(values) or not (values.dtype.is_integer() or (_is_whole(values[:64]) and _is_whole(values))):
        return None
    if by_name:
        return "an id, by its name"
    if len(values) < max(len(sample), _FEWEST_COUNTED) or not values[:1024].is_unique().all():
        return None
    span = int(values.max()) - int(values.min()) + 1  # type: ignore[arg-type]
    crowded = len(values) ** 2 / (2 * span) >= _UNLIKELY_REPEATS and span <= 20 * n_rows
    if (span == n_rows or crowded) and values.is_unique().all():
        return "a row number or id"
    return (
        "an id, by its name"
        if set(words_of(sample.name)[-1:]) & _ID_WORDS_IF_UNIQUE and values.is_unique().all()
        else None
    )


def words_of(name: str) -> list[str]:
    """The words of a column's name in lower case, whether marks, capitals or digits part them."""
    return [word.lower() for word in _WORDS.findall(name)]


def _is_whole(values: pl.Series) -> bool:
    floats = values.cast(pl.Float64)
    return bool((floats.is_finite() & (floats == floats.floor())).all())
