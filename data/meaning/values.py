"""An attribute's numbers and levels as people write them."""

import math
import re
from collections.abc import Collection

import numpy as np

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_LONG_LEVEL = 18
_WORD = re.compile(r"[^ _/-]+[ _/-]*|[ _/-]+")
_YEARS = (1800, 2200)  # a number in this range may be a year, which takes no separator


def in_words(kind: str, value: float | None, exact: bool = False) -> str:
    """About three digits of a value of `Attribute.numbers`. With `exact`, whole seconds are all kept."""
    if value is None or not math.isfinite(value):
        return "–"
    if kind == "flag":
        return percent(value)
    if kind in ("date", "timestamp"):
        return str(np.datetime64(round(value), "D" if kind == "date" else "s").astype("datetime64[D]"))
    if kind == "time":
        minutes, seconds = divmod(round(value), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + f":{seconds:02}" * exact
    if kind == "duration":
        fitting = (unit for unit in _UNITS if abs(value) >= unit[1] and not (exact and value % unit[1]))
        name, size = next(fitting, _UNITS[-1])
        return f"{round(value / size) if exact else in_words('number', value / size)} {name}"
    if 100 <= abs(value) < 1e12:
        return f"{value:.0f}" if _YEARS[0] <= value <= _YEARS[1] else f"{value:,.0f}"
    return f"{value:z.3g}"


def percent(share: float) -> str:
    """With a decimal where a whole number would read as none or all."""
    if 1e-9 < share < 0.0095 or 0.995 <= share < 1 - 1e-9:
        return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"
    return f"{share:.0%}"


def short_levels(levels: Collection[str]) -> dict[str, str]:
    """Long levels of one column without the words with which they all begin or end."""
    words = [_WORD.findall(level) for level in levels]
    if len(levels) < 2 or max(map(len, levels)) <= _LONG_LEVEL:
        return {level: level for level in levels}
    room = min(map(len, words)) - 1
    head = next((at for at in range(room) if len({each[at] for each in words}) > 1), room)
    tail = next((at for at in range(room - head) if len({each[-1 - at] for each in words}) > 1), room - head)
    kept = ("".join(each[head : len(each) - tail]).strip(" _/-") for each in words)
    return {level: text or level for level, text in zip(levels, kept, strict=True)}
