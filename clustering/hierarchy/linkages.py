"""The linkages, and the merges that every way of building a tree returns."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..core.checks import check_option
from ..core.metrics import Metric


class Linkage(IntEnum):
    SINGLE = 0
    COMPLETE = 1
    AVERAGE = 2
    WEIGHTED = 3
    ENERGY = 4
    WARD = 5
    CENTROID = 6
    MEDIAN = 7

    @classmethod
    def named(cls, name: str, metric: Metric) -> "Linkage":
        """The linkage that users call `name`, if it can honour the metric. A table is taken to be Euclidean."""
        known = {linkage.name.lower(): linkage for linkage in cls}
        if known[check_option("linkage", name, known)].between_centres and (metric.p != 2 or metric.name == "cosine"):
            raise InputError(
                f"The {name} linkage measures between centres, so it needs the euclidean metric, not {metric.name}. "
                "Use that metric, or the average, complete, weighted, single or energy linkage."
            )
        return known[name]

    @property
    def between_centres(self) -> bool:
        """Whether it is a function of the squared Euclidean distance between two clusters' centres."""
        return self >= Linkage.WARD

    @property
    def reducible(self) -> bool:
        """Whether a merged cluster is never nearer to a third than the nearer of its parts was.

        Then heights never fall, and any two clusters that are each other's nearest may merge at once.
        """
        return self < Linkage.CENTROID

    def true_heights(self, heights: np.ndarray, metric: Metric) -> np.ndarray:
        """Heights as `root_of` has them, as the metric's distances. On a globe, those weighed by size stay chords."""
        if metric.name == "cosine":
            return metric.distance(heights)
        return metric.distance_at(heights) if self < Linkage.ENERGY else heights


class Merges(NamedTuple):
    """Merges in the order that they happen. Each names any one row of either cluster."""

    ends: np.ndarray  # (merges, 2)
    heights: np.ndarray

    def followed_by(self, later: "Merges") -> "Merges":
        return Merges(np.concatenate([self.ends, later.ends]), np.concatenate([self.heights, later.heights]))

    def by_height(self) -> "Merges":
        order = np.argsort(self.heights, kind="stable")
        return Merges(self.ends[order], self.heights[order])


def room_for(count: int) -> Merges:
    return Merges(np.empty((count, 2), np.int64), np.empty(count))


class Branches(NamedTuple):
    """A partition of weighted points, part of the way up a tree."""

    order: np.ndarray  # the points, one cluster after another
    starts: np.ndarray  # (clusters + 1,) where each begins in `order`
    shares: np.ndarray  # in that order, each point's part in its cluster's mean distance to others
    sizes: np.ndarray  # (clusters,) how many rows each stands for


def singletons(weights: np.ndarray) -> Branches:
    return Branches(np.arange(len(weights)), np.arange(len(weights) + 1), np.ones(len(weights)), weights.copy())
