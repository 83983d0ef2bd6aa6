"""The shape of a numeric column: where its bulk lies, whether it has a long tail or two modes, and how it is tamed.

Functions take a column's values in ascending order, with none missing.
"""

import math
from typing import NamedTuple

import numpy as np

SOFTNESS = 8  # beyond the core, distances shrink as a logarithm whose knee is the core's width over this
FEWEST_IN_A_GROUP = 5  # fewer far values are slips
WIDE_GAP = 2.0  # an empty stretch this many times as long as the values before it parts them from the rest

_SKETCH = np.linspace(0.002, 0.998, 250)
_LONG_TAIL = 1.0  # the skewness that calls for a logarithm; an exponential distribution has 2
_TAMED_TAIL = 0.5  # the skewness that the logarithm should leave
_FEWEST_DISTINCT = 8  # fewer values are ratings or small counts, which have neither tails nor modes
_FEWEST_ROWS = 20
_VALLEY_DEVIATIONS = 3.5
_VALLEY_DEPTH = 0.6
_GOLDEN = (5**0.5 - 1) / 2  # its multiples cover the unit interval evenly


class Bulk(NamedTuple):
    """values[start:stop], which no wide gap divides. `gap` is the least that would have been wide."""

    start: int
    stop: int
    gap: float


def tamed(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Values clipped to limits[0] and limits[3], and drawn in logarithmically beyond limits[1] and limits[2]."""
    lowest, low, high, highest = limits
    inside = np.clip(values, low, high)
    excess, knee = np.clip(values, lowest, highest) - inside, (high - low) / SOFTNESS
    return inside + np.copysign(knee * np.log1p(abs(excess) / knee), excess)


def quantiles(ordered: np.ndarray, *shares: float) -> np.ndarray:
    """As np.quantile gives them, with no further sorting."""
    places = np.array(shares) * (len(ordered) - 1)
    below = places.astype(int)
    above = np.minimum(below + 1, len(ordered) - 1)
    return ordered[below] + (ordered[above] - ordered[below]) * (places - below)


def distinct(ordered: np.ndarray) -> np.ndarray:
    return ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])] if len(ordered) else ordered


def bulk(ordered: np.ndarray, ratio: float = WIDE_GAP, widest: float = math.inf) -> Bulk:
    """Grow the middle 80 % outward, over every gap up to `ratio` times the span so far, and at most `widest`."""
    n = len(ordered)
    if n < 10:  # no value is then outside the middle
        return Bulk(0, n, min(10 * ratio * (ordered[-1] - ordered[0]), widest))
    low, high = ordered[n // 10], ordered[n - 1 - n // 10]
    if low == high:  # a pile, such as zeros: the span is that of the other values, without their extremes
        others = ordered[ordered != low]
        if not len(others):
            return Bulk(0, n, 0.0)
        low, high = min(low, others[len(others) // 4]), max(high, others[-1 - len(others) // 4])
    while True:
        gap = min(ratio * (high - low), widest)
        start, stop = np.searchsorted(ordered, low - gap), np.searchsorted(ordered, high + gap, "right")
        if (ordered[start], ordered[stop - 1]) == (low, high):
            return Bulk(int(start), int(stop), float(gap))
        low, high = ordered[start], ordered[stop - 1]


def valley(ordered: np.ndarray) -> float | None:
    """Where a histogram dips between two modes by more than chance allows, if it does."""
    n, values = len(ordered), distinct(ordered)
    if n < _FEWEST_ROWS or len(values) < _FEWEST_DISTINCT:
        return None
    # Rounded values are spread over their own steps, or the bins would beat against those. A gap is no step.
    steps = np.pad(np.diff(values), 2, mode="reflect")
    reach = np.minimum(steps[1:-1], 2 * np.minimum(steps[:-2], steps[2:])) / 2
    places, offsets = np.searchsorted(values, ordered), np.arange(n) * _GOLDEN % 1
    spread = np.sort(ordered - reach[places] + offsets * (reach[places] + reach[places + 1]))
    edges = np.linspace(spread[n // 200], spread[-1 - n // 200], int(np.clip(n**0.5 / 1.5, 7, 24)) + 1)
    below = np.searchsorted(spread, edges)
    for width in (1, 3):  # a small mode shows only in wider bins
        counts = below[width:] - below[:-width]
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        deviations = (peaks - counts) / np.sqrt(np.maximum(peaks + counts, 1)) * (counts < _VALLEY_DEPTH * peaks)
        if deviations[deepest := int(deviations.argmax())] > _VALLEY_DEVIATIONS:
            return float(edges[deepest] + edges[deepest + width]) / 2
    return None


def long_tail_knee(ordered: np.ndarray) -> float | None:
    """The knee c of the gentlest sign(x) · ln(1 + |x| / c) that tames a long tail; None if there is no such tail.

    Wild values and a tight, far group also skew a column, but a logarithm would only distort the rest.
    """
    if len(ordered) < _FEWEST_ROWS:
        return None
    start, stop, _ = bulk(ordered, ratio=1.0)
    values = ordered[start:stop]
    sizes = values if values[0] >= 0 else np.sort(abs(values))
    signed, sketch = (quantiles(each, *_SKETCH) for each in (values, sizes))
    # A tail on each side shows only once they are folded together, which skews even a bell by 1.
    both_signs = min((values < 0).mean(), (values > 0).mean()) > 0.02
    skewness = _skewness(sketch)
    if max(skewness - 1.5 * both_signs, abs(_skewness(signed)) * both_signs) <= _LONG_TAIL:
        return None
    if len(distinct(sizes)) < _FEWEST_DISTINCT:
        return None
    if (dip := valley(sizes)) is not None:
        near, far = (np.ptp(quantiles(side, 0.1, 0.9)) for side in np.split(sizes, [np.searchsorted(sizes, dip)]))
        if far < 2 * near:
            return None
    # With both signs, a knee within the common values would cut them in two at zero.
    least = quantiles(sizes[sizes > 0], 0.5 if both_signs else 0.05)[0]
    for knee in np.geomspace(max(sketch[-1], least), least, 24):
        if (left := _skewness(np.log1p(sketch / knee))) <= _TAMED_TAIL:
            break
    return float(f"{knee:.2g}") if left < 0.9 * skewness else None


def _skewness(values: np.ndarray) -> float:
    offsets = values - values.mean()
    offsets /= abs(offsets).max() or 1
    return float((offsets**3).mean() / ((offsets**2).mean() ** 1.5 or 1))
