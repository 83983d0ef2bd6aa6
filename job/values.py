"""The types of the options' values, and the ways in which people may write them."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
)

from ..credentials import conceal

_SECONDS = {"s": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600, "d": 86_400, "day": 86_400}
_SECONDS |= {"w": 604_800, "week": 604_800}
_SPAN = re.compile(rf"(\d+\.?\d*) ?({'|'.join(_SECONDS)})s?")
_TREATMENTS = ("number", "raw", "flag", "category", "time", "latitude", "longitude", "block")
PAIRS = {
    "weight": "COL=W, such as income=2",
    "treat": "COL=HOW, such as zip=category",
    "null": "COL=VALUE, such as age=-1",
}
_NAMING = re.compile(r"(?:(?=\d+=)|(.*?/))(\d+)=([^\0\r\n]*)")


def _text_of_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def as_names(value: Any) -> Any:
    return () if value is None else (value,) if isinstance(value, str) else value


def _codes(value: Any) -> Any:
    values = value if isinstance(value, list | tuple | set) else [value]
    return tuple(dict.fromkeys(map(str, values)))


def _treatment(value: str) -> str:
    if value not in _TREATMENTS and not value.startswith("block:"):
        raise ValueError(f"one of {', '.join(_TREATMENTS)}, or block:NAME")
    return value


Codes = Annotated[tuple[str, ...], BeforeValidator(_codes)]
Treatment = Annotated[str, AfterValidator(_treatment)]


def as_settings(value: Any) -> Any:
    """Each setting as a mapping, from that or from text such as "algorithm=gmm k=4" or "--algorithm gmm --k 4"."""
    listed = [value] if isinstance(value, Mapping) else as_names(value)
    if not isinstance(listed, list | tuple):
        return value
    return [_setting(each) if isinstance(each, str) else each for each in listed]


def _setting(text: str) -> dict[str, Any]:
    words, found = iter(shlex.split(text)), dict[str, list[str]]()
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            name, value = (word, next(words, "")) if word.startswith("--") else ("algorithm", word)
        found.setdefault(name.removeprefix("--").replace("-", "_"), []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


Address = Annotated[str, BeforeValidator(_text_of_path), Field(min_length=1), AfterValidator(conceal)]
Columns = Annotated[
    tuple[str, ...], BeforeValidator(as_names), AfterValidator(lambda names: tuple(dict.fromkeys(names)))
]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Auto = Literal["auto"]
Start = Literal["k-means++", "forgy", "random-points", "random-partition"]
Linkage = Literal["single", "complete", "average", "weighted", "ward", "centroid", "median", "energy"]


def from_pairs(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | list | tuple | None):
        return value
    found: dict[str, list[str]] = {}
    for column, _, setting in (str(pair).rpartition("=") for pair in as_names(value)):
        if not column:
            raise ValueError(PAIRS[str(info.field_name)])
        found.setdefault(column, []).append(setting)
    return found if info.field_name == "null" else {column: settings[-1] for column, settings in found.items()}


def names_by_id(value: Any) -> Any:
    if isinstance(value, Mapping):
        value = [f"{place}={text}" for place, text in value.items()]
    pairs = [_NAMING.fullmatch(str(pair)) for pair in (as_names(value) if not isinstance(value, int) else [value])]
    if not all(pairs):
        raise ValueError("ID=TEXT on one line, such as 0=Loyal; with --per, VALUE/ID=TEXT")
    names = {f"{pair[1] or ''}{int(pair[2])}": pair[3].strip() for pair in pairs if pair}
    texts = [(place.rpartition("/")[0], text.casefold()) for place, text in names.items() if text]
    if len(set(texts)) < len(texts):
        raise ValueError("a different name for each cluster")
    return names


def gap_as_number_or_span(value: Any) -> Any:
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():f}s"
    if isinstance(value, str) and not _SPAN.fullmatch(value):
        try:
            return float(value)
        except ValueError:
            raise ValueError("a number, or one with a unit: s, min, h, d or w") from None
    return value


def one_is_not_a_share(value: Any) -> Any:
    if str(value) == "1.0":
        raise ValueError("1 for one component, or a share below 1")
    return value


def centres_as_lists(value: Any) -> Any:
    if isinstance(value, str):
        return json.loads(value) if value.startswith("[") else value
    return value.tolist() if hasattr(value, "tolist") else value


def gap_seconds(gap: float | str) -> float:
    """The length of a --gap between dates or timestamps, where a plain number counts days."""
    span = _SPAN.fullmatch(gap) if isinstance(gap, str) else None
    return float(span[1]) * _SECONDS[span[2]] if span else float(gap) * _SECONDS["d"]
