"""Hysteresis: a run keeps what the previous run had, unless today's rows clearly favour something else.

Here are the two procedures, one for models that iterate from a start and one for partitions that are built whole, and
the margins that say what "clearly" means. Each margin is more than a change of a few rows in a hundred gives by luck.
"""

from collections.abc import Callable
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from .driver import Solution, State
from .method import Previous

Result = TypeVar("Result")

# Fits: the share of the objective that a fresh one must save, so that a continued one is always within 2 % of it.
OBJECTIVE_MARGIN = 0.018
CENTRES_GAIN = 2e-4  # of the objective: smaller moves creep along a flat valley, relabelling rows for nothing
LIKELIHOOD_GAIN = 1e-3  # per row: the same for EM
# Trees: the share of the sum of squares that a fresh cut must save.
CUT_MARGIN = 0.12  # on a table without gaps, the cuts of two nights' exact trees differ by less
CUT_MARGIN_ACROSS_GAPS = 0.02
HEIGHT_SLACK = 1.2  # the factor by which a height must pass the cut; rebuilding a branch seldom moves its top so far
SPLIT_SLACK = 1.7  # the same at a fixed K, where a split forces a merge and so moves twice the rows
# Quality Threshold: two tilings of one table differ by up to a third in the mean size of a row's cluster.
SIZE_FACTOR = 1.5
THRESHOLD_MARGIN = 0.05  # in silhouette
THRESHOLD_MARGIN_WITHOUT_GAPS = 0.2  # where clusters touch, the luck of the first proposals moves it by nearly this
# Graphs.
SEPARATION_MARGIN = 0.15  # a fresh rule leads the previous one by up to this just for having seen today's rows
NOVELTY = 1.1  # a new cluster's sum of squares about the previous prototypes, over that about its own mean
# The share of the best score that the previous value must keep.
EPS_SHARE = 0.8
PLATEAU_SHARE = 0.7  # K, for single linkage
COMPONENT_GAIN = 0.05  # BIC per row that a mixture's last component must add to raise K; the last tile adds far less
SELECTION_BIASES = (1.25, 1 / 1.25, 1.5, 1 / 1.5, 2.0, 1 / 2)  # on an HDBSCAN cluster's mass, against its parts'

_CLOSE = 0.02  # of the rows: about what a night's new rows and new scaling move in any case


class Rival(NamedTuple, Generic[Result]):
    """A partition that may be published."""

    result: Result
    labels: np.ndarray
    setting: float  # the value of the main parameter that gave it


def continued_or_fresh(
    previous: Previous, continued: Solution[State], fresh: Solution[State], scale: float
) -> Solution[State]:
    """The fit that started from the previous model, unless a fresh one saves a clear share of `scale`."""
    is_better = fresh.objective < continued.objective - OBJECTIVE_MARGIN * scale
    return fresh if is_better and not previous.keep else continued


def carried_or_fresh(
    previous: Previous,
    earlier: np.ndarray,
    fresh: Rival[Result],
    carry: Callable[[], Rival[Result] | None],
    is_clearly_beaten: Callable[[Result], bool],
) -> tuple[Result, Literal["agreed", "replaced", "kept"]]:
    """What `carry` builds around the `earlier` labels, unless the fresh partition is alike or clearly better."""
    if agree_closely(earlier, fresh.labels) or (carried := carry()) is None:
        return fresh.result, "agreed"
    if carried.setting == fresh.setting and agree_closely(carried.labels, fresh.labels):
        return fresh.result, "agreed"
    if not previous.keep and is_clearly_beaten(carried.result):
        return fresh.result, "replaced"
    return carried.result, "kept"


def agree_closely(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether few rows lie outside their cluster's counterpart, seen from either side. Noise counts as a cluster."""
    width = int(second.max()) + 2
    pairs, counts = np.unique((first.astype(np.int64) + 1) * width + second + 1, return_counts=True)
    for clusters in np.divmod(pairs, width):
        shared = np.zeros(clusters.max() + 1, np.int64)
        np.maximum.at(shared, clusters, counts)
        if shared.sum() < (1 - _CLOSE) * len(first):
            return False
    return True
