"""Escaping local optima on a sample, by adding centres and merging them away again.

This follows breathing k-means (Fritzke, 2020), with two changes. Half of the new centres are far rows, which finds
small clusters that a split would not. Centres leave by Ward's merges, which disturb the others least.
"""

import numpy as np

from ..driver import Solution
from .lloyd import Clusters, Stopping, on_sphere
from .sample import Sample
from .seeding import draw, far_rows

_ROUGH = Stopping(max_iter=6, gain=1e-3)  # new centres need only show where they are heading
_SETTLED = Stopping(max_iter=50, gain=5e-5)  # near enough to a local optimum to rank it against another
_TRIALS = 4  # of k-means++'s greedy choice
_SPLIT_STEP = 0.05  # of the way from a centre to one of its rows: the twin then takes about half of the cluster
_IMPROVEMENT = 1e-9  # a smaller fall in the objective is rounding


def settle(sample: Sample, centres: np.ndarray) -> Solution[Clusters]:
    """A local optimum near `centres`."""
    return sample.lloyd(centres, _SETTLED)


def breathe(
    sample: Sample, centres: np.ndarray, k: int, splits: int, jumps: int, rng: np.random.Generator
) -> Solution[Clusters]:
    """A local optimum with k centres, reached by splitting `splits` clusters, adding `jumps` far rows, and merging."""
    labels, cost, _ = sample.nearest(centres)
    twins = _twins(sample, centres, labels, cost, splits, rng)
    far = far_rows(sample, cost, max(jumps, k - len(centres) - len(twins)), _TRIALS, rng)
    grown = np.concatenate([centres, twins, far])
    if len(grown) > k:
        rough = sample.lloyd(grown, _ROUGH).state
        grown = merged(rough.targets, rough.sizes, k)
    return settle(sample, on_sphere(grown, sample.metric, sample.blocks.origin))


def improve(sample: Sample, best: Solution[Clusters], patience: int, rng: np.random.Generator) -> Solution[Clusters]:
    """Breathe until `patience` breaths in a row have gained next to nothing."""
    k, failures = len(best.state.centres), 0
    spare = len(sample.rows) - k
    while failures < patience and k > 1 and spare and best.objective > 0:
        splits = min((k, 1 + k // 4, 1)[failures % 3], spare - 1)
        trial = breathe(sample, best.state.centres, k, splits, min(1 + k // 16, spare - splits), rng)
        failures = 0 if trial.objective < best.objective * (1 - 1e-3) else failures + 1
        best = better(best, trial)
    return best


def better(holder: Solution[Clusters], challenger: Solution[Clusters]) -> Solution[Clusters]:
    return challenger if challenger.objective < holder.objective * (1 - _IMPROVEMENT) else holder


def _twins(
    sample: Sample, centres: np.ndarray, labels: np.ndarray, cost: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """New centres beside up to `count` clusters, drawn by their cost, each a little way towards one of its rows."""
    rows = draw(cost * sample.weights, 8 * count, rng)
    rows = rows[np.sort(np.unique(labels[rows], return_index=True)[1])[:count]]
    parents = centres[labels[rows]]
    return parents + _SPLIT_STEP * (sample.rows[rows] - parents)


def merged(centres: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """k centres, left by merging the pairs that add least to the sum of squares (Ward, 1963)."""
    centres, inverse = centres.copy(), 1 / np.maximum(sizes, 1e-9)
    absent = np.zeros(len(centres))

    def costs_of(a: int) -> np.ndarray:
        gaps = centres - centres[a]
        costs = np.einsum("ij,ij->i", gaps, gaps) / (inverse + inverse[a]) + absent
        costs[a] = np.inf
        return costs

    costs = np.array([costs_of(a) for a in range(len(centres))])
    for _ in range(len(centres) - k):
        a, b = divmod(int(costs.argmin()), len(centres))
        share = inverse[a] / (inverse[a] + inverse[b])
        centres[a] += share * (centres[b] - centres[a])
        inverse[a] = share * inverse[b]
        absent[b] = costs[b] = costs[:, b] = np.inf
        costs[a] = costs[:, a] = costs_of(a)
    return centres[absent == 0]
