"""The ways in which a column can differ between two sketches, each as a size with the part that chance explains."""

import math
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from .sketch import BODY, PROBABILITIES, TEXT_HASHES, ColumnSketch, Shape

SIGMAS = 4.5  # standard errors that chance explains; a night makes hundreds of comparisons
_ENOUGH_ROWS = 20  # beyond a quantile, or off a pile, for a comparison to mean anything
_DEPTHS = ((0.002, 0.0003), (0.01, 0.002), (0.05, 0.01), (0.2, 0.05))  # a tail, and one that holds far fewer rows
_TAIL_PADDING = 0.25  # spreads added to a tail's length, so that a tail of no length has a ratio


class Change(NamedTuple):
    """One difference between two nights. `words` follows the column's name in a message."""

    measure: str
    size: float
    noise: float
    words: str


def changes(before: ColumnSketch, after: ColumnSketch) -> Iterator[Change]:
    """Each measure that applies to this column."""
    was, now = before.missing / before.rows, after.missing / after.rows
    words = f"was {_share(was)} null and is now {_share(now)} null"
    yield Change("nulls", max(share_gap(was, now), 0), SIGMAS * _error(before.rows, after.rows), words)
    if not (before.present and after.present) or (before.shape is None) != (after.shape is None):
        return
    noise = SIGMAS * _error(before.present, after.present)
    if before.shape is None or after.shape is None:
        yield _levels(before, after, noise)
        return
    yield from _piles(before, after, noise)
    if before.shape.spread > 0 and after.shape.spread > 0:
        yield from _location_and_spread(before, after)
        yield from _tails(before, after)


def distance(before: ColumnSketch, after: ColumnSketch) -> float:
    """Drift as one number: how far the quantiles moved, in spreads, or the share of rows whose level changed.

    These are the Wasserstein and the total variation distance. The change in the share of nulls is added.
    """
    nulls = abs(after.missing / after.rows - before.missing / before.rows)
    if before.shape and after.shape:
        moves = np.subtract(after.shape.quantiles[BODY], before.shape.quantiles[BODY])
        return nulls + float(abs(moves).mean() / (before.shape.spread or 1))
    return nulls + _total_variation(before.piles, after.piles)


def is_resampled(before: ColumnSketch, after: ColumnSketch) -> bool:
    """Whether the two differ as much as two draws would. The same values in another order differ less."""
    gaps = [distance(before, after), _total_variation(before.piles, after.piles)]
    if before.shape and after.shape and before.shape.deviation:  # quantiles miss what happens off a large pile
        gaps.append(abs(after.shape.mean - before.shape.mean) / before.shape.deviation)
    return max(gaps) > 0.3 * _error(max(before.present, 1), max(after.present, 1))


def disorder(before: ColumnSketch, after: ColumnSketch, pairs: tuple[np.ndarray, np.ndarray]) -> Change | None:
    """One less the agreement between each key's old and new value: Spearman's correlation, or Cohen's kappa."""
    old, new = np.array(before.trace)[pairs[0]], np.array(after.trace)[pairs[1]]
    old, new = old[both := (old >= 0) & (new >= 0)], new[both]
    if min(len(old) - np.bincount(each, minlength=1).max() for each in (old, new)) < max(_ENOUGH_ROWS, len(old) / 20):
        return None
    if before.shape:
        agreement = float(np.corrcoef(old, new)[0, 1])
    else:
        chance = (
            float(np.bincount(old, minlength=TEXT_HASHES) @ np.bincount(new, minlength=TEXT_HASHES)) / len(old) ** 2
        )
        agreement = (float((old == new).mean()) - chance) / (1 - chance)
    words = f"no longer follows its key (old and new values agree by {agreement:.2f}, where 0 is chance and 1 is all)"
    return Change("disorder", 1 - agreement, SIGMAS / len(old) ** 0.5 / 2, words)


def correlation(one: ColumnSketch, other: ColumnSketch) -> float:
    """Spearman's correlation between two columns of one sketch; 0 if either does not vary."""
    traces = np.array([one.trace, other.trace], float)
    return float(np.corrcoef(traces)[0, 1]) if traces.std(1).all() else 0


def strangeness(fitted: ColumnSketch, after: ColumnSketch) -> Change | None:
    """The share of rows with values that the fitted rows seldom had. Any ordinary subset of those scores near 0."""
    if not (fitted.present and after.present) or (fitted.shape is None) != (after.shape is None):
        return None
    if fitted.shape and after.shape:
        low, high, values = _at(fitted.shape, 0.01), _at(fitted.shape, 0.99), np.array(after.shape.quantiles[BODY])
        share = float(((values < low) | (values > high)).mean())
        words = (
            f"lay between {_value(fitted, low)} and {_value(fitted, high)} when fitted, and now {share:.0%} of the "
            f"rows are outside that, with a median of {_value(after, _at(after.shape, 0.5))}"
        )
    else:
        unseen = {level: share for level, share in after.piles.items() if level not in fitted.piles}
        share = max(sum(unseen.values()) - (1 - sum(fitted.piles.values())), 0)
        words = f'has levels that were not fitted, such as "{next(iter(unseen), "")}", in {share:.0%} of the rows'
    return Change("strangeness", share, _ENOUGH_ROWS / 2 / after.present, words)


def is_steady_within_groups(before: ColumnSketch, after: ColumnSketch) -> bool:
    """Whether the groups of both nights hold most rows, and each is as it was. Then only their mix has changed."""
    if (before.shape is None) != (after.shape is None):
        return False
    steady = 0
    for group in before.by_group.keys() & after.by_group.keys():
        (rows_before, *was), (rows, *now) = before.by_group[group], after.by_group[group]
        noise = SIGMAS * _error(rows_before, rows)
        if before.shape:
            old_sd, sd = (figures[1] + 0.01 * (before.shape.spread or 1) for figures in (was, now))
            is_same = abs(now[0] - was[0]) <= max(1, noise) * old_sd and abs(math.log(sd / old_sd)) <= max(0.3, noise)
        else:
            is_same = _total_variation(was[0], now[0]) <= max(0.1, noise / 2)
        if not is_same and rows > 0.1 * after.present:
            return False
        steady += is_same * rows
    return steady >= after.present / 2


def _total_variation(was: dict[str, float], now: dict[str, float]) -> float:
    return sum(abs(now.get(level, 0) - was.get(level, 0)) for level in was | now) / 2


def share_gap(was: float, now: float) -> float:
    """Cohen's h: the gap between two shares on a scale where their sampling error is 1 / √rows, whatever they are."""
    return 2 * (math.asin(math.sqrt(min(now, 1))) - math.asin(math.sqrt(min(was, 1))))


def _error(rows: float, other_rows: float) -> float:
    return math.sqrt(1 / rows + 1 / other_rows)


def _levels(before: ColumnSketch, after: ColumnSketch, noise: float) -> Change:
    def shares(level: str) -> tuple[float, float]:
        return before.piles.get(level, 0), after.piles.get(level, 0)

    level = max(before.piles | after.piles, key=lambda level: abs(share_gap(*shares(level))))
    was, now = shares(level)
    words = f'was "{level}" in {_share(was)} of the rows and now is in {_share(now)}'
    return Change("levels", abs(share_gap(was, now)), noise, words)


def _piles(before: ColumnSketch, after: ColumnSketch, noise: float) -> Iterator[Change]:
    """The greatest growth of a pile on one value. A pile that only moved a little, as a count of days does, is old."""
    assert before.shape and after.shape
    reach = before.shape.spread / 2 + 2 * abs(after.shape.mean - before.shape.mean)
    unlisted = min(before.piles.values()) if len(before.piles) > 1 else 0  # no other value was commoner than this
    vacated = {float(value): share for value, share in before.piles.items() if after.piles.get(value, 0) < share / 2}
    found = {measure: Change(measure, 0, noise, "") for measure in ("piles", "codes")}
    for value, now in after.piles.items():
        is_inside = before.shape.low <= (number := float(value)) <= before.shape.high
        was = before.piles.get(value, unlisted * is_inside)
        nearby = [share for old, share in vacated.items() if abs(old - number) <= reach]
        size = share_gap(max([was, *nearby]), now)
        is_far = not before.shape.low - before.shape.spread <= number <= before.shape.high + before.shape.spread
        # A pile far from every earlier value, or below zero where none was, is no measurement.
        is_code = (is_far or number < 0 <= before.shape.low) and now * after.present >= _ENOUGH_ROWS / 4
        measure, size = ("codes", 3 * size) if is_code else ("piles", size)
        if size > found[measure].size:
            earlier = _share(was) if value in before.piles or not was else f"at most {_share(was)}"
            words = f"was {_value(after, number)} in {earlier} of the rows and now is in {_share(now)}"
            found[measure] = Change(measure, size, noise, words)
    yield from found.values()


def _location_and_spread(before: ColumnSketch, after: ColumnSketch) -> Iterator[Change]:
    old, new = before.shape, after.shape
    assert old and new
    error = math.hypot(old.deviation / before.present**0.5, new.deviation / after.present**0.5)
    words = f"had a mean of {_value(before, old.mean)} and now has {_value(after, new.mean)}"
    yield Change("location", abs(new.mean - old.mean) / old.spread, SIGMAS * error / old.spread, words)
    words = f"had a spread of {_number(old.spread)} and now has {_number(new.spread)}"
    # A few rows of a skewed column understate their own error.
    noise = SIGMAS * math.hypot(old.spread_error, new.spread_error) + _few(before) + _few(after)
    yield Change("spread", abs(math.log(new.spread / old.spread)), noise, words)


def _tails(before: ColumnSketch, after: ColumnSketch) -> Iterator[Change]:
    """Tails that grew or were cut, as ratios of their lengths, and single values far beyond all the earlier ones.

    A quantile of one night is set against a much more extreme one of the other, which leaves little to chance.
    """
    old, new = before.shape, after.shape
    assert old and new
    n_rows, padding = min(before.present, after.present), _TAIL_PADDING * old.spread
    depths = [(inner, outer) for inner, outer in _DEPTHS if inner * n_rows >= _ENOUGH_ROWS]
    deepest = [(depth, 0.0) for depth in PROBABILITIES[: BODY.start + 2] if depth * n_rows >= 12][:1]
    grown, cut = [Change("long tail", 0, 0, "")], [Change("short tail", 0, 0, "")]
    for side, end in ((1, "highest"), (-1, "lowest")):

        def growth(old_depth: float, new_depth: float, side: int = side) -> list[float]:
            """From the old mean and from the new, since a column that shifts whole keeps its tails."""
            was, now = _at(old, 0.5 + side * (0.5 - old_depth)), _at(new, 0.5 + side * (0.5 - new_depth))
            length = max(side * (was - old.mean), 0) + padding
            return [math.log((max(side * (now - mean), 0) + padding) / length) for mean in (old.mean, new.mean)]

        def words(depth: float, side: int = side, end: str = end) -> str:
            was, now = (_value(before, _at(shape, 0.5 + side * (0.5 - depth))) for shape in (old, new))
            return f"had its {end} {_share(depth)} beyond {was} and now has them beyond {now}"

        grown += [Change("long tail", min(growth(outer, inner)), 0, words(inner)) for inner, outer in depths]
        cut += [Change("short tail", -max(growth(inner, outer)), 0, words(inner)) for inner, outer in depths + deepest]
    yield max(grown, key=lambda change: change.size)
    yield max(cut, key=lambda change: change.size)
    reach = max(old.high - old.mean, old.mean - old.low)
    wildest = max((new.low, new.high), key=lambda value: abs(value - old.mean))
    # Where the old extreme stood far from the rest, the tail is heavy and a new record may stand far from it.
    heaviness = reach / max(_at(old, 0.99) - old.mean, old.mean - _at(old, 0.01), old.spread)
    span = (
        f"lay between {_value(before, old.low)} and {_value(before, old.high)} and now holds {_value(after, wildest)}"
    )
    size = math.log(max(abs(wildest - old.mean) / reach / max(heaviness, 1), 1))
    yield Change("wild value", max(size - 2 * _few(before), 0), 0, span)


def _few(column: ColumnSketch) -> float:
    """An allowance, as the logarithm of a ratio, that fades once a column has some dozens of rows off its pile."""
    return _ENOUGH_ROWS / max(column.present * (1 - max(column.piles.values(), default=0)), 1)


def _at(shape: Shape, probability: float) -> float:
    return shape.quantiles[int(abs(PROBABILITIES - probability).argmin())]


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 or not share else f"{100 * share:.2g}%"


def _number(number: float) -> str:
    return f"{number:,.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"


def _value(column: ColumnSketch, number: float) -> str:
    is_date = column.is_time and -719_162 < number < 2_932_896  # the years 1 to 9999
    return str(date(1970, 1, 1) + timedelta(number)) if is_date else _number(number)
