"""How alike the rows in some pairs are: those of one group, or next to each other in time or space.

A likeness is 1 − (the mean difference within the pairs) / (that between any two rows): 0 if the pairs are like any
others, and 1 if their rows are the same. For pairs within groups, it estimates the intraclass correlation.
"""

from typing import NamedTuple

import numpy as np

SIGNIFICANT = 4  # standard errors; many columns are tried


class Pairs(NamedTuple):
    """Positions of rows, (pairs,) each."""

    first: np.ndarray
    second: np.ndarray

    @classmethod
    def in_order_of(cls, values: np.ndarray, rng: np.random.Generator) -> "Pairs":
        """Each row that is not NaN and the next by value, with ties in random order."""
        order = rng.permutation(np.flatnonzero(~np.isnan(values)))
        order = order[np.argsort(values[order], kind="stable")]
        return cls(order[:-1], order[1:])

    @classmethod
    def across_steps(cls, values: np.ndarray, rng: np.random.Generator) -> "Pairs":
        """Each row that has a next higher value, and a random row with that value."""
        order = cls.in_order_of(values, rng).second
        ordered = values[order]
        starts = np.searchsorted(ordered, ordered, "right")
        starts = starts[starts < len(order)]
        return cls(
            order[: len(starts)], order[rng.integers(starts, np.searchsorted(ordered, ordered[starts], "right"))]
        )

    def where(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.first[chosen], self.second[chosen])

    def equal_in(self, values: np.ndarray) -> np.ndarray:
        return values[self.first] == values[self.second]

    def likeness(self, values: np.ndarray, classes: bool = False) -> float:
        """In `values` (rows,), which are ranks, or else codes of `classes`. 0 unless it is beyond doubt."""
        first, second = values[self.first], values[self.second]
        first, second = (side[~np.isnan(first + second)] for side in (first, second))
        if len(first) < 2:
            return 0.0
        both = np.concatenate([first, second])
        if classes:
            within = np.mean(first != second)
            between = 1 - np.square(np.unique(both, return_counts=True)[1] / len(both)).sum()
        else:
            within, between = np.mean(np.square(first - second)), 2 * both.var()
        likeness = 1 - within / between if between > 0 else 0.0
        return float(likeness) if likeness > SIGNIFICANT / np.sqrt(len(first)) else 0.0


def nearest_pairs(points: np.ndarray, n_probes: int, ranks: np.ndarray) -> list[tuple[Pairs, float]]:
    """For each of `ranks`, the first rows of `points` paired with that nearest one, and their median length."""
    probes, points = np.arange(min(n_probes, len(points))), points - points.mean(axis=0)
    squares = np.einsum("ij,ij->i", points, points) - 2 * points[probes] @ points.T
    squares[probes, probes] = np.inf
    neighbours = np.argsort(squares, axis=1)[:, ranks - 1].T
    return [
        (Pairs(probes, others), float(np.median(np.linalg.norm(points[probes] - points[others], axis=1))))
        for others in neighbours
    ]
