"""Finds columns that belong together: a place's latitude and longitude, and series of columns in one unit."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from ..identifiers import words_of
from ..tails import bulk, long_tail_knee, quantiles
from .limits import SampledNumber

WIDE_BLOCK = 16  # columns; from here on, a block is an embedding, an image or a spectrum

_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_AXES = {"x", "y", "z", "easting", "northing"}
_HOURS = re.compile(r"(.* )?(hour|hr)( of( the)? day)?")
_RATES = {"per", "an", "each", "by"}
_SAME_UNIT, _SAME_MAP = 4, 10  # how far spreads may differ: in a longer series, and among two or three coordinates


def places(columns: Mapping[str, np.ndarray]) -> dict[str, str]:
    """Each longitude column's latitude column: named alike, and within range. `columns` hold ascending values."""

    def named(words: set[str], most: float) -> dict[tuple[str, ...], str]:
        found = {}
        for name, ordered in columns.items():
            own = words_of(name)
            if words.intersection(own) and len(ordered) and abs(quantiles(ordered, 0.02, 0.98)).max() <= most:
                found[tuple(word for word in own if word not in words)] = name
        return found

    latitudes = named(_LATITUDE, 90)
    return {name: latitudes[rest] for rest, name in named(_LONGITUDE, 360).items() if rest in latitudes}


def place_among(rows: pl.DataFrame) -> tuple[str, str] | None:
    """The latitude and longitude columns of some rows, if they have just one such pair."""
    numeric = (column for column in rows.get_columns() if column.dtype.is_numeric())
    values = {column.name: column.alias("values").cast(pl.Float64).to_numpy() for column in numeric}
    pairs = places({name: np.sort(column[~np.isnan(column)]) for name, column in values.items()})
    return next((latitude, longitude) for longitude, latitude in pairs.items()) if len(pairs) == 1 else None


def is_hour_of_day(name: str, ordered: np.ndarray) -> bool:
    """Whether a column is named as an hour, and goes around most of the clock."""
    words = words_of(name)
    named = bool(_HOURS.fullmatch(" ".join(words))) and not _RATES.intersection(words)
    return named and len(ordered) > 0 and ordered[0] >= 0 and 18 <= ordered[-1] <= 24


def blocks(columns: Mapping[str, np.ndarray], flags: set[str]) -> dict[str, list[str]]:
    """Series such as x0, x1 or pixel_1 … pixel_64 whose spreads suit one unit, by a name for each.

    `flags` have two values. They join only a wide series of other numbers, as the pixels on an image's border do.
    """
    series: dict[tuple[str, ...], list[str]] = {}
    for name in columns:
        words = words_of(name)
        stem = tuple("#" if word.isdigit() else "@" if word in _AXES else word for word in words)
        if "#" in stem or "@" in stem:
            series.setdefault(stem, []).append(name)
    found = {}
    for names in series.values():
        numbers = [name for name in names if name not in flags]
        names = names if len(numbers) >= max(WIDE_BLOCK, len(names) / 2) else numbers
        if len(names) > 1 and _share_a_unit([columns[name] for name in names]):
            found[f"{names[0]}, {names[1]}" if len(names) == 2 else f"{names[0]} … {names[-1]}"] = names
    return found


def _share_a_unit(columns: list[np.ndarray]) -> bool:
    spreads = np.sort(
        [SampledNumber(ordered, ordered, bulk(ordered)).span if len(ordered) else 0 for ordered in columns]
    )
    if len(columns) >= WIDE_BLOCK:  # an image's border hardly varies, but nothing may tower over the rest
        return bool(spreads[-1] <= _SAME_UNIT * np.median(spreads))
    amounts = (ordered for ordered in columns if len(ordered) and ordered[0] >= 0)
    return bool(spreads[-1] <= (_SAME_MAP if len(columns) <= 3 else _SAME_UNIT) * spreads[0]) and not any(
        map(long_tail_knee, amounts)
    )
