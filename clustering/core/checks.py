"""Checks of the parameters that algorithms take. Each returns the value, or raises InputError with its name."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from ...errors import InputError, suggestion


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Use a whole number of at least {least}.")
    return int(value)


def check_number(name: str, value: Any, least: float, *, exclusive: bool = False, most: float = math.inf) -> float:
    """`value` as a finite float from `least` to `most`; `exclusive` rules out `least` itself."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and least <= number <= most) or (exclusive and number == least):
        lower = f"above {least:g}" if exclusive else f"of at least {least:g}"
        upper = f" and at most {most:g}" if most < math.inf else ""
        raise InputError(f"{name} is {value!r}. Use a finite number {lower}{upper}.")
    return number


def check_option(name: str, value: Any, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise InputError(f'There is no {name} "{value}". {suggestion(str(value), known)}')
    return value
