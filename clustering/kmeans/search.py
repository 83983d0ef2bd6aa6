"""Escaping local optima on a sample, by adding centres and merging them away again.

This follows breathing k-means (Fritzke, 2020), with two changes. Half of the new centres are far rows, which finds
small clusters that a split would not. Centres leave by Ward's merges, which disturb the others least.
"""

import numpy as np

from ..core.driver import Solution
from .lloyd import on_sphere
from .moves import merged, transferred
from .relocation import CentreState, Stopping
from .sample import Sample
from .seeding import draw, far_rows

_BRIEF = Stopping(max_iter=6, gain=1e-3, rough=True)  # new centres need only show where they are heading
_SETTLED = Stopping(max_iter=50, gain=5e-5, rough=True)  # near enough to a local optimum to rank it against another
_TRANSFER_WORK = 2**15  # rows × features × centres, up to which moving single rows is as quick as Lloyd's iterations
_MAX_SPLITS = 128  # in one breath: more would cost many passes and mostly be merged straight back
_SPLIT_STEP = 0.05  # of the way from a centre to one of its rows: the twin then takes about half of the cluster
_IMPROVEMENT = 1e-9  # a smaller fall in the objective is rounding


def settle(sample: Sample, centres: np.ndarray) -> Solution[CentreState]:
    """A local optimum near `centres`."""
    if sample.metric.name == "euclidean" and sample.is_whole and sample.rows.size * len(centres) <= _TRANSFER_WORK:
        centres = transferred(sample.rows, sample.nearest(centres).labels, len(centres))
    return sample.lloyd(centres, _SETTLED)


def breathe(
    sample: Sample, centres: np.ndarray, k: int, splits: int, jumps: int, rng: np.random.Generator
) -> Solution[CentreState]:
    """A local optimum with k centres, reached by splitting `splits` clusters, adding `jumps` far rows, and merging."""
    labels, cost, _ = sample.nearest(centres)
    twins = _twins(sample, centres, labels, cost, min(splits, _MAX_SPLITS), rng)
    far = far_rows(sample, cost, max(jumps, k - len(centres) - len(twins)), rng)
    grown = np.concatenate([centres, twins, far])
    if len(grown) > k:
        rough = sample.lloyd(grown, _BRIEF).state
        grown = merged(rough.targets, rough.sizes, k)
    return settle(sample, on_sphere(grown, sample.metric, sample.blocks.origin))


def improve(
    sample: Sample, best: Solution[CentreState], patience: int, rng: np.random.Generator
) -> Solution[CentreState]:
    """Breathe until `patience` breaths in a row have gained next to nothing."""
    k, failures = len(best.state.centres), 0
    spare = len(sample.rows) - k
    while failures < patience and k > 1 and spare and best.objective > 0:
        splits = min((k, 1 + k // 4, 1)[failures % 3], spare - 1)
        trial = breathe(sample, best.state.centres, k, splits, min(1 + k // 16, spare - splits), rng)
        failures = 0 if trial.objective < best.objective * (1 - 1e-3) else failures + 1
        best = _better(best, trial)
    return best


def _better(holder: Solution[CentreState], challenger: Solution[CentreState]) -> Solution[CentreState]:
    return challenger if challenger.objective < holder.objective * (1 - _IMPROVEMENT) else holder


def _twins(
    sample: Sample, centres: np.ndarray, labels: np.ndarray, cost: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """New centres beside up to `count` clusters, drawn by their cost, each a little way towards one of its rows."""
    rows = draw(cost * sample.weights, 8 * count, rng)
    rows = rows[np.sort(np.unique(labels[rows], return_index=True)[1])[:count]]
    parents = centres[labels[rows]]
    return parents + _SPLIT_STEP * (sample.rows[rows] - parents)
