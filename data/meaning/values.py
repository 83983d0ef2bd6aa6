"""An attribute's numbers as people write them."""

import math

import numpy as np

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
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
    return f"{share:.1%}" if 0 < share < 0.0095 or 0.995 <= share < 1 else f"{share:.0%}"
