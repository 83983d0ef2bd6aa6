"""Where to cut a single-linkage tree. Its clusters may have any shape, so the evidence is in the heights alone.

The top of such a tree is mostly stray rows joining one by one. Counting only sizeable branches, real clusters show as
a long stretch of heights over which the count stays the same.
"""

from typing import NamedTuple

import numpy as np

from ..core.hysteresis import PLATEAU_SHARE
from ..core.method import NOISE, Sweep, Verdict
from .cuts import branches, clusters_at, numbered_by_size

_WEAK, _CLEAR = 1.6, 2.6  # scores that about 1 in 25, and 1 in 200, simulated Gaussians and boxes of 50 rows up reach
_MAX_STRAYS = 0.25  # more rows than this outside the branches are clusters yet to form, not strays
_LEAST_SPREAD = 0.05  # of the log heights; lattices have none
_CUT_ANYWAY = "Single linkage only finds clusters that gaps separate. Try --linkage ward, or pass --k or --height."


class Plateaus(NamedTuple):
    """For each number of sizeable branches, the best stretch of merges that leaves that many."""

    k: np.ndarray
    merges: np.ndarray  # how many merges have been made at its end
    height: np.ndarray  # of the merge that ends it
    height_ratio: np.ndarray  # of that merge to the one that began it
    stray_share: np.ndarray
    score: np.ndarray


def sweep_gaps(linkage: np.ndarray, k_min: int, k_max: int | None, previous_k: int | None) -> Sweep | None:
    """The sweep, whose `start` labels the rows, with strays as noise. None if no cut has a K in range."""
    found = plateaus(linkage)
    in_range = (found.k >= k_min) & (found.k <= (k_max or np.inf))
    if not in_range.any():
        return None
    found = Plateaus(*(column[in_range] for column in found))
    ranking = np.argsort(-found.score, kind="stable")
    best = ranking[0] if found.score[ranking[0]] >= _WEAK or k_min > 1 else 0
    for earlier in np.flatnonzero(found.k == previous_k):
        if previous_k == 1:
            holds = found.score[best] < _CLEAR
        else:
            holds = found.score[earlier] >= PLATEAU_SHARE * max(found.score[best], _WEAK)
        best = earlier if holds else best
    k, score = int(found.k[best]), found.score[best]
    verdict: Verdict = "none" if k == 1 else "clear" if score >= _CLEAR else "weak"
    if k == 1:
        reason = "No gap in the merge heights sets sizeable clusters apart, so K = 1."
    else:
        reason = (
            f"K = {k} sizeable clusters stay apart while the height grows {found.height_ratio[best]:.2f}-fold, "
            f"to {found.height[best]:.3g}."
        )
    curve = {name: getattr(found, name) for name in ("k", "score", "height", "height_ratio", "stray_share")}
    runners_up = tuple(int(found.k[other]) for other in ranking[:4] if other != best and found.score[other] > 0)[:3]
    labels = _sizeable_branches(linkage, int(found.merges[best]))
    return Sweep("k", curve, k, verdict, reason, runners_up, (_CUT_ANYWAY,) * (k == 1), start=labels)


def plateaus(linkage: np.ndarray) -> Plateaus:
    """A score is the stretch's log ratio of heights, in units of the spread of all the log heights, less for strays.

    The unit makes it independent of dimension: in 50 dimensions all heights are alike, and a small ratio says much.
    In simulated clouds, chance stretches shrink as the fourth root of the rows, so the score is multiplied by that.
    """
    n_rows, heights = len(linkage) + 1, linkage[:, 2]
    whole = Plateaus(*np.array([[1], [n_rows - 1]]), *np.array([[heights.max(initial=0)], [np.nan], [0], [0]]))
    if clusters_at(linkage, 0) == 1:
        return whole
    least, positive = _sizeable(n_rows), heights[heights > 0]
    sizes = np.concatenate([np.ones(n_rows), linkage[:, 3]])
    parts, merged = sizes[linkage[:, :2].astype(np.intp)], linkage[:, 3]
    change = (merged >= least).astype(int) - (parts >= least).sum(axis=1)
    covered = np.cumsum(merged * (merged >= least) - (parts * (parts >= least)).sum(axis=1))
    events = np.flatnonzero(change)
    k, starts, ends = np.cumsum(change)[events[:-1]], events[:-1], events[1:]
    # Identical rows may have been rounded, and so lie up to half the least step apart.
    ratio = heights[ends] / np.maximum(heights[starts], positive[0] / 2)
    strays = 1 - covered[ends - 1] / n_rows
    spread = max(np.log(np.divide(*np.quantile(positive, [0.75, 0.25]))), _LEAST_SPREAD)
    score = np.log(np.maximum(ratio, 1)) / spread * n_rows**0.25 * (1 - strays) * (strays <= _MAX_STRAYS)
    ranking = np.lexsort((-ends, -score, k))
    ranking = ranking[(k[ranking] > 1) & (heights[ends[ranking]] > heights[starts[ranking]])]
    best = ranking[np.unique(k[ranking], return_index=True)[1]]
    columns = zip(whole, (k, ends, heights[ends], ratio, strays, score), strict=True)
    return Plateaus(*(np.concatenate([first, rest[best]]) for first, rest in columns))


def _sizeable(n_rows: int) -> int:
    """The fewest rows that count as a cluster: chance clumps in a cloud's fringe grow about as the root of its size."""
    return max(round(0.7 * n_rows**0.5), 2)


def _sizeable_branches(linkage: np.ndarray, merges: int) -> np.ndarray:
    n_rows = len(linkage) + 1
    labels = numbered_by_size(branches(linkage, n_rows - merges)[:n_rows])
    return np.where((np.bincount(labels) >= min(_sizeable(n_rows), n_rows))[labels], labels, NOISE).astype(np.int32)
