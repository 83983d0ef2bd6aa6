"""Where the centres start."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.blocks import sample_indices
from ..core.checks import check_option
from .sample import Sample

Seeding = Callable[[Sample, int, np.random.Generator], np.ndarray]

_TRIALS = 4  # the usual 2 + ln k costs twice as much at large k, to avoid mistakes that the search mends anyway
_SEEDING_ROWS = 12  # for each centre, among which batches are drawn


def plus_plus(sample: Sample, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007). A costly start is drawn in batches, among fewer rows."""
    if (costly := sample.is_costly(k)) and len(sample.rows) > 2 * _SEEDING_ROWS * k:
        rows = sample_indices(len(sample.rows), _SEEDING_ROWS * k, rng)
        sample = Sample(sample.rows[rows], sample.blocks.origin, sample.metric, sample.weights[rows])
    first = sample.rows[draw(sample.weights, 1, rng)].astype(np.float64)
    return np.concatenate(
        [first, (_in_batches if costly else far_rows)(sample, sample.nearest(first).cost, k - 1, rng)]
    )


def _in_batches(sample: Sample, cost: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Like `far_rows`, with a pass for each of a few growing batches (Bahmani et al., 2012) and not for each centre."""
    drawn = np.empty(0, np.int64)
    while True:
        batch = np.unique(draw(cost * sample.weights, min(1 + len(drawn) // 2, count - len(drawn)), rng))
        if len(drawn := np.concatenate([drawn, batch])) == count:
            return sample.rows[drawn].astype(np.float64)
        cost = np.minimum(cost, sample.nearest(sample.rows[batch]).cost)


def far_rows(sample: Sample, cost: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` more centres for rows that now have `cost`: each is the best of a few rows drawn by their cost."""
    if sample.is_costly(count):
        return _in_batches(sample, cost, count, rng)
    centres = np.empty((count, sample.rows.shape[1]))
    for centre in centres:
        candidates = sample.rows[draw(cost * sample.weights, _TRIALS, rng)]
        costs = np.minimum(sample.costs(candidates), cost)
        best = np.einsum("ij,j", costs, sample.weights).argmin()
        centre[:], cost = candidates[best], costs[best]
    return centres


def forgy(sample: Sample, k: int, rng: np.random.Generator) -> np.ndarray:
    """Rows at random."""
    return sample.rows[rng.choice(len(sample.rows), k, replace=False, p=sample.weights / sample.weights.sum())]


def random_points(sample: Sample, k: int, rng: np.random.Generator) -> np.ndarray:
    """Points uniform in the rows' bounding box."""
    return rng.uniform(sample.rows.min(axis=0), sample.rows.max(axis=0), (k, sample.rows.shape[1]))


def random_partition(sample: Sample, k: int, rng: np.random.Generator) -> np.ndarray:
    """The means of the rows dealt at random into k groups."""
    groups = np.array_split(rng.permutation(len(sample.rows)), k)
    return np.array([np.average(sample.rows[group], axis=0, weights=sample.weights[group]) for group in groups])


SEEDINGS: dict[str, Seeding] = {
    "k-means++": plus_plus,
    "forgy": forgy,
    "random": forgy,  # scikit-learn's name for it
    "random-points": random_points,
    "random-partition": random_partition,
}


def seeding_named(name: str) -> Seeding:
    return SEEDINGS[check_option("init", name, SEEDINGS)]


def given_centres(init: Any, k: int | None, n_features: int) -> np.ndarray:
    """The user's own starting centres as a float64 matrix. `k` is None where any number of them will do."""
    remedy = f"Give {k or 'some'} centres of {n_features} finite numbers each, or the name of a start."
    try:
        centres = np.array(init, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"init is not a table of numbers. {remedy}") from None
    if centres.ndim != 2 or centres.shape != (k or max(len(centres), 1), n_features):
        raise InputError(f"init has shape {centres.shape}. {remedy}")
    if not np.isfinite(centres).all():
        raise InputError(f"init holds NaN or inf. {remedy}")
    return centres


def draw(chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` positions, with replacement, in proportion to `chances`."""
    running = chances.cumsum()
    return running.searchsorted(rng.random(count) * running[-1], side="right").clip(max=len(chances) - 1)
